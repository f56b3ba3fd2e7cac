"""Turn a value that pydantic cannot write alone into JSON data, and collect the images in it.

What cannot be shown is replaced by a note in its own place, so that the rest still arrives.
"""

import contextlib
import dataclasses
import datetime
import enum
import itertools
import json
import math
from collections import UserList, deque
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from decimal import Decimal
from types import MemberDescriptorType, NoneType, SimpleNamespace
from typing import Any

from .._util.jsontext import shorten
from .._util.keys import mask_logins
from ..errors import ToolError
from ..messages import Attachment, Document, Text
from .ordinary import ordinary_json
from .serializers import cycle_note, fields_of, serialized, serializer_of

MAX_ITEMS = 100_000
MAX_DEPTH = 100
MAX_INT_BITS = 2000  # Python may be set to refuse to print an integer of more than 640 digits.
MANY_ITEMS = 32  # A container with fewer is converted sooner than it is checked for being ordinary.
# The `str` of a data frame or an array leaves most of it out, so these methods are tried first.
TABLE_METHODS = ("to_csv", "to_dicts", "to_pylist", "tolist")
RECORD_METHODS = ("__json__", "to_dict", "_asdict")


class Converter:
    """Converts the values of one result. Each image is kept in `images`, and `[image 1]` takes its place."""

    def __init__(self) -> None:
        self.attachments: list[Attachment] = []
        self.placeholders = 0  # One image may have a placeholder in several places.
        self._numbers: dict[Attachment, int] = {}
        self._enclosing: list[int] = []  # These are the ids of the values that contain the one being converted.

    def convert(self, value: Any) -> Any:
        if type(value) in (str, bool, NoneType):
            return value
        if type(value) is int:
            return value if value.bit_length() < MAX_INT_BITS else str(Decimal(value))
        if type(value) is float:
            return value if math.isfinite(value) else json.dumps(value)
        if id(value) in self._enclosing:
            return cycle_note(value)
        if len(self._enclosing) >= MAX_DEPTH:
            return f"(left out: nested more than {MAX_DEPTH} deep)"
        self._enclosing.append(id(value))
        try:
            return self._structure(value)
        except Exception as error:
            return _failure_note(type(value).__name__, error)
        finally:
            self._enclosing.pop()

    def _structure(self, value: Any) -> Any:
        is_large = type(value) in (dict, list, tuple) and len(value) >= MANY_ITEMS
        if is_large and (written := ordinary_json(value, MAX_DEPTH - len(self._enclosing) + 1)):
            with contextlib.suppress(ValueError):  # An integer is too long to read.
                return json.loads(written)
        if type(value) is dict:
            return self._mapping(value)
        if type(value) in (list, tuple):
            return list(map(self.convert, value))
        if isinstance(value, Attachment):
            return self._placeholder(value)
        if isinstance(value, Text):
            return value.text
        if serializer := serializer_of(value.__class__):
            return self.convert(serialized(value, serializer, self.convert, _failure_note))
        return (
            self._structure(builtin) if type(builtin := _to_builtin(value)) in (dict, list) else self.convert(builtin)
        )

    def _mapping(self, value: dict[Any, Any]) -> Any:
        if set(map(type, value)) <= {str}:
            return dict(zip(value, map(self.convert, value.values()), strict=True))
        keys, members = list(map(self.convert, value)), list(map(self.convert, value.values()))
        named = dict(zip(map(text_of, keys), members, strict=True))
        # Keys such as 1 and "1" have one name in JSON. As pairs, neither is lost.
        return named if len(named) == len(keys) else list(zip(keys, members, strict=True))

    def _placeholder(self, attachment: Attachment) -> str:
        kind = "document" if isinstance(attachment, Document) else "image"
        if attachment.problem:
            return f"(The {kind} was left out: it {attachment.problem}.)"
        if attachment not in self._numbers:
            self.attachments.append(attachment)
            self._numbers[attachment] = sum(type(other) is type(attachment) for other in self.attachments)
        self.placeholders += 1
        return f"[{kind} {self._numbers[attachment]}]"


def text_of(data: Any) -> str:
    """Converted data as text. In JSON, a lone surrogate is kept as its escape."""
    if isinstance(data, str):
        return data
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace").decode()


