"""Serve tools to any MCP client. Each call goes through the loop's own executor, in a session of its own."""

import asyncio
import itertools
import secrets
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from .._util import jsontext
from .._util.keys import known_keys, mask
from ..entries import ApprovalAsked
from ..entries.pending import PendingCall
from ..events import Event, Progress
from ..messages import RESULT_READER, Call, Document, Part, Text, ToolResult
from ..providers.base import Request
from ..session import Session
from ..tools.executor import MOST_AT_ONCE, Executor
from ..tools.policy import Approver, Policy
from ..tools.tool import Tool, traits_of
from ..tools.toolset import Toolset
from ..wires.calls import CallReader

MOST_KEPT = 256  # Of cached results, and of open questions.
NO_FIELDS = {"type": "object", "properties": {}}
CANNOT_ASK = (
    "Not run: {} needs approval, and this client cannot ask for it (it has no elicitation). "
    "To allow such calls, the user can start the server with --yes."
)


def server_of(tools: Iterable[Tool], *, yes: bool = False) -> Server[Any]:
    service = _Service(list(tools), yes)
    return Server("toolring", version=version("toolring"), on_list_tools=service.list, on_call_tool=service.call)


class _Service:
    def __init__(self, tools: Iterable[Tool], yes: bool) -> None:
        self._tools = Toolset(tools)
        self._tools.offered.pop(RESULT_READER, None)  # Results go whole: trimming is the client's choice.
        self._yes = yes
        self._room = asyncio.Semaphore(MOST_AT_ONCE)
        self._under_way: dict[asyncio.Event, bool] = {}  # Each call's end, and whether it writes.
        self._cached: dict[str, tuple[float, ToolResult]] = {}
        self._questions: dict[str, str] = {}  # The fingerprint of the call that each was about.

    async def list(self, ctx: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(name, tool) for name, tool in self._tools.offered.items()])

    async def call(
        self, ctx: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        call = CallReader(Request(None, (), ())).read(None, params.name, params.arguments)
        tool = self._tools.get(call.name)
        async with self._in_order(bool(tool and tool.writes)), self._room:
            outcome = await self._run(call, tool, ctx, self._approver(ctx, params))
        if isinstance(outcome, ToolResult):
            return _rendered(outcome)
        if not _can_ask(ctx) or ctx.session.can_send_request:
            return _rendered(ToolResult(call.id, call.name, (Text(CANNOT_ASK.format(call.name)),), is_error=True))
        # Without a channel back to the client, it gets the question as a result, and calls again with the answer.
        self._questions[state := secrets.token_urlsafe()] = _fingerprint(outcome)
        _forget_oldest(self._questions)
        form = types.ElicitRequestFormParams(message=_question(outcome), requested_schema=NO_FIELDS)
        return types.InputRequiredResult(
            input_requests={"approval": types.ElicitRequest(params=form)}, request_state=state
        )

    @asynccontextmanager
    async def _in_order(self, writes: bool) -> AsyncIterator[None]:
        """A call that writes waits for those before it, and those after it wait for it."""
        earlier = [end for end, other_writes in self._under_way.items() if writes or other_writes]
        self._under_way[ended := asyncio.Event()] = writes
        try:
            for end in earlier:
                await end.wait()
            yield
        finally:
            del self._under_way[ended]
            ended.set()

    async def _run(
        self, call: Call, tool: Tool | None, ctx: ServerRequestContext[Any], approver: Approver
    ) -> ToolResult | PendingCall:
        loop, count = asyncio.get_running_loop(), itertools.count(1)
        reports: list[Any] = []

        def emit(event: Event) -> None:
            if isinstance(event, Progress) and not executor.closed:
                done = next(count) if event.done is None else event.done
                report = ctx.session.report_progress(done, event.total, mask(event.message, executor.secrets))
                reports[:] = [asyncio.run_coroutine_threadsafe(report, loop)]

        executor = Executor(Session(), Policy(approver=approver), emit=emit)
        executor.tools = self._tools
        if tool and tool.cache:
            executor.journal.conversation.calls.successes = self._cached
        try:
            state = await executor.run_alone(call)
        finally:
            _forget_oldest(self._cached)
        for latest in reports:  # A client drops progress that comes after the result.
            with suppress(Exception):
                await asyncio.wrap_future(latest)
        return state.result or state.pending or ApprovalAsked(call).pending

    def _approver(self, ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Approver:
        async def approve(asked: PendingCall) -> bool | None:
            answer = None
            if self._yes:
                return True
            if self._questions.pop(params.request_state or "", None) == _fingerprint(asked):
                answer = (params.input_responses or {}).get("approval")
            elif _can_ask(ctx) and ctx.session.can_send_request:
                with suppress(MCPError, ValueError):
                    answer = await ctx.session.elicit_form(_question(asked), NO_FIELDS, ctx.request_id)
            return answer.action == "accept" if isinstance(answer, types.ElicitResult) else None

        return Approver(approve)


def _described(name: str, tool: Tool) -> types.Tool:
    """A hint that nobody declared is left out, and a client then assumes the worst."""
    read_only = None
    if tool.writes or tool.approval:
        read_only = False
    elif traits_of(tool).undoable:  # Only of a built-in tool is it known that no `writes` means no changes.
        read_only = True
    hints = types.ToolAnnotations(read_only_hint=read_only, idempotent_hint=True if tool.idempotent else None)
    return types.Tool(name=name, description=tool.description, input_schema=tool.schema, annotations=hints)


def _rendered(result: ToolResult) -> types.CallToolResult:
    return types.CallToolResult(content=list(map(_block, result.parts)), is_error=result.is_error)


def _block(part: Part) -> types.ContentBlock:
    if isinstance(part, Text):
        return types.TextContent(text=part.text)
    if isinstance(part, Document):
        file = types.BlobResourceContents(
            uri=f"document:{quote(part.name)}", mime_type=part.media_type, blob=part.base64
        )
        return types.EmbeddedResource(resource=file)
    return types.ImageContent(data=part.base64, mime_type=part.media_type)


def _can_ask(ctx: ServerRequestContext[Any]) -> bool:
    modes = (ctx.session.client_capabilities or types.ClientCapabilities()).elicitation
    return modes is not None and (modes.form is not None or modes.url is None)


def _question(asked: PendingCall) -> str:
    text = f"Allow {asked.name} with {jsontext.dumps(asked.arguments)}?\n\n{asked.preview}"
    return mask(text.strip(), known_keys())


def _fingerprint(asked: PendingCall) -> str:
    return jsontext.fingerprint([asked.name, asked.arguments, asked.preview])


def _forget_oldest(kept: dict[str, Any]) -> None:
    while len(kept) > MOST_KEPT:
        del kept[next(iter(kept))]
