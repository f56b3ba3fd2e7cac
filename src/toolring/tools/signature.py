"""Read a function: its name, what its docstring says, and its parameters."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NotRequired, Required, get_args, get_origin, get_type_hints

from ..errors import ConfigError
from .docstrings import Docstring, read_docstring
from .hints import is_context, is_routine, resolve, signature_of

# This is the default of an optional key of **kwargs. If the model leaves the key out, it is not passed at all.
OMITTED = object()
# A parameter with no annotation gets one of these types if its docstring entry names it.
DOCUMENTED_TYPES: dict[str, Any] = {
    **{kind.__name__: kind for kind in (str, int, float, bool, list, dict)},
    **{"string": str, "integer": int, "number": float, "boolean": bool},
}
DOCUMENTED_TYPE = re.compile(r"(list of |list\[)?(\w+)\]?(?:, *(?:optional|default.*))?")


@dataclass(frozen=True)
class Parameter:
    name: str
    hint: Any
    default: Any
    description: str
    positional: bool

    @property
    def has_field(self) -> bool:
        """Whether the default is a pydantic `Field`. The check avoids importing pydantic."""
        return any(base.__name__ == "FieldInfo" for base in type(self.default).__mro__)

    @property
    def has_default(self) -> bool:
        return self.default is not inspect.Parameter.empty and not self.has_field


@dataclass(frozen=True)
class Signature:
    name: str
    description: str
    parameters: list[Parameter]
    takes_more: bool  # The function has **kwargs that accept any name.
    fixed: frozenset[str]  # A partial or a method's instance supplies these, so the model cannot set them.


def layers(function: Any) -> Iterator[Any]:
    """The function, and each one inside its partials and decorators."""
    while function is not None:
        yield function
        function = function.func if isinstance(function, functools.partial) else getattr(function, "__wrapped__", None)


def name_of(function: Any) -> str:
    stack = list(layers(function))
    return next((layer.__name__ for layer in stack if hasattr(layer, "__name__")), type(stack[-1]).__name__)


def context_parameters(function: Any) -> list[str]:
    """The parameters of type `Context`, whatever state the other annotations are in."""
    names, innermost = [], list(layers(function))[-1]
    for found in _declared(function) or ():
        with contextlib.suppress(Exception):
            if "Context" in str(found.annotation) and is_context(resolve(found.annotation, innermost)):
                names.append(found.name)
    return names


def defaults_of(function: Any) -> dict[str, Any]:
    return {
        found.name: found.default for found in _declared(function) or () if found.default is not inspect.Parameter.empty
    }


def read_signature(function: Callable[..., Any], name: str | None = None) -> Signature:
    stack, name = list(layers(function)), name or name_of(function)
    if (declared := _declared(function)) is None:
        raise ConfigError(f"{name} cannot be a tool: it has no signature. Wrap it in a function.")
    _check_kinds(name, declared)
    fixed = {keyword for layer in stack if isinstance(layer, functools.partial) for keyword in layer.keywords}
    if len(stack) > 1:
        fixed |= {found.name for found in _declared(stack[-1]) or ()} - {found.name for found in declared}
    named = [found for found in declared if found.kind is not inspect.Parameter.VAR_KEYWORD]
    doc = read_docstring(_docstring(stack), fixed | {found.name for found in named})
    # The hints of a decorated method may name what its class defines.
    method = next((layer for layer in stack[:-1] if inspect.ismethod(layer)), None)
    innermost = stack[-1].__get__(method.__self__) if method and inspect.isfunction(stack[-1]) else stack[-1]
    parameters = [_parameter(name, found, innermost, doc) for found in named if found.name not in fixed]
    more = _unpacked(declared[-1], innermost) if len(named) < len(declared) else []
    parameters += [parameter for parameter in more or () if parameter.name not in fixed]
    return Signature(name, doc.description, parameters, more is None, frozenset(fixed))


def _unpacked(kwargs: inspect.Parameter, innermost: Any) -> list[Parameter] | None:
    """The parameters of `**kwargs: Unpack[SomeTypedDict]`, or None if **kwargs accepts any name."""
    try:
        hint = resolve(kwargs.annotation, innermost)
    except Exception:
        return None
    if str(get_origin(hint)) not in ("typing.Unpack", "typing_extensions.Unpack"):
        return None
    (keys,), parameters = get_args(hint), []
    for name, member in get_type_hints(keys, include_extras=True).items():
        mark = get_origin(member)
        required = mark is Required or (mark is not NotRequired and name in keys.__required_keys__)
        bare = get_args(member)[0] if mark in (Required, NotRequired) else member
        parameters.append(Parameter(name, bare, inspect.Parameter.empty if required else OMITTED, "", False))
    return parameters


def _declared(function: Any) -> list[inspect.Parameter] | None:
    try:
        return list(signature_of(function).parameters.values())
    except (TypeError, ValueError):
        return None


def _check_kinds(tool: str, declared: list[inspect.Parameter]) -> None:
    for found in declared:
        if found.kind is inspect.Parameter.VAR_POSITIONAL:
            raise ConfigError(
                f"{tool} cannot be a tool: a model names each argument, so *{found.name} gets none. "
                "Take a list or, if this is a decorator's wrapper, use functools.wraps."
            )
        if found.name == "self" and found.annotation is inspect.Parameter.empty:
            raise ConfigError(f"{tool} cannot be a tool: it takes self. Pass the method of an instance.")


def _docstring(stack: list[Any]) -> str:
    for layer in stack:
        if is_routine(layer):
            text = inspect.getdoc(layer)
        elif inspect.isclass(layer) or not inspect.ismethod(layer.__call__):
            text = layer.__doc__
        else:
            text = getattr(layer, "__dict__", {}).get("__doc__") or layer.__call__.__doc__ or layer.__doc__
        if text and inspect.cleandoc(text) != inspect.getdoc(functools.partial):
            return inspect.cleandoc(text)
    return ""


def _parameter(tool: str, found: inspect.Parameter, innermost: Any, doc: Docstring) -> Parameter:
    description, documented = doc.texts.get(found.name, ""), doc.types.get(found.name, "")
    named = _documented_type(documented)
    # A documented type that is no Python type, such as {"mean", "median"}, still helps the model as text.
    if documented and not named and documented != "optional":
        description = f"{description} ({documented})" if description else documented
    if found.annotation is inspect.Parameter.empty:
        hint = named or _type_of_default(found.default)
    else:
        try:
            hint = resolve(found.annotation, innermost)
        except Exception as error:
            raise ConfigError(
                f"{tool} cannot be a tool: the type of {found.name} cannot be read ({error}). "
                "Import or define it at the top of the module."
            ) from None
    return Parameter(found.name, hint, found.default, description, found.kind is inspect.Parameter.POSITIONAL_ONLY)


def _documented_type(text: str) -> Any:
    found = DOCUMENTED_TYPE.fullmatch(text.lower())
    kind = found and DOCUMENTED_TYPES.get(found[2])
    return list[kind] if found and kind and found[1] else kind  # type: ignore[valid-type]


def _type_of_default(default: Any) -> Any:
    if type(default) is int:
        return int | float  # `scale=1` does not rule out 1.5.
    return type(default) if type(default) in (str, float, bool, list, dict) else Any
