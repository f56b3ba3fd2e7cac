"""What a person does by hand on the page: call a tool, add a file, or break a copy of the conversation."""

import copy
from dataclasses import asdict, replace

from .._util.jsontext import Json
from ..entries import ApprovalAsked, ByHand, Decided, Entry
from ..entries.changes import Change
from ..errors import ConfigError
from ..loop.run import Config, Run
from ..messages import Reply, ToolResult
from ..providers.base import CallReader, Request
from ..session import Session
from ..toolbox.files.virtual import VirtualWorkspace
from ..tools.context import Context
from ..tools.executor import run_calls
from ..tools.sources import Offer
from ..transcripts.check import check
from ..transcripts.check.spelling import is_misspelling

SAMPLE: list[Json] = [
    {"role": "user", "content": "What is 6 times 7?"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_01A", "name": "calculator", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_01A", "content": "42"}]},
]


async def _approve(asked: ApprovalAsked) -> Decided:
    return Decided(asked.call.id, True)  # The person asked for this very call.


async def call_by_hand(config: Config, session: Session, tool: str, arguments: str, what: str = "") -> ToolResult:
    """Station 3 alone, in a scratch session. What it spends is kept, and its changes to files are a turn for undo."""
    call = CallReader(Request(None, (), ())).read(None, tool, arguments)
    run = Run(config, Session(), None, lambda event: None, _approve)
    async with session._journal.writing(), run.journal.writing():
        run.conversation.files.update(session.files)
        try:
            run.tools = await config.offer(run.context_for())
            await run.record(Reply((call,)))
            await run_calls(run)
        finally:
            run.ended = True
            changes = [entry for entry in run.journal.entries if isinstance(entry, Change)]
            turn: list[Entry] = [ByHand(what or f"called {tool} by hand"), *changes] if changes else []
            if kept := [*turn, *run.charges]:
                await session._journal.append(*kept)
    return run.conversation.results[call.id]


async def upload(config: Config, session: Session, spelling: str, content: bytes) -> None:
    def save(ctx: Context) -> None:  # As a tool, so that a path obeys the workspace's rules.
        workspace = VirtualWorkspace(ctx)
        workspace.check_writable(path := workspace.locate(spelling, changing=True))
        workspace.save(path, content)

    config = replace(config, offer=Offer([save]), before_tool=None, after_tool=None)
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
