"""Pictures in prompts and results."""

import base64
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import ConfigError

MOST_BYTES = 3_750_000  # 5 MB in base64, which is the least that the providers allow.
SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
}


@dataclass(frozen=True, slots=True)
class Image:
    """A PNG, JPEG, GIF or WebP picture.

    Its bytes decide its type, since providers reject a wrong label.
    """

    data: bytes = field(repr=False)
    media_type: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes):
            raise ConfigError(f"An Image takes bytes, not a {type(self.data).__name__}. For a file, use Image.open.")
        found = (kind for kind, signature in SIGNATURES.items() if re.match(signature, self.data, re.DOTALL))
        object.__setattr__(self, "media_type", next(found, self.media_type))

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Image":
        with Path(path).open("rb") as file:
            image = cls(file.read(MOST_BYTES + 1))
        if image.problem:
            raise ConfigError(f"{path} {image.problem}.")
        return image

    @property
    def problem(self) -> str | None:
        """Why no provider would take it."""
        if self.media_type not in SIGNATURES or not self.data:
            return "is not a PNG, JPEG, GIF or WebP image"
        return f"is larger than {MOST_BYTES / 1e6:g} MB" if len(self.data) > MOST_BYTES else None

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()
