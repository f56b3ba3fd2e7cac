"""A saved conversation as text: one JSON value, or JSON Lines."""

import json
from dataclasses import dataclass
from typing import IO, Any

from .._util import jsonfile
from ..errors import ConfigError
from .reader import list_key

MAX_BYTES = 256 * 2**20


@dataclass(frozen=True)
class File:
    text: str
    conversation: Any
    lines: list[int] | None = None  # Each entry's line number, if the file is JSON Lines.

    def rewritten(self, conversation: Any) -> str:
        if conversation == self.conversation:
            return self.text
        if self.lines:
            rows = (
                one.text if isinstance(one, jsonfile.BrokenLine) else json.dumps(one, ensure_ascii=False)
                for one in conversation
            )
            return "".join(f"{row}\n" for row in rows)
        return json.dumps(conversation, ensure_ascii=False, indent=2 if "\n" in self.text.strip() else None) + "\n"


def read(stream: IO[bytes]) -> File:
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ConfigError(f"The file is larger than the limit of {MAX_BYTES // 2**20} MiB.")
    return parse(jsonfile.decode(data, may_be_cut=True))


def parse(text: str) -> File:
    value, lines = jsonfile.parse(text, keep_broken=True)
    if isinstance(value, dict) and not list_key(value) and "\n" not in text.strip():  # A log of one line.
        value, lines = [value], [text.partition("{")[0].count("\n") + 1]
    return File(text, value, lines)
