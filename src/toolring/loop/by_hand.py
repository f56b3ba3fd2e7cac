"""A call that a person or a program makes, and no model. It goes through the executor, like any other."""

from typing import Any

from .._util import jsontext
from .._util.jsontext import Json
from ..billing.budget import Budget
from ..entries import ByHand, Entry, Spent
from ..entries.changes import Change
from ..entries.pending import PendingCall
from ..errors import ConfigError
from ..journal.journal import Journal
from ..messages import ToolResult
from ..session import Session, journal_of, session_of
from ..tools.executor import Executor
from ..tools.policy import Approver, Policy
from ..tools.toolset import Toolset
from ..wires.calls import CallReader
from ..wires.request import Request
from .config import Config


class _ScratchJournal(Journal):
    """It holds one call, which the model never sees. The call's changes and its costs go to the real journal."""

    def __init__(self, real: Journal, what: str) -> None:
        super().__init__()
        self._real = real
        self._opening: list[Entry] = [ByHand(what)]  # Stored before the first change, so that undo sees a turn.
        self.conversation.files.update((path, bytes(content)) for path, content in real.conversation.files.items())
        self.store_path = real.store_path

    async def append(self, *entries: Entry) -> None:
        if changes := [entry for entry in entries if isinstance(entry, Change)]:
            opening, self._opening = self._opening, []
            await self._real.append(*opening, *changes)
        if charges := [entry for entry in entries if isinstance(entry, Spent)]:
            await self._real.append(*charges)
        await super().append(*entries)


async def call_by_hand(
    config: Config, session: Session, name: str, arguments: Json | str | None, context: Any
) -> ToolResult:
    try:
        text = arguments if isinstance(arguments, str) else jsontext.dumps(arguments)
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"arguments must be JSON data ({error}).") from None
    call = CallReader(Request(None, (), ())).read(None, name, text)

    async def approve(asked: PendingCall) -> bool | None:
        """Approve only the call that was made by hand, and none that a child agent goes on to make."""
        return True if asked.call_id == call.id else None

    policy = Policy(config.before_tool, config.after_tool, Approver(approve), config.secrets(), config.hide_errors)
    async with (real := journal_of(session)).writing():
        scratch = session_of(_ScratchJournal(real, f"called {name} by hand"))
        executor = Executor(scratch, policy, context, budget=Budget(config.max_cost))
        tools = await config.tools()(executor.context_for())
        # A person need not load a tool on demand before calling it.
        wanted = [tools.on_demand[name]] if name in tools.on_demand else []
        executor.tools = Toolset([*tools.given, *wanted], tools.on_demand)
        executor.limits = config.limits.for_window(config.providers[0].window)
        result = (await executor.run_alone(call)).result
    assert result  # Nothing waits, since its own approval is given.
    return result
