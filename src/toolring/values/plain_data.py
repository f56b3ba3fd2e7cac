"""Recognise a returned value that is already JSON data, so that it need not be converted item by item."""

import math
from itertools import chain
from types import NoneType
from typing import Any

CONTAINERS = {dict, list, tuple}
PLAIN_TYPES = {str, int, float, bool, NoneType, *CONTAINERS}
MAX_INT_BITS = 2000  # Python may be set to refuse to print an integer of more than 640 digits.


def is_plain_data(value: Any, max_depth: int) -> bool:
    """Whether `json.dumps` writes the value faithfully, with containers nested at most `max_depth` deep.

    That takes exact built-in types, string keys, finite floats, printable integers and no cycle. A whole level of
    nesting is checked at a time, so that most of the loops run in C.
    """
    level = [value]
    seen: set[int] = set()
    for _ in range(max_depth + 1):
        kinds = set(map(type, level))
        if not kinds <= PLAIN_TYPES or not _numbers_are_plain(level, kinds):
            return False
        if kinds.isdisjoint(CONTAINERS):
            return True
        containers = {id(item): item for item in level if type(item) in CONTAINERS}
        if not seen.isdisjoint(containers):  # A container that appears at two depths may be part of a cycle.
            return False
        seen.update(containers)
        dicts = [item for item in containers.values() if type(item) is dict]
        sequences = [item for item in containers.values() if type(item) is not dict]
        if not set(map(type, chain.from_iterable(dicts))) <= {str}:
            return False
        level = [*chain.from_iterable(map(dict.values, dicts)), *chain.from_iterable(sequences)]
    return False


def _numbers_are_plain(items: list[Any], kinds: set[type]) -> bool:
    if float in kinds and not all(map(math.isfinite, [item for item in items if type(item) is float])):
        return False
    return int not in kinds or max(map(int.bit_length, [item for item in items if type(item) is int])) < MAX_INT_BITS
