"""What a tool or a hook can know about the run that it is part of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol

from .._util.generics import Deps_co
from ..entries import Entry
from ..events import Event, Progress
from ..journal.journal import Journal
from ..session import Session
from ..shortening.trimming import Limits


class Waiting(Exception):
    """The call stays open until someone answers it, or a call of its child agent."""


Hook = Callable[..., Any]


@dataclass(frozen=True)
class Caller:
    """An agent above the one that makes a call. Its hooks see that call too, with a context of its own."""

    before_tool: Hook | None
    after_tool: Hook | None
    scope: "Scope"


class Scope(Protocol):
    """All that stands behind a `Context`. Only built-in tools use it directly."""

    journal: Journal
    limits: Limits
    stop_requested: bool
    failed_servers: dict[str, str]  # Why each MCP server could not be reached in this run, by name.
    tools: Any  # This step's `Toolset`, which cannot be named here because every tool depends on `Context`.

    @property
    def secrets(self) -> tuple[str, ...]: ...

    def context_for(self, call_id: str | None = None) -> "Context": ...

    def emit(self, event: Event) -> None: ...

    def request_stop(self) -> None: ...

    def record_from_thread(self, call_id: str | None, *entries: Entry) -> None:
        """Journal what a blocking tool is about to do. Raises ToolError if its call is over."""


@dataclass(frozen=True, slots=True)
class Context(Generic[Deps_co]):
    """Given to hooks, and to a tool's parameter of this type, which the model does not see."""

    step: int  # From 1, in each turn.
    session: Session
    context: Deps_co  # What the caller gave to `run`.
    call_id: str | None  # Unique in the session, and the same after a resume: an idempotency key.
    _scope: Scope = field(repr=False)

    def progress(self, message: str, done: float | None = None, total: float | None = None) -> None:
        """Report to whoever streams the run. The model is not told."""
        self._scope.emit(Progress(str(message), done, total, self.call_id))

    def stop(self) -> None:
        """End the run before its next request, with the stop `cancelled`."""
        self._scope.request_stop()


def scope_of(ctx: Context) -> Scope:
    """For toolring's own modules. It is a function so that it stays out of `Context`'s public surface."""
    return ctx._scope  # noqa: SLF001


def record(ctx: Context, *entries: Entry) -> None:
    """Journal what a built-in tool is about to do. It blocks, and is called from the tool's thread."""
    scope_of(ctx).record_from_thread(ctx.call_id, *entries)
