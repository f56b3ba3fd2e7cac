"""The summary that replaces old messages. The model reads all of them, in as many passes as its window needs."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from .._util import jsontext
from .._util.excerpts import end_within
from ..entries import Spent
from ..errors import ProviderError
from ..messages import Message, Note, Part, Prompt, Reply, Results, Text, text_of
from ..messages.sizes import parts_size, text_size
from ..providers.base import Request
from ..shortening.previews import SUMMARY_HEADING
from .paying import paid_reply
from .replies import PartialReply
from .run import Run

log = logging.getLogger("toolring")

LARGEST_PASS, SMALLEST_PASS, LONGEST_SUMMARY = 100_000, 200, 2000  # Tokens.
TRIES = 2
SUMMARISE = (
    "Above is the older part of an assistant's work for a user. Write the notes that it needs to go on without "
    "that part: what the user asked for, what is done, what was found, with exact names and numbers, and what "
    "is left. Use at most {words} words."
)
EARLIER = "Notes on the work so far. Yours replace them, so keep what they say:\n{notes}\n\nThe work went on:"
UNREADABLE = Text("[An image or a document that the model could not read.]")


async def summarise(run: Run, old: Sequence[Message], room: float, aim: float) -> str | None:
    """A summary of about `aim` tokens. None: no model gave a complete one, or the budget has no room for it."""
    aim = min(aim, LONGEST_SUMMARY)
    story = [part for message in old for part in _told(message)]
    passes, notes = deque(_passes(story, int(min(room / 2, LARGEST_PASS)))), ""
    while passes:
        try:
            written = await _ask_for_notes(run, notes, passes[0], max(int(aim * 0.4), 20), int(room * 2))
        except ProviderError as error:
            size, attachments = parts_size(passes[0]), sum(not isinstance(part, Text) for part in passes[0])
            if attachments and (error.kind == "images" or (error.kind == "overflow" and len(passes[0]) == 1)):
                passes[0] = [part if isinstance(part, Text) else UNREADABLE for part in passes[0]]
            elif error.kind != "overflow":
                run.models.fall_back(error)
            elif size // 2 >= SMALLEST_PASS:
                passes = deque(_passes([part for one in passes for part in one], size // 2))
            else:
                return None
            continue
        if written is None:
            return None
        notes = written
        passes.popleft()
    calls = [f"{call.id} ({call.name})" for message in old if isinstance(message, Reply) for call in message.calls]
    latest = calls[-max(int(aim) // 50, 1) :]
    ids = f"\nread_result still opens the results of that part, such as {', '.join(latest)}." if calls else ""
    return f"{SUMMARY_HEADING}\n{notes}{ids}"


async def _ask_for_notes(run: Run, earlier: str, story: list[Part], words: int, longest: int) -> str | None:
    """Notes that were cut off, refused or empty would lose the history, so they are asked for again, shorter."""
    before = [Text(EARLIER.format(notes=earlier))] if earlier else []
    for tries in range(TRIES):
        parts = _joined([*before, *story, Text(f"\n{SUMMARISE.format(words=words // 2**tries)}")])
        request, estimate = Request(None, (), [Prompt(parts)]), run.estimate(parts_size(parts))
        reply = await paid_reply(run, request, estimate, PartialReply(None), jsontext.fingerprint(text_of(parts)))
        run.summary_over_budget = reply is None
        if reply is None:
            return None
        await run.record(Spent.of("summary", reply))
        if reply.finish == "complete" and not reply.calls and 0 < len(notes := reply.text.strip()) <= longest:
            return notes
    log.warning("%s gave no complete summary, so the older messages stay as they are.", run.provider.name)
    return None


def _told(message: Message) -> Iterator[Part]:
    if isinstance(message, Prompt | Note):
        yield Text(f"{'User' if isinstance(message, Prompt) else 'Note'}: {message.text}")
        yield from (part for part in message.parts if not isinstance(part, Text))
    elif isinstance(message, Results):
        for result in message.results:
            yield Text(f"{'Error' if result.is_error else 'Result'} of {result.call_id}: {result.text}")
            yield from result.attachments
    else:
        if message.text:
            yield Text(f"Assistant: {message.text}")
        for call in message.calls:
            yield Text(f"Call {call.id}: {call.name} {jsontext.dumps(call.arguments)}")


def _passes(story: Iterable[Part], tokens: int) -> list[list[Part]]:
    """The story in order, in groups of about so many tokens. Only a text that is larger than that is divided."""
    tokens = max(tokens, SMALLEST_PASS)
    passes: list[list[Part]] = []
    left = 0
    for piece in (piece for part in story for piece in _divided(part, tokens)):
        if (size := parts_size([piece])) > left:
            passes.append([])
            left = tokens
        passes[-1].append(piece)
        left -= size
    return passes


def _divided(part: Part, tokens: int) -> Iterator[Part]:
    if not isinstance(part, Text) or (size := text_size(part.text)) <= tokens:
        yield part
        return
    start, characters = 0, len(part.text) * tokens // size
    while start < len(part.text):
        end = end_within(part.text, start, characters)
        yield Text(f"{'(continued) ' if start else ''}{part.text[start:end]}")
        start = end


def _joined(parts: Iterable[Part]) -> tuple[Part, ...]:
    """Neighbouring texts as the lines of one."""
    joined: list[Part] = []
    for is_text, group in groupby(parts, lambda part: isinstance(part, Text)):
        neighbours = list(group)
        joined += [Text(text_of(neighbours))] if is_text else neighbours
    return tuple(joined)
