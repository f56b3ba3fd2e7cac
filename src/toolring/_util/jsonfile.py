"""A file of JSON or JSON Lines, as people and Windows save it."""

import codecs
import json
from typing import Any

from ..errors import ConfigError


class BrokenLine(dict[str, Any]):
    """An empty record in the place of a line that is not JSON."""

    def __init__(self, text: str, complaint: str) -> None:
        self.text, self.complaint = text, complaint


def decode(data: bytes, *, may_be_cut: bool = False) -> str:
    """With `may_be_cut`, a last character that is not whole is left out."""
    try:
        decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
        return decoder.decode(data, final=not may_be_cut)
    except UnicodeDecodeError as error:
        raise ConfigError(f"Byte {error.start} is not {error.encoding} text. Save the file as UTF-8.") from None


def parse(text: str, *, keep_broken: bool = False) -> tuple[Any, list[int] | None]:
    """The value and, for JSON Lines, each entry's line number."""
    # Only these three end a line: a JSON string may hold U+2028, at which str.splitlines would cut.
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not (content := text.strip()):
        raise ConfigError("The file is empty.")
    first, _, more = content.partition("\n")
    if not (more and _is_json(first)):
        return _value(text, 1), None
    rows = {number: row for number, row in enumerate(text.split("\n"), 1) if row.strip()}
    return [(_value_or_broken if keep_broken else _value)(row, number) for number, row in rows.items()], list(rows)


def _value_or_broken(row: str, line: int) -> Any:
    try:
        return _value(row, line)
    except ConfigError as error:
        return BrokenLine(row, str(error))


def _is_json(row: str) -> bool:
    try:
        json.loads(row)
    except (ValueError, RecursionError):
        return False
    return True


def _value(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place, reason = f"line {line + error.lineno - 1}, column {error.colno}", error.msg.removesuffix(" at")
        raise ConfigError(f"{place}: this is not JSON. {reason}.") from None
    except RecursionError:
        raise ConfigError(f"The JSON from line {line} is nested too deeply.") from None
    except ValueError:
        raise ConfigError(f"The JSON from line {line} holds a number that is too long.") from None
