"""What a person does by hand on the page: call a tool, add a file, or break a copy of the conversation."""

import copy
from dataclasses import asdict, replace

from .._util.jsontext import Json
from ..billing.budget import Budget
from ..entries import ByHand, Entry, Spent
from ..entries.changes import Change
from ..entries.pending import PendingCall
from ..errors import ConfigError
from ..journal.journal import Journal
from ..loop.config import Config
from ..messages import ToolResult
from ..providers.base import Request
from ..session import Session, journal_of, session_of
from ..toolbox.files.virtual import VirtualWorkspace
from ..tools.context import Context
from ..tools.executor import Executor
from ..tools.policy import Approver, Policy
from ..tools.sources import AgentTools
from ..tools.toolset import Toolset
from ..transcripts.check import check
from ..transcripts.spelling import is_misspelling
from ..wires.calls import CallReader

SAMPLE: list[Json] = [
    {"role": "user", "content": "What is 6 times 7?"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_01A", "name": "calculator", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_01A", "content": "42"}]},
]


class _HandJournal(Journal):
    """A scratch journal for one call, which the model never sees. Its changes and its costs go to the real one."""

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


async def call_by_hand(config: Config, session: Session, tool: str, arguments: str, what: str = "") -> ToolResult:
    call = CallReader(Request(None, (), ())).read(None, tool, arguments)

    async def approve(asked: PendingCall) -> bool | None:
        """Approve only the call that the person made by hand, and none that a child agent goes on to make."""
        return True if asked.call_id == call.id else None

    policy = Policy(config.before_tool, config.after_tool, Approver(approve), config.secrets(), config.hide_errors)
    async with (real := journal_of(session)).writing():
        scratch = session_of(_HandJournal(real, what or f"called {tool} by hand"))
        executor = Executor(scratch, policy, budget=Budget(config.max_cost))
        tools = await config.tools()(executor.context_for())
        # A person need not load a tool on demand before calling it.
        wanted = [tools.on_demand[tool]] if tool in tools.on_demand else []
        executor.tools = Toolset([*tools.given, *wanted], tools.on_demand)
        executor.limits = config.limits.for_window(config.providers[0].window)
        result = (await executor.run_alone(call)).result
    assert result  # Nothing waits, since its own approval is given.
    return result


async def upload(config: Config, session: Session, spelling: str, content: bytes) -> None:
    def save(ctx: Context) -> None:  # It runs as a tool, so that the path is checked as a model's would be.
        workspace = VirtualWorkspace(ctx)
        workspace.check_writable(path := workspace.locate(spelling, changing=True))
        workspace.save(path, content)

    config = replace(config, tools=AgentTools([save]).for_run, before_tool=None, after_tool=None)
    result = await call_by_hand(config, session, "save", "", f"uploaded {spelling}")
    if result.is_error:
        raise ConfigError(result.text)


def misspell_an_id(session: Session) -> Json:
    def results(messages: list[Json]) -> list[Json]:
        blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
        return [block for block in blocks if block["type"] == "tool_result"]

    own = session.export("anthropic")["messages"]
    messages = own if results(own) else copy.deepcopy(SAMPLE)
    block = results(messages)[-1]
    right = block["tool_use_id"]
    # In a short or numbered id, a lost character makes another id and not a misspelling.
    block["tool_use_id"] = right[:-1] if is_misspelling(right[:-1], right) else f"{right}_"
    findings = [asdict(finding) for finding in check(messages)]
    return {"sample": messages is not own, "right": right, "wrong": block["tool_use_id"], "findings": findings}
