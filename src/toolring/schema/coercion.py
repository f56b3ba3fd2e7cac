"""Give each argument the JSON type that its schema asks for, where it plainly means the same.

A value whose type already fits is never changed, and one that cannot be converted is left for the validator.
"""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .._util import jsontext
from .._util.jsontext import Json
from .summary import describe_type
from .walk import allowed_values, alternatives

TYPES: dict[type, tuple[str, ...]] = {
    str: ("string",),
    int: ("integer", "number"),
    float: ("number",),
    bool: ("boolean",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}
WORDS = {
    **dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "f", "0"), False),
    **dict.fromkeys(("null", "none")),
}
TIME_FORMATS = {"date": "2026-01-31", "date-time": "2026-01-31T09:30:00", "time": "09:30", "duration": "PT90M"}
Path = Sequence[str | int]


@dataclass(frozen=True, slots=True)
class Problem:
    """What is wrong with the value at one place in the arguments."""

    path: Path
    message: str


def got(value: object) -> str:
    """The end of an error message, which quotes the value that was sent."""
    return f", got {jsontext.shorten(jsontext.dumps(value), 60)}"


class Coercion:
    """A coerced copy of the arguments, and the problems that a lenient validator would let through."""

    def __init__(self, arguments: Json, schema: Json) -> None:
        self._root = schema
        self.problems: list[Problem] = []
        self.arguments: Json = self._coerce(arguments, self._branches([schema]), ())

    def _branches(self, schemas: Iterable[Any]) -> list[Json]:
        return alternatives(self._root, schemas)

    def _coerce(self, value: Any, branches: list[Json], path: Path) -> Any:
        fitting = _fitting(value, branches)
        if branches and not fitting:
            value = next((converted for converted in _conversions(value) if _fitting(converted, branches)), value)
            fitting = _fitting(value, branches)
        if isinstance(value, dict):
            return dict(self._members(value, [b for b in fitting if _matches_discriminator(value, b)] or fitting, path))
        if isinstance(value, list):
            return list(self._items(value, fitting, path))
        if branches and (wanted := _expected_instead(value, branches, fitting)):
            self.problems.append(Problem(path, f"Input should be {wanted}{got(value)}"))
        return value

    def _members(self, value: Json, objects: list[Json], path: Path) -> Iterator[tuple[str, Any]]:
        for key, member in value.items():
            declared = [part["properties"][key] for part in objects if key in part.get("properties", ())]
            branches = self._branches(declared or [part.get("additionalProperties") for part in objects])
            optional = declared and not any(key in part.get("required", ()) for part in objects)
            # Models send null for an optional argument that they mean to leave out.
            if not (member is None and optional and not _fitting(None, branches)):
                yield key, self._coerce(member, branches, (*path, key))

    def _items(self, value: list[Any], arrays: list[Json], path: Path) -> Iterator[Any]:
        usual = self._branches(array.get("items") for array in arrays)
        tuples = [array["prefixItems"] for array in arrays if "prefixItems" in array]
        for n, item in enumerate(value):
            own = self._branches(places[n] for places in tuples if n < len(places)) if tuples else []
            yield self._coerce(item, own + usual, (*path, n))


def _matches_discriminator(value: Json, schema: Json) -> bool:
    """Whether this branch of a union is the one that the value names, as in {"kind": "cat"}."""
    parts = schema.get("properties", {}).items()
    return all(
        _fits(value[key], part)
        for key, part in parts
        if key in value and isinstance(part, dict) and allowed_values(part)
    )


def _fitting(value: Any, branches: list[Json]) -> list[Json]:
    return [branch for branch in branches if _fits(value, branch)]


def _fits(value: Any, schema: Json) -> bool:
    if choices := allowed_values(schema):
        return any(value == choice and isinstance(value, bool) == isinstance(choice, bool) for choice in choices)
    kinds = schema.get("type")
    return not kinds or any(kind in kinds for kind in TYPES.get(type(value), ()))


def _conversions(value: Any) -> Iterator[Any]:
    """The values of other types that this one may mean. A float never becomes text: 3.10 was parsed as 3.1."""
    if isinstance(value, str):
        if (number := _number(value)) is not None and _is_finite(number):
            yield from (number, *_whole(number))
        if (word := value.strip().lower()) in WORDS:
            yield WORDS[word]
        with contextlib.suppress(ValueError):
            if jsontext.depth(opened := jsontext.loads(value)) <= jsontext.MAX_DEPTH:
                yield opened
    elif type(value) is int:
        yield str(value)
    if type(value) in (int, float):
        yield from _whole(value)
        if value in (0, 1):
            yield bool(value)


def _number(text: str) -> float | None:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return None


def _whole(number: float) -> list[int]:
    return [int(number)] if abs(number) < 2**53 and number == int(number) else []


def _expected_instead(value: Any, branches: list[Json], fitting: list[Json]) -> str | None:
    """What to send instead, if pydantic would take true for 1, "nan" for a number or 2026 for seconds since 1970."""
    if isinstance(value, bool) and not fitting:
        return " or ".join(dict.fromkeys(map(describe_type, branches)))
    number = _number(value) if isinstance(value, str) else value if type(value) in (int, float) else None
    if number is None:
        return None
    if all(branch.get("format") in TIME_FORMATS for branch in fitting):
        for branch in branches:
            if example := TIME_FORMATS.get(branch.get("format", "")):
                return f'a {branch["format"]} such as "{example}"'
    return None if fitting or _is_finite(number) else "a finite number"


def _is_finite(number: float) -> bool:
    return isinstance(number, int) or math.isfinite(number)
