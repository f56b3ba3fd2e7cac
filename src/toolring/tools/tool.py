"""`Tool`, and the `@tool` decorator."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypedDict, TypeVar, Unpack, cast, overload

from .._util.jsontext import Json, clean
from ..errors import ConfigError, Deferred
from .approval import ApprovalRule
from .arguments import Checker, FunctionChecker, SchemaChecker
from .hints import is_routine, signature_of
from .preview import Preview
from .signature import layers, name_of, read_signature

F = TypeVar("F", bound=Callable[..., Any])

TIMEOUT = 300.0
SMALLEST_RESULT = 400  # Characters. A preview needs room for its own notice.
OPTIONS = "__toolring_options__"


class Options(TypedDict, total=False):
    name: str
    description: str
    approval: bool | Callable[..., Any]
    writes: bool
    idempotent: bool
    cache: float | None
    timeout: float | None
    polls: bool
    max_result_chars: int | None
    preview_chars: int | None
    clearing: bool


@dataclass(frozen=True, slots=True)
class Traits:
    """What toolring knows of a tool beyond the options that users set."""

    checker: Checker
    rule: ApprovalRule | None = None  # Present if `approval` is a function.
    undoable: bool = False  # It is built in and changes nothing but what it journals, so it can be undone.
    is_agent: bool = False  # It hands its call to a child agent, whose work is journalled.
    is_remote: bool = False  # It only passes its call to an MCP server, so a refused login means that nothing ran.
    secrets: tuple[str, ...] = ()  # The keys of that agent, which no other tool's result may show either.
    help: str = ""  # Limits and examples, which only get_tool_help shows.
    # Takes the function's own arguments, blocks, and returns what the call would change.
    preview: Callable[..., str | Preview] | None = None
    folder: str = ""  # The real folder that it changes, if it is a file tool.


class Tool:
    """A function that a model may ask for.

    With `schema`, raw JSON Schema, the function takes keyword arguments. Without it, the schema
    is read from the function, as are the name and the description unless they are given.
    With no function, each call is validated and then waits for `Session.answer`.

    Parameter entries in Google, NumPy or Sphinx style move from the docstring into the schema, as does the text of
    `Annotated[int, "text"]`. With no annotation, a parameter has the type that the docstring names, or else that of its
    default. `**kwargs` takes any further arguments unchecked, and a raw schema passes on all that it does not forbid.
    On Python 3.11, a `TypedDict` that is generic or is a dataclass's field must come from typing_extensions.

    A returned pydantic model is written by its serializers, so excluded and secret fields stay hidden. A data frame
    becomes CSV, and a generator a list of up to 100,000 items. Any other object is shown by the first that it defines
    of `__str__`, `to_dict` and `__repr__`, or else by its public attributes. A result keeps 100 levels of nesting and
    64 million characters, and says what was dropped.
    """

    on_demand = False  # In `Agent.list_tools`: the model has yet to load it.

    def __init__(
        self,
        *,
        function: Callable[..., Any] | None = None,
        name: str | None = None,
        description: str | None = None,
        schema: Json | None = None,
        approval: bool | Callable[..., Any] = False,
        writes: bool = False,
        idempotent: bool = False,
        cache: float | None = None,
        timeout: float | None = TIMEOUT,
        polls: bool = False,
        max_result_chars: int | None = None,
        preview_chars: int | None = None,
        clearing: bool = True,
    ) -> None:
        if is_outside := function is None:
            if not name or schema is None:
                raise ConfigError(
                    "A Tool needs a function. One whose results come from outside needs a name and a schema."
                )
            function, idempotent = _defer, True
        if not callable(function):
            raise ConfigError(f"{name or repr(function)} cannot be a tool: it is not a function.")
        name = name or name_of(function)
        if schema is None:
            signature = read_signature(function, name)
            description = signature.description if description is None else description
            checker: Checker = FunctionChecker(signature)
        else:
            checker = SchemaChecker(name, schema, function)
            _require_keywords(name, function, checker.schema.get("required", ()))
        self.function = function
        self.name = name
        self.description = description or ""
        self.schema = checker.schema
        self.approval = approval
        self.writes = writes
        self.idempotent = idempotent
        self.cache = cache
        self.timeout = timeout
        self.polls = polls
        self.max_result_chars = max_result_chars
        self.preview_chars = preview_chars
        self.clearing = clearing
        self._traits = _checked(self, Traits(checker, undoable=is_outside))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    def replace(self, *, function: Callable[..., Any] | None = None, **options: Unpack[Options]) -> "Tool":
        """A copy with other options, or another function for the same arguments."""
        _require_options(options, "A Tool")
        if function is None:
            return with_changes(self, **options)
        if not callable(function):
            raise ConfigError(f"{self.name}: function must be a function, not a {type(function).__name__}.")
        # What was known of the old function says nothing of the new one.
        unknown = {"undoable": False, "is_agent": False, "is_remote": False, "preview": None, "folder": ""}
        return with_changes(self, function=function, **unknown, **options)


async def _defer(**arguments: Any) -> None:
    raise Deferred


def traits_of(tool: Tool) -> Traits:
    """For toolring's own modules. It is a function so that it stays out of `Tool`'s public surface."""
    return tool._traits  # noqa: SLF001


def with_changes(tool: Tool, **changes: Any) -> Tool:
    """A copy of a tool with other options or traits."""
    traits = {name: changes.pop(name) for name in changes.keys() & Traits.__annotations__}
    changed = copy.copy(tool)
    vars(changed).update(changes)
    vars(changed).update(_traits=_checked(changed, replace(traits_of(tool), **traits)))
    return changed


def _checked(tool: Tool, traits: Traits) -> Traits:
    """Check a tool's options, and fit its approval function to its arguments."""
    if not isinstance(tool.name, str) or not tool.name.strip():
        raise ConfigError(f"A tool's name must be text, not {tool.name!r}.")
    if tool.name == "<lambda>":
        raise ConfigError('A lambda cannot be a tool: it has no name. Use def, or tool(name="...").')
    if not isinstance(tool.description, str):
        raise ConfigError(f"{tool.name}: description must be text, not {tool.description!r}.")
    for option, seconds in (("cache", tool.cache), ("timeout", tool.timeout)):
        if seconds is not None and (type(seconds) not in (int, float) or not seconds > 0):
            raise ConfigError(f"{tool.name}: {option} must be a number of seconds above 0, not {seconds!r}.")
    require_sizes(f"{tool.name}: ", max_result_chars=tool.max_result_chars, preview_chars=tool.preview_chars)
    tool.name, tool.description = clean(tool.name), clean(tool.description)
    rule = ApprovalRule(tool.name, tool.approval, traits.checker.names) if callable(tool.approval) else None
    return replace(traits, rule=rule)