def truncated(items: list[Any]) -> list[Any]:
    """The items that were read from a generator, cut to the limit with a note if there were more."""
    return items if len(items) <= MAX_ITEMS else [*items[:MAX_ITEMS], f"(stopped after {MAX_ITEMS:,} items)"]


def _to_builtin(value: Any) -> Any:
    """The value as a built-in type. What it holds is not yet converted."""
    kind = type(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return _decoded(bytes(value))
    if isinstance(value, BaseException):
        return describe_error(value)
    if hasattr(kind, "dtype") and hasattr(kind, "tolist") and not hasattr(kind, "to_csv"):
        return _from_array(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return _iso(value)
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return dict(zip(kind._fields, value, strict=True))
    if dataclasses.is_dataclass(kind):
        return fields_of(value)
    if method := next((name for name in TABLE_METHODS if hasattr(kind, name)), None):
        return getattr(value, method)()
    if hasattr(kind, "keys") and hasattr(kind, "__getitem__"):  # This matches mappings and database rows.
        return dict(value) if isinstance(value, Mapping) else _from_row(value)
    if isinstance(value, set | frozenset):  # Sets are sorted, so that equal results read the same.
        return sorted(value) if {*map(type, value)} in ({int}, {str}) else sorted(value, key=_safe_str)
    if isinstance(value, Iterator):
        return truncated(list(itertools.islice(value, MAX_ITEMS + 1)))
    if isinstance(value, list | tuple | deque | UserList):
        return list(value)
    return _from_object(value)


def _from_object(value: Any) -> Any:
    kind: Any = type(value)
    if kind.__str__ is not object.__str__:
        return str(value)
    if isinstance(value, Sequence | Set | ValuesView) and not isinstance(value, range):
        return truncated(list(itertools.islice(value, MAX_ITEMS + 1)))
    if method := next((name for name in RECORD_METHODS if hasattr(kind, name)), None):
        return getattr(value, method)()
    if hasattr(kind, "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in kind.__attrs_attrs__ if field.repr is True}
    if kind.__repr__ not in (object.__repr__, SimpleNamespace.__repr__):
        return repr(value)
    slots = [name for name in dir(kind) if isinstance(getattr(kind, name, None), MemberDescriptorType)]
    names = [name for name in (*getattr(value, "__dict__", ()), *slots) if not name.startswith("_")]
    return {name: getattr(value, name) for name in names if hasattr(value, name)} or f"(a {kind.__name__})"


def _from_array(array: Any) -> Any:
    if getattr(array.dtype, "kind", None) in ("M", "m"):  # `tolist` gives times in nanoseconds as bare numbers.
        return array.astype(str).tolist()
    if names := getattr(array.dtype, "names", None):
        return list(array) if array.shape else {name: array[name] for name in names}
    return str(array) if type(items := array.tolist()) is type(array) else items


def _from_row(row: Any) -> Any:
    """A database row as a dict, or as pairs if the query gave two columns the same name."""
    names = list(row.keys())
    return dict(row) if len(set(names)) == len(names) else [[name, row[n]] for n, name in enumerate(names)]


def _decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"({len(data):,} bytes of binary data)"


def _iso(value: datetime.date | datetime.time | datetime.timedelta) -> Any:
    if type(value).__module__ != "datetime" and hasattr(value, "isoformat"):  # A subclass may be more exact.
        return value.isoformat()
    import pydantic_core  # It is imported here because it is slow to load and most tools return text.

    return pydantic_core.to_jsonable_python(value)


def _failure_note(what: str, error: Exception) -> str:
    return f"({what} cannot be shown: {shorten(describe_error(error), 200)})"


def _safe_str(value: object) -> str:
    try:
        return str(value)
    except Exception:
        return f"(a {type(value).__name__} that cannot be shown)"


def describe_error(error: BaseException) -> str:
    if isinstance(error, RuntimeError) and isinstance(error.__cause__, StopIteration):
        error = error.__cause__  # Python's wrapper speaks of a coroutine that the tool never had.
    message = mask_logins(_safe_str(error).strip())
    if isinstance(error, ToolError):
        return message or "The tool failed."
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(describe_error, error.exceptions))
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
