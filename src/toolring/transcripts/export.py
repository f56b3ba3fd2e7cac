"""A session in forms that other programs and people read."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from .._util import jsontext
from .._util.jsontext import Json
from ..entries import Accepted, CallStarted, ChildEntry, Cleared, Compacted, Cut, Entry, Wiped, unwrapped
from ..errors import ConfigError
from ..journal import format as stored
from ..journal.calls import OpenCall
from ..journal.conversation import Conversation, as_sent
from ..journal.journal import Journal
from ..journal.shown import released, shown, was_changed
from ..messages import Call, Document, Message, Note, Part, Prompt, Reply, Results, Text, ToolResult
from ..schema.portable import portable
from .trimming import Limits, trim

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


def _as_markdown(live: Sequence[Entry]) -> str:
    """Render every turn since the last wipe. Compaction is ignored, since a reader wants what it removed too."""
    conversation = Conversation()
    children: defaultdict[str, list[Conversation]] = defaultdict(list)  # By the id of the call that they worked on.
    runs: defaultdict[str, list[Call]] = defaultdict(list)  # Each time that a call was started, by its id.
    for entry in live:
        if isinstance(entry, Wiped):
            conversation = Conversation()
        elif not isinstance(inner := unwrapped(entry), Cleared | Compacted | Cut):
            conversation.apply(shown(entry))
            own = conversation
            if isinstance(entry, ChildEntry):
                own = conversation.child(entry.call_id, entry.number).conversation
                if isinstance(inner, Prompt):
                    children[entry.call_id].append(own)
            if isinstance(inner, CallStarted):
                runs[inner.call.id].append(inner.call)
            elif isinstance(inner, Accepted) and own.messages and isinstance(reply := own.messages[-1], Reply):
                own.messages[-1] = released(reply, inner)
    return _conversation_as_markdown(conversation, children, runs)


def _conversation_as_markdown(
    conversation: Conversation, children: Mapping[str, list[Conversation]], runs: Mapping[str, list[Call]]
) -> str:
    """Render one agent's messages. A child agent's conversation is quoted below the reply that called it."""
    blocks = []
    for message in _closed(conversation):
        blocks += _markdown(message, "Task" if conversation.calls.callers else "User", runs)
        for call in message.calls if isinstance(message, Reply) else ():
            for child in children.get(call.id, ()):
                quoted = textwrap.indent(_conversation_as_markdown(child, children, runs), "> ", lambda line: True)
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


def _markdown(message: Message, asker: str, runs: Mapping[str, list[Call]]) -> list[str]:
    if isinstance(message, Prompt | Note):
        return [f"## {asker}" if isinstance(message, Prompt) else "## Note to the model", _shown(message)]
    if isinstance(message, Reply):
        blocks = ["## Assistant", *filter(None, [message.text.strip()])]
        if message.held and not message.parts:
            blocks.append("(Held back: the check has not accepted it.)")
        for call in message.calls:
            blocks += _call_as_markdown(call, runs.get(call.id, []))
        return blocks
    return [
        block
        for result in message.results
        for block in (
            f"{'Error' if result.is_error else 'Result'} of {_code(result.call_id)}:",
            _fenced(_shown(result)),
        )
    ]


def _call_as_markdown(asked: Call, runs: list[Call]) -> list[str]:
    """The arguments that ran last come last, next to their result."""
    head, arguments = f"Call {_code(asked.id)} to {_code(asked.name)}", _fenced(jsontext.dumps(asked.arguments))
    if not any(was_changed(asked, ran) for ran in runs):
        return [f"{head}:", arguments]
    blocks = [f"{head} was changed. The model had asked for:", arguments]
    for number, ran in enumerate(runs):
        said = "It ran again" if number else "It ran"
        blocks += [f"{said} as {_code(ran.name)} with:", _fenced(jsontext.dumps(ran.arguments))]
    return blocks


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
