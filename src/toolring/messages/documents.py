"""PDF documents in prompts and results."""

import base64
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from .._util.jsontext import clean
from ..errors import ConfigError

PDF = "application/pdf"
MOST_BYTES = 15_000_000  # 20 MB in base64, which is the least that the providers allow for a request.
HEADER_BYTES = 1024  # A PDF's signature may stand anywhere in so many.
LONGEST_NAME = 200


def is_pdf(start: bytes) -> bool:
    return start.lstrip(b"\xef\xbb\xbf\x00 \t\r\n").startswith(b"%PDF-")


@dataclass(frozen=True, slots=True)
class Document:
    """A PDF.

    Its bytes decide its type, since providers reject a wrong label.
    """

    data: bytes = field(repr=False)
    media_type: str = ""
    name: str = "document.pdf"  # Some wires require one, and the model sees it.

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes):
            kind = type(self.data).__name__
            raise ConfigError(f"A Document takes bytes, not a {kind}. For a file, use Document.open.")
        if b"%PDF-" in self.data[:HEADER_BYTES]:
            object.__setattr__(self, "media_type", PDF)
        object.__setattr__(self, "name", " ".join(clean(str(self.name)).split())[:LONGEST_NAME] or "document.pdf")

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Document":
        with Path(path).open("rb") as file:
            document = cls(file.read(MOST_BYTES + 1), name=Path(path).name)
        if document.problem:
            raise ConfigError(f"{path} {document.problem}.")
        return document

    @property
    def problem(self) -> str | None:
        """Why no provider would take it."""
        if b"%PDF-" not in self.data[:HEADER_BYTES]:
            return "is not a PDF"
        return f"is larger than {MOST_BYTES / 1e6:g} MB" if len(self.data) > MOST_BYTES else None

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def note(self) -> str:
        """What stands in its place where it cannot be sent."""
        return f"(The PDF {self.name} was here. You cannot read PDFs, so say so if its content is needed.)"

    @property
    def pages(self) -> int:
        """An estimate: a PDF may keep its pages' headers compressed, and its size then has to do."""
        return len(re.findall(rb"/Type\s*/Page\b", self.data)) or len(self.data) // 50_000 + 1