def _require_options(options: Options, given_to: str) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise ConfigError(f"{given_to} has no option {min(unknown)}. It has {', '.join(Options.__annotations__)}.")


def require_sizes(where: str, **sizes: object) -> None:
    for option, size in sizes.items():
        if size is not None and not (type(size) is int and size >= SMALLEST_RESULT):
            raise ConfigError(f"{where}{option} must be a whole number of {SMALLEST_RESULT} or more, not {size!r}.")


def _require_keywords(name: str, function: Callable[..., Any], required: Iterable[str]) -> None:
    """Otherwise every call would fail, and only the model would be told."""
    try:
        signature = signature_of(function, follow_wrapped=False)
    except (TypeError, ValueError):  # Some built-in functions have none.
        return
    for key in required:
        try:
            signature.bind_partial(**{key: None})
        except TypeError:
            raise ConfigError(f"{name}: its schema requires {key}, but its function takes no such keyword.") from None


@overload
def tool(function: F, /, **options: Unpack[Options]) -> F: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """A decorator that gives a function the options of `Tool`. It stays a function.

    Args:
        approval: True, or a function of the arguments that says whether this call needs approval. It gets the
            `Context` in a parameter of that type or named `ctx`. If it crashes, the call waits for a decision.
        writes: It waits for the calls before it in a reply, and those after it wait for it.
        idempotent: It is safe to run again when its outcome is unknown.
        cache: Seconds for which a session reuses the result of equal arguments.
        timeout: Seconds after which its outcome is unknown. The default is 300; None is no limit.
        polls: Repeating it does not count as being stuck.
        max_result_chars: A longer result is sent as a preview. By default the agent's setting applies.
        preview_chars: The size of that preview.
        clearing: False keeps its old results from being cleared to save money.
    """
    _require_options(options, "@tool")
    if function is None:
        return lambda function: tool(function, **options)
    if isinstance(function, Tool):
        return with_changes(function, **options)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(tool(function.__func__, **options))
    if isinstance(function, str):
        raise ConfigError(f"To name a tool, write @tool(name={function!r}).")
    if not callable(function):
        raise ConfigError(f"{function!r} cannot be a tool: it is not a function.")

    # A new function, so that one original can be given different options in different agents.
    def blocking(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    marked = awaiting if inspect.iscoroutinefunction(function) else blocking
    if is_routine(function):
        functools.update_wrapper(marked, function)
    else:
        functools.update_wrapper(marked, function, assigned=(), updated=())
        marked.__name__ = name_of(function)
    setattr(marked, OPTIONS, (options_of(function) or {}) | options)
    return marked


def options_of(function: object) -> Options | None:
    """What `@tool` set on this function, if it was used."""
    found = next((getattr(layer, OPTIONS) for layer in layers(function) if hasattr(layer, OPTIONS)), None)
    return cast("Options", found) if isinstance(found, dict) else None


def as_tool(given: Any) -> Tool:
    return given if isinstance(given, Tool) else Tool(function=given, **(options_of(given) or {}))
