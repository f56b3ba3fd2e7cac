"""Tools that run in the browser. Each call is deferred, and a `tool` message in a later request is its result."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from .._util import jsontext
from ..entries import Answered, CallDeferred
from ..errors import ConfigError, Deferred
from ..messages import RESULT_READER, Attachment
from ..schema.outline import outline
from ..session import Session
from ..tools.tool import Tool
from .history import current_entries, open_calls, position_of
from .request import Message, RunInput, content_of, tools_of

NOTE = "The user's browser runs this call."
LONGEST_TOOLS = 500_000  # Characters of JSON, for all of a request's tools.


class Answer(NamedTuple):
    """The arguments of `Session.answer`."""

    value: Any
    is_error: bool = False


async def _leave_to_client(**arguments: Any) -> None:
    raise Deferred(NOTE)


def offered_tools(request: RunInput, own_names: Collection[str]) -> list[Tool]:
    tools: dict[str, Tool] = {}
    if jsontext.depth(request.tools) > jsontext.MAX_DEPTH or len(json.dumps(request.tools)) > LONGEST_TOOLS:
        limits = f"{LONGEST_TOOLS:,} characters, and be nested {jsontext.MAX_DEPTH} deep"
        raise ConfigError(f"The request's tools cannot be offered. Together they may have {limits}.")
    for given in tools_of(request):
        if given.name in tools or given.name in own_names or given.name == RESULT_READER:
            raise ConfigError(f"The request's tool {given.name} needs another name, since that one is taken.")
        # It is idempotent here, where all that it does is to wait.
        tools[given.name] = Tool(
            function=_leave_to_client,
            name=given.name,
            description=given.description,
            schema=outline(given.parameters or {}),
            idempotent=True,
        )
    return list(tools.values())


def open_client_calls(session: Session) -> list[str]:
    """The ids of those that hold the run up, in the order in which they were made."""
    step = open_calls(session)
    return [call.id for call in session.pending if call.kind == "result" and call.note == NOTE and call.id in step]


def _clients_results(request: RunInput) -> dict[str, Message]:
    """By call id. A client also sends back the results that it was given, and those have ids of ours."""
    results = (one for one in request.messages if one.role == "tool" and position_of(one.id) is None)
    return {one.tool_call_id: one for one in results if isinstance(one.tool_call_id, str)}


def has_results(request: RunInput) -> bool:
    return bool(_clients_results(request))


def stored_results(request: RunInput, session: Session) -> list[int]:
    """The positions of the results that came for this request's calls before. The first one for a call stands."""
    entries, given = current_entries(session), _clients_results(request)
    ours = {entry.call.id for _, entry in entries if isinstance(entry, CallDeferred) and entry.note == NOTE}
    return [at for at, e in entries if isinstance(e, Answered) and e.call_id in given and e.call_id in ours]


def new_results(request: RunInput, session: Session, own_names: Collection[str]) -> dict[str, Answer]:
    """By call id. A `tool` message for any other call is ignored, like the rest of the client's history."""
    given = _clients_results(request)
    return {
        call.id: _answer(given[call.id])
        for call in session.pending
        # One of the agent's own tools could come by the same note, so the name is checked too.
        if call.kind == "result" and call.note == NOTE and call.name not in own_names and call.id in given
    }


def _answer(message: Message) -> Answer:
    parts: list[str | Attachment] = [] if message.content is None else content_of(message)
    if message.error:
        parts.append(str(message.error))
    if all(isinstance(part, str) for part in parts):
        return Answer("\n".join(filter(None, map(str, parts))), bool(message.error))
    return Answer(parts, bool(message.error))
