"""Ask a tool's `approval` function about a call, so that a mistake in the function never lets the call run.

The function takes arguments by name, or one dict of all under a name of its choice. So a misspelt name looks like a
request for the dict, and `lambda amount: amount == 5` would quietly say no. A yes is always taken. A no is taken
only if there is no sign of such a mistake.
"""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .._util import threads
from ..errors import ConfigError
from .arguments import Names
from .bytecode import Body
from .context import Context
from .signature import context_parameters, layers

Kind = inspect.Parameter
CONTEXT_NAME = "ctx"
USUAL_DICT_NAMES = ("args", "arguments", "kwargs")


class ApprovalRule:
    """An `approval` function that fits its tool. One that plainly does not is a ConfigError."""

    def __init__(self, tool: str, function: Callable[..., Any], names: Names) -> None:
        self._tool, self._function, self._names = tool, function, names
        self._body = Body(function)
        bound = {key for layer in layers(function) if isinstance(layer, functools.partial) for key in layer.keywords}
        wanted = list(inspect.signature(function).parameters.values())
        # A lambda cannot annotate, so the usual name will do. Alone, that name may also be meant for the dict.
        by_name = [p.name for p in wanted if p.name == CONTEXT_NAME and p.name not in {*names.declared, *bound}]
        self._contexts = context_parameters(function) or (by_name if len(wanted) > 1 else [])
        self._positions = [p.name for p in wanted if p.kind is not Kind.KEYWORD_ONLY]
        wanted = [p for p in wanted if p.name not in self._contexts]
        self._named = [p for p in wanted if p.kind not in (Kind.VAR_KEYWORD, Kind.VAR_POSITIONAL)]
        self._rest = next((p.name for p in wanted if p.kind is Kind.VAR_KEYWORD), None)
        self._strangers = [p for p in self._named if p.name not in names.declared and p.name not in bound]
        self._takes_dict = (
            len(wanted) == len(self._strangers) == 1
            and wanted[0].default is Kind.empty
            and wanted[0].kind is not Kind.KEYWORD_ONLY
        )
        if not self._takes_dict:
            for parameter in self._strangers:
                if parameter.default is Kind.empty or self._is_misspelt(parameter):
                    raise self._mistake(f"takes {parameter.name}, which the tool does not")
        if [p.kind for p in wanted] == [Kind.VAR_POSITIONAL] and self._body.uses(wanted[0].name):
            raise self._mistake(f"takes only *{wanted[0].name}, which gets none of the arguments")

    async def asks(self, values: dict[str, Any], ctx: Context) -> bool:
        """Whether a call with these validated arguments needs a yes. It raises if the function's no is unsound."""
        answer = await (self._ask_with_dict if self._takes_dict else self._ask_by_name)(values, ctx)
        if answer is None and self._body.never_returns_true():
            raise ConfigError(f"{self._tool}: its approval function returned None. It must return True or False.")
        return bool(answer)

    def _is_misspelt(self, parameter: inspect.Parameter) -> bool:
        """Whether a parameter with a default is meant as an argument, unlike the setting in `cents, limit=500`."""
        untaken = self._names.declared - {p.name for p in self._named}
        if not untaken or not self._body.uses(parameter.name):
            return False
        if _resembles(parameter.name, untaken):
            return True
        is_plain = type(parameter.default) in (type(None), bool, int, float, str, tuple)
        takes_none = untaken == self._names.declared and not self._rest
        return is_plain and not self._names.takes_more and (takes_none or not parameter.default)

    async def _ask_by_name(self, values: dict[str, Any], ctx: Context) -> Any:
        known = self._names.defaults | values
        keywords = dict(values) if self._rest else {}
        positional = []
        for parameter in self._named:
            if parameter.name not in known and parameter.default is Kind.empty:
                raise ConfigError(f"{self._tool}: its approval function needs {parameter.name}, which was not given.")
            if parameter.kind is Kind.POSITIONAL_ONLY:
                keywords.pop(parameter.name, None)
                positional.append(known.get(parameter.name, parameter.default))
            elif parameter.name in known:
                keywords[parameter.name] = known[parameter.name]
        answer = await threads.call(self._function, *positional, **keywords | dict.fromkeys(self._contexts, ctx))
        if not answer and self._rest:
            self._require_known(self._body.keys_sought_in(self._rest), values)
        if not answer and self._names.takes_more:
            untaken = values.keys() - {p.name for p in self._named}
            self._require_known([p.name for p in self._strangers if _resembles(p.name, untaken)], values)
        return answer

    async def _ask_with_dict(self, values: dict[str, Any], ctx: Context) -> Any:
        parameter, watched = self._named[0], _WatchedDict(values)
        if parameter.name == CONTEXT_NAME:
            watched = _DictOrContext(values, ctx)
        given = {parameter.name: watched} | dict.fromkeys(self._contexts, ctx)
        positional = [given.pop(name) for name in self._positions]
        not_a_dict = self._mistake(
            f"takes {parameter.name}, which the tool does not, so it got a dict of all arguments, and read none of them"
        )
        try:
            answer = await threads.call(self._function, *positional, **given)
        except (TypeError, AttributeError) as error:
            if watched.was_read:
                raise
            raise not_a_dict from error
        if not answer:
            self._require_known(watched.sought, values)
            if not watched.was_read and (watched.was_compared or not self._means_dict(parameter)):
                raise not_a_dict
        return answer

    def _means_dict(self, parameter: inspect.Parameter) -> bool:
        """Whether the function may say no without reading, as `lambda a: STRICT and a["cents"] > 5` does."""
        name, declared = parameter.name, self._names.declared
        return (
            not self._body.uses(name)
            or bool(self._body.texts() & declared)
            or (name in USUAL_DICT_NAMES and not _resembles(name, declared))
        )

    def _require_known(self, sought: Iterable[object], values: dict[str, Any]) -> None:
        known = self._names.declared | values.keys()
        for key in sought:
            if key not in known and (not self._names.takes_more or _resembles(str(key), known)):
                raise self._mistake(f"looks for the argument {key!r}, which the tool does not take")

    def _mistake(self, what: str) -> ConfigError:
        declared = ", ".join(sorted(self._names.declared)) or "none"
        return ConfigError(f"{self._tool}: its approval function {what}. The tool's arguments: {declared}.")


