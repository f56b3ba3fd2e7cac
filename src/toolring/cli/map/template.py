"""A prompt with `{column}` in it."""

import re
from collections.abc import Mapping

from ...errors import ConfigError

PIECE = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


class Template:
    """A column's name may hold any character but a brace. A cell's own braces are never read."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.columns = list(dict.fromkeys(found[1].strip() for found in PIECE.finditer(text) if found[1] is not None))
        if not self.columns:
            raise ConfigError("--prompt names no column, so every job would be the same. Put {column} in it.")
        if "" in self.columns:
            raise ConfigError("--prompt has {} with no column in it. For a brace itself, write {{ or }}.")

    def filled(self, cells: Mapping[str, str]) -> str:
        return PIECE.sub(lambda found: found[0][0] if found[1] is None else cells[found[1].strip()], self._text)
