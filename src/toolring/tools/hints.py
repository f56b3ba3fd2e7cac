"""Turn annotations into types, wherever the names in them were defined."""

import ast
import contextlib
import functools
import importlib
import inspect
import re
import sys
import typing
from collections.abc import Callable
from types import FrameType, SimpleNamespace, UnionType
from typing import Annotated, Any

from .context import Context


def signature_of(function: Callable[..., Any], follow_wrapped: bool = True) -> inspect.Signature:
    """Like `inspect.signature`, but an annotation with an undefined name is left for `resolve` on every Python."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF)
    return inspect.signature(function, follow_wrapped=follow_wrapped)


def is_routine(value: object) -> bool:
    """Like `inspect.isroutine`, which from Python 3.14 also counts a partial, though that has no name."""
    return inspect.isroutine(value) and not isinstance(value, functools.partial)


def is_context(hint: Any) -> bool:
    if typing.get_origin(hint) is Annotated:
        return is_context(typing.get_args(hint)[0])
    if typing.get_origin(hint) in (typing.Union, UnionType):
        return all(member is type(None) or is_context(member) for member in typing.get_args(hint))
    return hint is Context or typing.get_origin(hint) is Context


def resolve(annotation: Any, function: Any) -> Any:
    """The type that one annotation of `function` stands for. Raises NameError if it uses an undefined name."""
    if type(annotation) is type or typing.get_origin(annotation) is Context:
        return annotation
    text = annotation.__forward_arg__ if isinstance(annotation, typing.ForwardRef) else annotation
    if isinstance(text, str) and (generic := re.fullmatch(r"((?:\w+\.)?Context)\[.*\]", text)):
        with contextlib.suppress(NameError):
            if resolve(generic[1], function) is Context:  # What it holds is for type checkers, and need not exist.
                return Context
    if not (is_routine(function) or inspect.isclass(function)):
        function = function.__call__
    module = sys.modules.get(getattr(function, "__module__", ""))
    scope = getattr(function, "__globals__", vars(module) if module else {})
    local_names = _enclosing_names(function)
    while True:
        try:
            holder = SimpleNamespace(__annotations__={"hint": annotation})
            return typing.get_type_hints(holder, scope, local_names, include_extras=True)["hint"]
        except NameError as error:
            if not error.name or error.name in local_names:
                raise
            local_names[error.name] = _imported_for_type_checking(error.name, function, scope.get("__package__"))


def _enclosing_names(function: Any) -> dict[str, Any]:
    """What a nested function or a method could see where it was defined, as far as that is still known."""
    names: dict[str, Any] = {}
    if code := getattr(function, "__code__", None):
        outer, nested, _ = code.co_qualname.rpartition(".<locals>.")
        frame: FrameType | None = inspect.currentframe() if nested else None
        while frame and (frame.f_code.co_qualname, frame.f_code.co_filename) != (outer, code.co_filename):
            frame = frame.f_back
        names |= frame.f_locals if frame else {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable has not been assigned yet.
                names[name] = cell.cell_contents
    if inspect.ismethod(function):
        owner = function.__self__ if inspect.isclass(function.__self__) else type(function.__self__)
        for base in reversed(owner.__mro__):
            names |= {name: value for name, value in vars(base).items() if inspect.isclass(value)}
    return names


def _imported_for_type_checking(name: str, function: Any, package: str | None) -> Any:
    """Carry out the import of `name` that the function's file states, but never ran."""
    try:
        tree = ast.parse("".join(inspect.findsource(function)[0]))
    except (OSError, TypeError, SyntaxError):
        tree = ast.parse("")
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                if (alias.asname or alias.name.partition(".")[0]) == name:
                    return _imported(node, alias, package)
    if name == "Context":
        return Context
    raise NameError(f"name {name!r} is not defined")


def _imported(node: ast.Import | ast.ImportFrom, alias: ast.alias, package: str | None) -> Any:
    if isinstance(node, ast.Import):
        return importlib.import_module(alias.name) if alias.asname else __import__(alias.name)
    module = __import__(node.module or "", {"__package__": package}, fromlist=[alias.name], level=node.level)
    return getattr(module, alias.name)
