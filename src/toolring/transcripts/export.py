"""A session in forms that other programs and people read."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from .._util import jsontext
from .._util.jsontext import Json
from ..entries import (
    Accepted,
    Answered,
    CallDeferred,
    CallRefused,
    CallStarted,
    ChildEntry,
    Cleared,
    Compacted,
    Cut,
    Decided,
    Entry,
    LateResult,
    Wiped,
    unwrapped,
)
from ..entries.shown import released, shown, was_changed
from ..errors import ConfigError
from ..journal import format as stored
from ..journal.calls import OpenCall
from ..journal.conversation import Conversation, as_sent
from ..journal.journal import Journal
from ..messages import Call, Document, Message, Note, Part, Prompt, Reply, Results, Text, ToolResult
from ..schema.portable import portable
from ..shortening.trimming import Limits, trim

FORMATS = ("markdown", "anthropic", "openai-chat", "journal")


def export(journal: Journal, format: str) -> Any:
    conversation = journal.conversation
    match format.lower():
        case "anthropic":
            return _anthropic(conversation)
        case "openai-chat":
            return _openai_chat(conversation)
        case "markdown":
            return _as_markdown(journal.live) + "\n"
        case "journal":
            return "".join(f"{stored.as_text(entry)}\n" for entry in journal.entries)
    raise ConfigError(f"There is no format {format!r}. There are {', '.join(FORMATS)}.")


@dataclass
class _CallRecord:
    """What the journal says of one call, beyond its messages."""

    decisions: list[Decided] = field(default_factory=list)
    runs: list[Call] = field(default_factory=list)  # Each time that it was started.
    children: list[Conversation] = field(default_factory=list)  # Of the agents that worked on it.
    deferred: CallDeferred | None = None
    answered: Answered | None = None


Records = defaultdict[str, _CallRecord]  # By the call's id.
Late = dict[int, ToolResult]  # By the `id()` of the message that told the model of it.


def _as_markdown(live: Sequence[Entry]) -> str:
    """Render every turn since the last wipe. Compaction is ignored, since a reader wants what it removed too."""
    conversation = Conversation()
    records: Records = defaultdict(_CallRecord)
    late: Late = {}
    for entry in live:
        if isinstance(entry, Wiped):
            conversation, late = Conversation(), {}
        elif not isinstance(inner := unwrapped(entry), Cleared | Compacted | Cut):
            conversation.apply(shown(entry))
            own = conversation
            if isinstance(entry, ChildEntry):
                own = conversation.child(entry.call_id, entry.number).conversation
                if isinstance(inner, Prompt):
                    records[entry.call_id].children.append(own)
            match inner:
                case Decided():
                    records[inner.call_id].decisions.append(inner)
                case CallStarted():
                    records[inner.call.id].runs.append(inner.call)
                case CallRefused():
                    records[inner.call_id].runs.pop()
                case CallDeferred():
                    records[inner.call.id].deferred = inner
                case Answered():
                    records[inner.call_id].answered = inner
                case LateResult():
                    late[id(own.messages[-1])] = inner.result
                case Accepted() if own.messages and isinstance(reply := own.messages[-1], Reply):
                    own.messages[-1] = released(reply, inner)
    return _conversation_as_markdown(conversation, records, late)


def _conversation_as_markdown(conversation: Conversation, records: Records, late: Late) -> str:
    """Render one agent's messages. A child agent's conversation is quoted below the reply that called it."""
    blocks = []
    for message in _closed(conversation):
        if result := late.get(id(message)):
            blocks += [f"## Late {'error' if result.is_error else 'result'} of {_code(result.call_id)}"]
            blocks += [_fenced(_shown(result))]
            continue
        blocks += _markdown(message, "Task" if conversation.calls.callers else "User", records)
        for call in message.calls if isinstance(message, Reply) else ():
            for child in records[call.id].children:
                quoted = textwrap.indent(_conversation_as_markdown(child, records, late), "> ", lambda line: True)
                blocks += [f"The agent's work on {_code(call.id)}:", quoted]
    return "\n\n".join(blocks)


def _closed(conversation: Conversation) -> list[Message]:
    """Return the messages, with a placeholder for each result that is still to come, so that the export is valid."""
    if not conversation.calls.open:
        return conversation.visible_messages
    results = [state.result or _stand_in(state) for state in conversation.calls.open.values()]
    trimmed = trim(results, Limits())
    return [*conversation.messages, Results(tuple(as_sent(r, trimmed.get(r.call_id)) for r in results))]


def _stand_in(state: OpenCall) -> ToolResult:
    text = "Not run yet: it waits for approval." if state.pending else "Not run yet."
    if any(child.blocking for child in state.children.values()):
        text = "Not finished yet: its agent waits for approval or a result. The agent's other calls may have run."
    elif state.answer:
        text = "Its result has come from outside, and is taken when the session goes on."
    elif state.deferred:
        text = f"Still under way: it waits for its result. {state.deferred.note}".strip()
    elif state.started:
        text = "Outcome unknown: the call began, and has no result."
    return ToolResult(state.call.id, state.call.name, (Text(text),), is_error=True)


def _own_source(message: Message, wire: str) -> str | None:
    return message.source if isinstance(message, Reply) and message.source.startswith(f"{wire}@") else None


def _body(conversation: Conversation, wire: str, **members: Any) -> Json:
    model = conversation.last_reply.model if conversation.last_reply else ""
    body = {"model": model.partition(":")[2] if model.startswith(f"{wire}:") else None, **members}
    copy: Json = jsontext.loads(jsontext.dumps({k: v for k, v in body.items() if v or k == "messages"}))
    return copy


def _anthropic(conversation: Conversation) -> Json:
    from ..wires.anthropic.encode import MAX_TOKENS, message_forms, tool_form

    system = conversation.setup.system
    messages = [form for one in _closed(conversation) for form in message_forms(one, _own_source(one, "anthropic"))]
    tools = [tool_form(portable(tool)) for tool in conversation.offered.values()]
    return _body(conversation, "anthropic", max_tokens=MAX_TOKENS, system=system, tools=tools, messages=messages)


def _openai_chat(conversation: Conversation) -> Json:
    from ..wires.openai_chat.forms import function_form, message_forms, system_forms

    messages = system_forms(conversation.setup.system)
    for message in _closed(conversation):
        messages += message_forms(message, _own_source(message, "openai-chat"))
    tools = [function_form(portable(tool)) for tool in conversation.offered.values()]
    return _body(conversation, "openai-chat", tools=tools, messages=messages)


def _markdown(message: Message, asker: str, records: Records) -> list[str]:
    if isinstance(message, Prompt | Note):
        return [f"## {asker}" if isinstance(message, Prompt) else "## Note to the model", _shown(message)]
    if isinstance(message, Reply):
        blocks = ["## Assistant", *filter(None, [message.text.strip()])]
        if message.held and not message.parts:
            blocks.append("(Held back: the check has not accepted it.)")
        for call in message.calls:
            blocks += _call_as_markdown(call, records[call.id])
        return blocks
    return [
        block
        for result in message.results
        for block in (
            f"{'Error' if result.is_error else 'Result'} of {_code(result.call_id)}:",
            _fenced(_shown(result)),
        )
    ]


def _call_as_markdown(asked: Call, record: _CallRecord) -> list[str]:
    """In the order in which things happened, so the arguments that ran last are next to their result."""
    is_changed = any(was_changed(asked, ran) for ran in record.runs)
    head = f"Call {_code(asked.id)} to {_code(asked.name)}"
    head += " was changed. The model had asked for:" if is_changed else ":"
    blocks = [head, _fenced(jsontext.dumps(asked.arguments))]
    for decision in record.decisions:
        said = "Approved for the session" if decision.always else "Approved" if decision.approved else "Denied"
        said += (f" by {_code(decision.by)}" if decision.by else "") + _when(decision.at)
        if decision.arguments is None:
            blocks.append(f"{said}.")
        else:
            blocks += [f"{said}, with edited arguments:", _fenced(jsontext.dumps(decision.arguments))]
    for number, ran in enumerate(record.runs if is_changed else ()):
        said = "It ran again" if number else "It ran"
        blocks += [f"{said} as {_code(ran.name)} with:", _fenced(jsontext.dumps(ran.arguments))]
    if deferred := record.deferred:
        blocks.append(f"Deferred{_when(deferred.at)}" + (f": {_code(deferred.note)}" if deferred.note else "."))
    if record.answered:  # Its text is shown as the call's result, which `after_tool` may have redacted.
        blocks.append(f"Answered from outside{_when(record.answered.at)}.")
    return blocks


def _when(at: float | None) -> str:
    return "" if at is None else f" at {datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _shown(holder: Prompt | Note | ToolResult) -> str:
    return "\n".join(map(_part_shown, holder.parts))


def _part_shown(part: Part) -> str:
    if isinstance(part, Text):
        return part.text
    return f"[document: {part.name}]" if isinstance(part, Document) else f"[image: {part.media_type}]"


def _code(text: str) -> str:
    return f"`{' '.join(text.replace('`', ' ').split())}`"


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text.rstrip()}\n{fence}"
