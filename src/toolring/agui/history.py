"""A journal as AG-UI messages. A message's id comes from its entry's position, so every process gives the same."""

import itertools
import re
from collections.abc import Iterator, Mapping

from .._util.jsontext import Json, dumps
from ..entries import Accepted, ApprovalAsked, CallStarted, Entry, Steered, Wiped, unwrapped
from ..entries.open_step import open_step
from ..entries.shown import was_changed
from ..messages import Call, Prompt, Reply, Text, Thinking, ToolResult
from ..session import Session
from .subagents import Subagents, attributed

LONGEST_RESULT = 20_000  # Characters.
ATTACHMENT = "(attachment)"
NEXT_PROMPT = "nextUserMessageId"

# These hold a call as the hooks have left it.
Settled = ApprovalAsked | CallStarted


def message_id(position: int) -> str:
    return f"toolring-{position}"


def position_of(id: object) -> int | None:
    """None: the id is not one of ours."""
    return int(found[1]) if isinstance(id, str) and (found := re.fullmatch(r"toolring-([0-9]{1,10})", id)) else None


def thinking_id(position: int) -> str:
    return f"toolring-{position}-thinking"


def current_entries(session: Session) -> list[tuple[int, Entry]]:
    """The entries that no undo or wipe has taken back, each with its position."""
    live = set(map(id, session.live_entries))
    found: list[tuple[int, Entry]] = []
    for position, entry in enumerate(session.entries):
        if id(entry) in live:
            if isinstance(entry, Wiped):
                found.clear()
            found.append((position, entry))
    return found


def open_calls(session: Session) -> set[str]:
    """The ids of the calls in the step that is open, without those of child agents."""
    step = open_step(session.live_entries)
    return {call.id for entry in step if isinstance(entry, Reply) for call in entry.calls}


def subagents_at(session: Session, end: int) -> Subagents:
    subagents = Subagents()
    for position, entry in current_entries(session):
        if position < end:
            subagents.take_in(entry)
    return subagents


def history(session: Session, end: int) -> list[Json]:
    """The conversation up to a position. Compaction does not shorten it, and it has no system prompt or notes."""
    entries = [(at, entry) for at, entry in current_entries(session) if at < end]
    latest = {one.call.id: one.call for _, entry in entries if isinstance(one := unwrapped(entry), Settled)}
    subagents, messages, prompts = Subagents(), [], []
    for at, entry in entries:
        subagents.take_in(entry)
        visible, subagent = subagents.visible(entry)
        messages += [message | attributed(subagent) for message in _messages(at, visible, latest)]
        if isinstance(entry, Prompt):
            prompts.append(messages[-1])
    # A client sends this back. It tells one that has dropped the next message from one that never had it.
    for prompt, following in itertools.pairwise(prompts):
        prompt["metadata"] = {NEXT_PROMPT: following["id"]}
    return messages


def _messages(position: int, entry: Entry | None, latest: Mapping[str, Call]) -> Iterator[Json]:
    match entry:
        case Prompt():
            yield {"id": message_id(position), "role": "user", "content": shown_text(entry)}
        case Steered():
            yield from _messages(position, entry.prompt, latest)
        case Reply():
            if thinking := thinking_of(entry):
                yield {"id": thinking_id(position), "role": "reasoning", "content": thinking}
            message: Json = {"id": message_id(position), "role": "assistant"}
            if entry.text:
                message["content"] = entry.text
            if entry.calls:
                message["toolCalls"] = [
                    {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": dumps(c.arguments)}}
                    for c in (_as_run(asked, latest.get(asked.id, asked)) for asked in entry.calls)
                ]
            if entry.text or entry.calls:
                yield message
        case Accepted():
            yield {"id": message_id(position), "role": "assistant", "content": entry.text}
        case ToolResult(under_way=False):
            yield {"id": message_id(position), **result_fields(entry)}


def _as_run(asked: Call, ran: Call) -> Call:
    return ran if was_changed(asked, ran) else asked


def thinking_of(reply: Reply) -> str:
    return "".join(part.thinking for part in reply.parts if isinstance(part, Thinking))


def shown_text(message: Prompt | ToolResult) -> str:
    return "\n".join(part.text if isinstance(part, Text) else ATTACHMENT for part in message.parts)


def result_fields(result: ToolResult) -> Json:
    fields: Json = {"role": "tool", "toolCallId": result.call_id}
    if not result.is_error:
        text = shown_text(result)
        return fields | {"content": text if len(text) <= LONGEST_RESULT else text[: LONGEST_RESULT - 1] + "…"}
    # An error's text is written for the model, and may quote an exception.
    told = "It is not known whether the call took effect." if result.unknown else "The call failed or was refused."
    return fields | {"content": told, "metadata": {"isError": True}}
