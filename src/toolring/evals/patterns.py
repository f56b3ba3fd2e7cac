"""What an argument, an answer or a file is expected to be."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from .._util.jsontext import Json, dumps
from .yamlfile import NUMBER, YES_NO, Node

Test = Callable[[Any], bool]
MATCHERS = ("is", "contains", "matches", "any_of", "all_of", "not")


def pattern(node: Node, within: bool = False) -> Test:
    """A test of a value. With `within`, plain text need only occur in it."""
    if node.is_map and not within and not (len(keys := node.fields()) == 1 and keys.keys() <= set(MATCHERS)):
        return members(node)
    if node.is_map:
        tests = [_matcher(kind, inner, within) for kind, inner in node.fields(MATCHERS, "matcher").items()]
    elif isinstance(node.raw.value, str):
        wanted = None if node.json() == "null" else node.text()
        return _contains(node.text()) if within else lambda got: _same(wanted, got)
    else:
        tests = [pattern(item, within) for item in node.items()]
        if not within:
            return lambda got: type(got) is list and len(got) == len(tests) and all(map(lambda t, v: t(v), tests, got))
    return lambda got: all(test(got) for test in tests)


def members(node: Node) -> Test:
    """An object with these members, and any others. One that is missing is null."""
    tests = {name: pattern(inner) for name, inner in node.fields(what="name").items()}
    return lambda got: isinstance(got, dict) and all(test(got.get(name)) for name, test in tests.items())


def with_defaults(arguments: Json, schema: Json) -> Json:
    parameters = schema.get("properties", {}).items()
    return {name: p["default"] for name, p in parameters if isinstance(p, dict) and "default" in p} | arguments


def _matcher(kind: str, node: Node, within: bool) -> Test:
    if kind == "matches":
        try:
            expression = re.compile(node.text(), re.IGNORECASE)
        except re.error as error:
            node.fail(f"this is not a regular expression: {error}. Put \\ before a sign that is meant as it is.")
        return lambda got: got is not None and bool(expression.search(_text(got)))
    if kind == "is":
        return members(node) if node.is_map else pattern(node)
    if kind == "contains":
        return pattern(node, True)
    tests = [pattern(item, within) for item in node.items()]
    if kind == "all_of":
        return lambda got: all(test(got) for test in tests)
    return lambda got: any(test(got) for test in tests) == (kind == "any_of")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value)


def _folded(text: str) -> str:
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", " ".join(text.split()).casefold())


def _contains(text: str) -> Test:
    """42 is not in 142 or 42.5, but 16.09 is in 16.0934."""
    text = _folded(text)
    before = r"(?<!\d)(?<!\d\.)" * text[:1].isdigit()
    after = r"(?!\d|\.\d*[1-9])" * (text[-1:].isdigit() and not re.search(r"\.\d+$", text))
    expression = re.compile(before + re.escape(text) + after)
    return lambda got: got is not None and bool(expression.search(_folded(_text(got))))


def _same(wanted: str | None, got: Any) -> bool:
    if wanted is None or got is None:
        return wanted is got
    left, right = (_text(value).strip().casefold() for value in (wanted, got))
    if isinstance(got, bool):
        return YES_NO.get(left) is got
    is_label = isinstance(got, str) and "." in left  # The version 1.10 is not 1.1.
    if NUMBER.fullmatch(left) and NUMBER.fullmatch(right) and not is_label:
        return Decimal(left) == Decimal(right)
    return left == right.removeprefix("./") or left == right
