"""The first place where a request differs from the one before it, in the order in which a cache reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._util import jsontext
from .._util.jsontext import shorten
from ..entries import RequestSeen, Setup
from ..entries.changes import shared_ends
from ..messages import Message, Reply, Results
from ..transcripts.recording import Past
from .requests import Asked
from .steps import digest

LONGEST_QUOTE = 40
LONGEST_SETTING = 80


@dataclass(frozen=True, slots=True)
class Head:
    """All of a request but its messages. Long texts are digests, since the journal has them."""

    model: str
    tools: int
    system: int
    settings: tuple[tuple[str, int, str], ...]  # Each one's name, its digest, and the start of its value.
    attribution: int

    @classmethod
    def of(cls, asked: Asked) -> "Head":
        values = {name: jsontext.dumps(value) for name, value in asked.settings.items()}
        settings = tuple((name, hash(value), shorten(value, LONGEST_SETTING)) for name, value in values.items())
        return cls(asked.model, hash(repr(asked.tools)), hash(asked.system), settings, hash(asked.attribution))


def first_difference(
    head: Head, blocks: Sequence[int], before: Past | None, asked: Asked, messages: Sequence[Message]
) -> RequestSeen:
    """`head` and `blocks` are the earlier request's. `before` has its texts, and is needed only if one has changed."""
    now, setup = Head.of(asked), before.setup if before else Setup()
    if head.model != now.model:  # Each model has a cache of its own.
        return RequestSeen("settings", f"model: {head.model} became {now.model}", asked.has_marks)
    if head.tools != now.tools:
        return RequestSeen("tools", _in_tools(setup, asked.setup), asked.has_marks)
    if head.system != now.system:
        return RequestSeen("system", _in_text("system", setup.system or "", asked.setup.system or ""), asked.has_marks)
    if changed := sorted(set(head.settings) ^ set(now.settings)):
        name = changed[0][0]
        old, new = ({key: value for key, _, value in one.settings}.get(name, "unset") for one in (head, now))
        return RequestSeen("settings", f"{name}: {old} became {new}", asked.has_marks)
    for earlier, (place, block) in zip(blocks, asked.blocks, strict=False):
        if earlier != block:
            words = _in_messages(place, before.messages if before else (), messages)
            return RequestSeen("messages", words, asked.has_marks)
    if head.attribution != now.attribution:  # It comes last, since a gateway may pass it on to Anthropic.
        place = "system, the block that Claude Code puts first, which CLAUDE_CODE_ATTRIBUTION_HEADER=0 leaves out"
        return RequestSeen("system", place, asked.has_marks)
    return RequestSeen(None, "", asked.has_marks)


def _in_tools(before: Setup, after: Setup) -> str:
    old, new = ([tool.name for tool in setup.tools] for setup in (before, after))
    if added := [name for name in new if name not in old]:
        return f"tools: {shorten(', '.join(added), LONGEST_SETTING)} added"
    if removed := [name for name in old if name not in new]:
        return f"tools: {shorten(', '.join(removed), LONGEST_SETTING)} removed"
    for was, tool in zip(before.tools, after.tools, strict=False):
        if was.name != tool.name:
            return f"tools in another order: {tool.name} stands where {was.name} stood"
        if was.description != tool.description:
            return _in_text(f"tools, the description of {tool.name}", was.description, tool.description)
        if (old_schema := jsontext.dumps(was.schema)) != (schema := jsontext.dumps(tool.schema)):
            if was.schema == tool.schema:
                return f"tools, the schema of {tool.name}: its keys are in another order"
            return _in_text(f"tools, the schema of {tool.name}", old_schema, schema)
    return "tools: an option of a tool changed, or the order of its keys"


def _in_messages(place: str, before: Sequence[Message], after: Sequence[Message]) -> str:
    for at, (old, new) in enumerate(zip(before, after, strict=False)):
        if digest(old) == digest(new):
            continue
        if len(after) <= len(before) and digest(new) in map(digest, before[at + 1 :]):
            return f"{place}: earlier messages were removed"
        if isinstance(old, Results) and isinstance(new, Results):
            for was, result in zip(old.results, new.results, strict=False):
                if was.text != result.text:
                    return _in_text(f"{place}, the result of {result.call_id}", was.text, result.text)
        return _in_text(place, _words(old), _words(new))
    return f"{place}: its text is the same, but its thinking, its ids or its form changed"


def _words(message: Message) -> str:
    if isinstance(message, Results):
        return "\n".join(result.text for result in message.results)
    calls = message.calls if isinstance(message, Reply) else []
    return message.text + "".join(f" {call.name}({jsontext.dumps(call.arguments)})" for call in calls)


def _in_text(place: str, old: str, new: str) -> str:
    """Quote the words that changed, whole, and count characters from 1."""
    if old == new:
        return f"{place}: an attachment or the role changed"
    same, same_end = shared_ends(old, new)
    start = same
    while start > max(same - LONGEST_QUOTE // 2 - 5, 0) and not old[start - 1].isspace():
        start -= 1
    while same_end and old[-same_end].isalnum():
        same_end -= 1
    was, now = (shorten(text[start : len(text) - same_end], LONGEST_QUOTE) for text in (old, new))
    change = "its white space changed" if was == now else f'"{was}" became "{now}"'
    return f"{place}, character {same + 1}: {change}"
