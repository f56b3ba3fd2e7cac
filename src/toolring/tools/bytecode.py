"""A few facts about what a function does, read from its bytecode, since a lambda's source is often not at hand."""

import dis
import inspect
from collections.abc import Callable, Iterator
from itertools import pairwise
from types import CodeType
from typing import Any

from .signature import layers


class Body:
    """The code of a function, a method or a callable object, inside any partials and decorators."""

    def __init__(self, function: Callable[..., Any]) -> None:
        innermost = list(layers(function))[-1]
        routine = innermost if inspect.isroutine(innermost) else innermost.__call__
        code = getattr(routine, "__code__", None)
        self._steps = list(dis.get_instructions(code)) if isinstance(code, CodeType) else []
        self._constants = list(_constants(code))

    def uses(self, variable: str) -> bool:
        """Whether it may use this variable. A function that is not written in Python may."""
        return not self._steps or any(_touches(step, variable) for step in self._steps)

    def texts(self) -> set[str]:
        """The string literals in it."""
        return {constant for constant in self._constants if isinstance(constant, str)}

    def keys_sought_in(self, variable: str) -> list[str]:
        """Each literal key of `variable.get("key")` and `"key" in variable`."""
        keys = []
        for first, second, third in zip(self._steps, self._steps[1:], self._steps[2:], strict=False):
            if _touches(first, variable) and second.argval in ("get", "pop") and third.opname == "LOAD_CONST":
                keys.append(third.argval)
            elif first.opname == "LOAD_CONST" and _touches(second, variable) and third.opname == "CONTAINS_OP":
                keys.append(first.argval)
        return keys

    def never_returns_true(self) -> bool:
        """Whether all that it can return is a false constant, as when `return` was forgotten."""
        for before, step in pairwise(self._steps):
            if step.opname == "RETURN_CONST" and step.argval:
                return False
            if step.opname == "RETURN_VALUE" and (
                step.is_jump_target or before.opname != "LOAD_CONST" or before.argval
            ):
                return False
        return bool(self._steps)


def _touches(step: dis.Instruction, variable: str) -> bool:
    names = step.argval if isinstance(step.argval, tuple) else (step.argval,)  # One step may load two variables.
    return (step.opcode in dis.haslocal or step.opcode in dis.hasfree) and variable in names


def _constants(value: object) -> Iterator[object]:
    if isinstance(value, CodeType | tuple | frozenset):
        for inner in value.co_consts if isinstance(value, CodeType) else value:
            yield from _constants(inner)
    else:
        yield value