def _resembles(name: str, others: Iterable[str]) -> bool:
    return bool(difflib.get_close_matches(name.lower(), [other.lower() for other in others], cutoff=0.75))


class _WatchedDict(dict[str, Any]):
    """The arguments, with a record of how they were used.

    Its length, truth and iteration do not count as reading, since a list that was meant instead has them too.
    """

    def __init__(self, values: dict[str, Any]) -> None:
        super().__init__(values)
        self.sought: list[object] = []
        self.was_read = False
        self.was_compared = False  # With something that no dict equals.

    def _seek(self, *keys: object) -> None:
        self.was_read = True
        self.sought += [key for key in keys if not dict.__contains__(self, key)]

    def __getitem__(self, key: str) -> Any:
        self._seek(key)
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        self._seek(key)
        return super().__contains__(key)

    def get(self, key: str, default: Any = None, /) -> Any:
        self._seek(key)
        return super().get(key, default)

    def pop(self, key: str, /, *default: Any) -> Any:
        self._seek(key)
        return super().pop(key, *default)

    def keys(self) -> Any:
        self._seek()
        return super().keys()

    def values(self) -> Any:
        self._seek()
        return super().values()

    def items(self) -> Any:
        self._seek()
        return super().items()

    def __iter__(self) -> Iterator[str]:
        # With this defined, `dict(args)` and `**args` go through `keys`, and so count as reading.
        return super().__iter__()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Mapping) and other:
            self._seek(*other)
        else:
            self.was_compared = True
        return super().__eq__(other) is True

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __str__(self) -> str:
        return _WatchedText(super().__repr__(), self._seek)


class _DictOrContext(_WatchedDict):
    """For `lambda ctx: ...`, which may read either the arguments or the context."""

    def __init__(self, values: dict[str, Any], ctx: Context) -> None:
        super().__init__(values)
        self._ctx = ctx

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._ctx, name)
        self._seek()
        return value


class _WatchedText(str):
    """The text of the dict. `"rm" in str(a)` reads every argument, and `str(a).startswith("rm")` reads none."""

    _on_search: Callable[[], None]

    def __new__(cls, text: str, on_search: Callable[[], None]) -> "_WatchedText":
        watched = super().__new__(cls, text)
        watched._on_search = on_search
        return watched

    def __contains__(self, part: Any) -> bool:
        self._on_search()
        return super().__contains__(part)

    def lower(self) -> str:
        return _WatchedText(super().lower(), self._on_search)
