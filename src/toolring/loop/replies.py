"""What the loop does to the replies of every provider, the user's own included."""

from dataclasses import replace

from ..events import Emit, Event, Retrying, TextDelta, ThinkingDelta
from ..messages import Call, Reply, Text, Usage
from ..messages.sizes import text_size
from ..providers.base import Request
from ..wires.calls import CallReader


def with_unique_ids(reply: Reply, request: Request) -> Reply:
    """Give a new id to each call whose own is empty or taken. Results are matched to calls by id."""
    ids = [call.id for call in reply.calls]
    if len(set(ids)) == len(ids) and all(call_id and call_id not in request.used_ids for call_id in ids):
        return reply
    read = CallReader(request).read
    parts = tuple(replace(p, id=read(p.id, p.name, {}).id) if isinstance(p, Call) else p for p in reply.parts)
    # The provider's own form still has the old ids, so it cannot go back beside the results.
    return replace(reply, parts=parts, native=None, source="")


class PartialReply:
    """Passes a request's events on, and keeps what has come of its latest attempt, in case that does not finish.

    With no `emit`, as for a summary, the reply is no part of the conversation, and only its size is kept.
    """

    def __init__(self, emit: Emit | None, held: bool = False) -> None:
        self._emit, self._held = emit, held
        self.clear()

    def clear(self) -> None:
        self.has_begun = False
        self.unfinished: Reply | None = None
        self._text: list[str] = []
        self._thinking: list[str] = []

    def emit(self, event: Event) -> None:
        if isinstance(event, TextDelta):
            self.has_begun = True
            self._text.append(event.text)
        elif isinstance(event, ThinkingDelta):
            self.has_begun = True
            self._thinking.append(event.thinking)
        elif isinstance(event, Retrying):  # A user's own model may retry within one attempt.
            self.clear()
        if self._emit and not (self._held and isinstance(event, TextDelta | ThinkingDelta)):
            self._emit(event)

    def note_unfinished(self, reply: Reply) -> None:
        """The provider bills this attempt, and `reply` has its count so far, if it has given one."""
        self.has_begun, self.unfinished = True, reply

    def reply(self, model: str, estimated_prompt: Usage) -> Reply:
        """Providers count the output only at the end of a stream, and most of them the prompt too."""
        text, known = "".join(self._text), self.unfinished or Reply(())
        usage = known.usage or estimated_prompt
        usage = replace(usage, output_tokens=max(usage.output_tokens, text_size(text + "".join(self._thinking))))
        parts = (Text(text),) if text.strip() and self._emit else ()
        return Reply(parts, "cut_off", usage, model, known.source, interrupted=True, held=self._held, terms=known.terms)
