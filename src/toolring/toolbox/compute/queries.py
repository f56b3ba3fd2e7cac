"""JMESPath queries, in bounded time and memory."""

import json
import re
import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

from ..._util import jsonfile
from ..._util.excerpts import end_within, opening
from ..._util.jsontext import counted, shorten
from ..._util.keys import mask
from ...errors import ConfigError, ToolError
from ..files.text import check_text
from .arithmetic import tidy

SECONDS = 20.0
LONGEST_QUERY = 1_000
KEYS_ROOM = 150  # Characters for an object's keys in a note.
MOST_MADE = 100_000_000  # Characters in all the values that a query builds.
BUILDERS = ("multi_select_list", "multi_select_dict", "literal", "function_expression")


class _Bounded(TreeInterpreter):
    """A JMESPath interpreter that counts all that it builds, since a short query can double its data at each step."""

    def __init__(self) -> None:
        super().__init__()
        self._deadline, self._left = time.monotonic() + SECONDS, MOST_MADE

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        function = node["value"] if node["type"] == "function_expression" else None
        if function == "join" and len(node["children"]) == 2:  # Only join can multiply its input.
            separator, items = (self.visit(child, *args) for child in node["children"])
            self._spend(len(separator) * len(items) if isinstance(separator, str) and isinstance(items, list) else 0)
        value = super().visit(node, *args, **kwargs)
        self._spend(0)
        waiting = [value] if node["type"] in BUILDERS else []
        while waiting:
            item = waiting.pop()
            self._spend(len(item) if isinstance(item, str | list | dict) else 0)
            waiting += [*item, *item.values()] if isinstance(item, dict) else item if isinstance(item, list) else ()
        return tidy(value, 15) if function in ("sum", "avg") and isinstance(value, float) else value

    def _spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0 or time.monotonic() > self._deadline:
            raise ToolError("The query builds too much, or takes too long. Ask for a smaller part.")


def _shape(value: Any) -> str:
    if isinstance(value, dict):
        if len(keys := ", ".join(islice(value, KEYS_ROOM))) <= KEYS_ROOM:
            return f"an object with the keys {keys or '(none)'}"
        return f"an object of {counted(len(value), 'key')}: {opening(keys, KEYS_ROOM)}"
    return f"a list of {counted(len(value), 'item')}" if isinstance(value, list) else "a single value"


def answer(path: str, content: bytes, query: str, room: int, keys: Iterable[str]) -> str:
    if len(query) > LONGEST_QUERY:
        raise ToolError(f"The query is longer than {LONGEST_QUERY:,} characters. Ask for it in parts.")
    try:
        data, _ = jsonfile.parse(mask(jsonfile.decode(content), keys))
    except ConfigError as error:
        check_text(path, content, len(content))
        raise ToolError(f"{path}: {error} read_file shows its text.") from None
    if isinstance(data, dict) and path.lower().endswith((".jsonl", ".ndjson")):  # JSON Lines with one row.
        data = [data]
    try:
        # Models often begin with $ or a dot, as in JSONPath and jq, so that is removed.
        value = _Bounded().visit(jmespath.compile(re.sub(r"^\$?\.?", "", query.strip()) or "@").parsed, data)
        shown = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except (JMESPathError, ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise ToolError(
            f"The query failed: {shorten(str(error), 200)}. Use JMESPath, as in items[0].name, length(items) or "
            f"items[?to_number(price) > `10` && kind == 'book'].name. The file holds {_shape(data)}."
        ) from None
    if value is None:
        return f"null\n[The value is null, or is not there. The file holds {_shape(data)}.]"
    if not value and re.search(r'[=!]= *"', query):
        return f"{shown}\n[Double quotes name a key. To compare with text, write == 'book'.]"
    if len(shown) > room:
        start = shown[: end_within(shown, 0, room)]
        return f"{start}…\n[Cut, from {len(shown):,} characters. Ask for less: this is {_shape(value)}.]"
    return shown
