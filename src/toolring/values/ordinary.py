"""Write an ordinary value with one call to pydantic-core.

Pydantic has no hook for the few things that it would get wrong: it drops a named tuple's names, writes both 1 and "1"
as one key, and reads an endless generator for ever. So the types are looked at first, a level of nesting at a time,
which keeps the loops in C.
"""

import contextlib
import dataclasses
import datetime
import enum
import functools
import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import chain
from operator import attrgetter
from types import NoneType
from typing import Any
from uuid import UUID

from ..messages import Attachment, Text
from .serializers import serializer_of

TIMES = {datetime.date, datetime.datetime, datetime.time, datetime.timedelta}
LEAVES = {str, int, float, bool, NoneType, Decimal, UUID, *TIMES}

Opener = Callable[[list[Any]], Iterable[Any]]  # From values of one type to all that they hold.


def ordinary_json(value: Any, max_depth: int) -> str | None:
    """None: the value holds something that needs the converter, which also tells what failed here."""
    import pydantic_core  # It is slow to load, and most tools return text.

    with contextlib.suppress(Exception):
        if _is_ordinary(value, max_depth):
            return pydantic_core.to_json(value, inf_nan_mode="strings").decode()
    return None


def _is_ordinary(value: Any, max_depth: int) -> bool:
    level, seen, in_model = [value], set[int](), False
    for _ in range(max_depth + 1):
        if in_model and not math.isfinite(sum(item for item in level if type(item) is float)):
            return False  # A model would write NaN as null.
        kinds, below = set(map(type, level)), list[Any]()
        for kind in kinds - LEAVES:
            if (opener := _opener_for(kind)) is None:
                return False
            values = level if len(kinds) == 1 else [item for item in level if type(item) is kind]
            if len(by_id := dict(zip(map(id, values), values, strict=True))) < len(values):
                values = list(by_id.values())
            if kind is dict and set(map(type, set().union(*values))) not in ({str}, {int}, set()):
                return False
            below += opener(values)
            if kind is not tuple and not issubclass(kind, enum.Enum):  # These are often shared, and begin no cycle.
                if not seen.isdisjoint(by_id):  # What stands at two depths may hold itself.
                    return False
                seen.update(by_id)
            in_model |= hasattr(kind, "__pydantic_fields__")
        if kinds <= LEAVES:
            return True
        level = below
    return False


@functools.lru_cache(maxsize=256)
def _opener_for(kind: Any) -> Opener | None:
    """None: pydantic would not write this type as we promise."""
    if kind in (list, tuple):
        return chain.from_iterable
    if kind is dict:
        return _members
    if issubclass(kind, enum.Enum):
        return functools.partial(map, attrgetter("value"))
    if issubclass(kind, Attachment | Text):
        return None
    if hasattr(kind, "model_fields") and kind.model_config.get("serialize_by_alias", True):
        unstored = [*kind.model_computed_fields]
        unstored += ["model_extra"] if kind.model_config.get("extra") == "allow" else []
        # Stored fields are not read as attributes, since a deprecated one would warn.
        return lambda models: chain(_members(map(vars, models)), _attributes(unstored, models))
    if serializer_of(kind) is None and dataclasses.is_dataclass(kind):
        return functools.partial(_attributes, [field.name for field in dataclasses.fields(kind)])
    return None


def _members(dicts: Iterable[dict[Any, Any]]) -> Iterable[Any]:
    return chain.from_iterable(map(dict.values, dicts))


def _attributes(names: list[str], records: list[Any]) -> Iterable[Any]:
    return chain.from_iterable(map(attrgetter(name), records) for name in names)
