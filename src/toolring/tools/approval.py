"""Ask a tool's `approval` function about a call. Only the answer `False` lets the call run unasked."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from .._util import threads
from ..errors import ConfigError, ToolError
from .arguments import Names
from .context import Context, scope_of
from .crashes import log_crash
from .hints import signature_of
from .signature import context_parameters, layers

Parameter = inspect.Parameter
# A lambda cannot annotate its parameters, so these names do instead.
CONTEXT_NAME = "ctx"
DICT_NAMES = ("args", "arguments", "kwargs", "_")
DICT_TYPE = re.compile(r"([\w.]+\.)?(dict|Dict|Mapping)(\[.*\])?")


class ApprovalRule:
    """An `approval` function that fits its tool. One with a parameter that nothing would fill is a ConfigError.

    It takes the validated arguments by name, and may also have settings, as in `lambda cents, limit=500`. A parameter
    with one of `DICT_NAMES`, or typed as a dict, gets them all. That dict raises for a name that the tool lacks.
    """

    def __init__(self, tool: str, function: Callable[..., Any], names: Names) -> None:
        self._tool, self._function, self._names = tool, function, names
        self._signature = signature_of(function)
        self._fixed = {key for one in layers(function) if isinstance(one, functools.partial) for key in one.keywords}
        self._contexts = set(context_parameters(function)) - self._fixed
        self._dicts: set[str] = set()
        self._settings: set[str] = set()  # These keep their defaults.
        parameters = list(self._signature.parameters.values())
        self._takes_all = any(p.kind is Parameter.VAR_KEYWORD for p in parameters)
        if [p.kind for p in parameters] == [Parameter.VAR_POSITIONAL]:
            raise self._misfit(f"*{parameters[0].name}")
        self._named = [p for p in parameters if p.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)]
        for parameter in self._named:
            if (name := parameter.name) in {*names.declared, *self._fixed, *self._contexts}:
                continue
            if name == CONTEXT_NAME:
                self._contexts.add(name)
            elif name in DICT_NAMES or (parameter.default is Parameter.empty and _is_typed_as_dict(parameter)):
                self._dicts.add(name)
            elif parameter.default is not Parameter.empty:
                self._settings.add(name)
            else:
                raise self._misfit(name)
        # A rule that takes no argument has nothing to compare a setting with, so that name is a misspelt argument.
        takes_some = self._dicts or self._takes_all or any(p.name in names.declared for p in self._named)
        if self._settings and names.declared and not (takes_some or names.takes_more):
            raise self._misfit(min(self._settings))

    async def asks(self, values: dict[str, Any], ctx: Context) -> bool:
        """Whether a call with these validated arguments needs approval. A `ToolError` refuses the call."""
        if self._settings & values.keys():  # The model must not be able to move a limit of the rule's.
            return True
        try:
            positional, keywords = self._bind(self._names.defaults | values, ctx)
            return await threads.call(self._function, *positional, **keywords) is not False
        except ToolError:
            raise
        except Exception as error:
            log_crash(f"The approval rule of {self._tool} failed, so the call asks.", error, scope_of(ctx).secrets)
            return True

    def _bind(self, values: dict[str, Any], ctx: Context) -> tuple[list[Any], dict[str, Any]]:
        wanted = values.keys() if self._takes_all else values.keys() & self._signature.parameters.keys()
        keywords = {name: values[name] for name in wanted - self._fixed}
        keywords |= dict.fromkeys(self._contexts, ctx) | dict.fromkeys(self._dicts, _Arguments(values, self._names))
        positional = [
            keywords.pop(p.name) if p.name in keywords or p.default is Parameter.empty else p.default
            for p in self._named
            if p.kind is Parameter.POSITIONAL_ONLY
        ]
        return positional, keywords

    def _misfit(self, parameter: str) -> ConfigError:
        return ConfigError(
            f"{self._tool}: its approval function takes {parameter}, which the tool does not. The tool's arguments: "
            f"{_listed(self._names)}. For a dict of them all, name the parameter args."
        )


def _is_typed_as_dict(parameter: Parameter) -> bool:
    hint = parameter.annotation
    return bool(DICT_TYPE.fullmatch(hint if isinstance(hint, str) else inspect.formatannotation(hint)))


def _listed(names: Names) -> str:
    return ", ".join(sorted(names.declared)) or "none"


class _Arguments(dict[str, Any]):
    """A call's arguments. Even `get` and `in` raise for a name that the tool lacks, since a typo would read as no."""

    def __init__(self, values: dict[str, Any], names: Names) -> None:
        super().__init__(values)
        self._names = names

    def __contains__(self, key: object) -> bool:
        is_given = super().__contains__(key)
        if not (is_given or key in self._names.declared or self._names.takes_more):
            raise KeyError(f"The tool has no argument {key!r}. Its arguments: {_listed(self._names)}.")
        return is_given

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def pop(self, key: str, /, *default: Any) -> Any:
        return super().pop(key) if key in self else super().pop(key, *default)
