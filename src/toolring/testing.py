"""A scripted model, to test an agent with no key and no network."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ._util import threads
from ._util.jsontext import dumps, shorten
from .errors import ConfigError
from .events import Emit, TextDelta
from .messages import Call, Message, Prompt, Reply, Results, Text, ToolResult, ToolSpec, Usage
from .messages.sizes import message_size, text_size, tool_size
from .providers.base import Request
from .session import Session
from .wires.calls import CallReader

__all__ = ["ScriptedModel", "Seen", "call"]


@dataclass(frozen=True)
class Seen:
    """A request, as it was when the model got it."""

    system: str | None
    tools: dict[str, ToolSpec]
    messages: tuple[Message, ...]
    prompt: str  # The user's latest.
    results: tuple[ToolResult, ...]  # Those of the reply before.
    tool_choice: str | None = None  # That of `run`, while it holds.


def call(name: str, /, **arguments: Any) -> Call:
    """A call for a script.

    It gets its id when it is sent.
    """
    return Call("", name, arguments)


class ScriptedModel:
    """A model that answers each request with the next of `replies`, and keeps each as a `Seen` in `requests`.

    A reply is text, a dict (as JSON), a `call`, a list of those, a `Reply`, an exception to raise, or a function of
    the `Seen` request that returns one.
    """

    free = True
    secrets: tuple[str, ...] = ()

    def __init__(self, replies: Iterable[Any], *, name: str = "scripted:model", window: int | None = None) -> None:
        if isinstance(replies, str | dict) or not isinstance(replies, Iterable):
            raise ConfigError('A script is a list of replies, such as ScriptedModel([call("ping"), "Done."]).')
        self.name, self.window = name, window
        self.requests: list[Seen] = []
        self._replies = iter(replies)

    @classmethod
    def from_session(cls, session: Session) -> "ScriptedModel":
        """A model that gives the session's replies again, except undone and interrupted ones.

        Calls keep their ids, and replies their token counts. Summaries and the replies of child agents are left out.
        """
        if not isinstance(session, Session):
            raise ConfigError(f"Give a Session, such as Session.open(store, id), not a {type(session).__name__}.")
        replies = [entry for entry in session.live_entries if isinstance(entry, Reply) and not entry.interrupted]
        if not replies:
            raise ConfigError(f"Session {session.id} has no reply to play again.")
        # What was paid, and the provider's own form of a reply, belong to the first time.
        return cls(
            Reply(reply.parts, reply.finish, reply.usage, context_tokens=reply.context_tokens) for reply in replies
        )

    async def ask(self, request: Request, emit: Emit) -> Reply:
        self.requests.append(seen := _seen(request))
        if (step := next(self._replies, None)) is None:
            held = "; ".join(f"{r.name}: {r.text}" for r in seen.results) or seen.prompt
            raise AssertionError(f"The script has no reply for request {len(self.requests)} ({shorten(held, 300)}).")
        if callable(step) and not isinstance(step, type):
            step = await threads.call(step, seen)
        if isinstance(step, BaseException) or (isinstance(step, type) and issubclass(step, BaseException)):
            raise step
        reply = step if isinstance(step, Reply) else Reply(tuple(map(_part, step if type(step) is list else [step])))
        read = CallReader(request).read
        # A call with a problem has been read before, and has lost the arguments that would show the problem again.
        parts = tuple(
            read(p.id, p.name, p.arguments) if isinstance(p, Call) and not p.problem else p for p in reply.parts
        )
        for word in re.findall(r"\S+\s*|\s+", reply.text):
            emit(TextDelta(word))
        sent = text_size(seen.system or "") + sum(map(tool_size, request.tools)) + sum(map(message_size, seen.messages))
        return replace(reply, parts=parts, model=self.name, usage=reply.usage or Usage(sent, message_size(reply)))


def _part(given: object) -> Text | Call:
    if not isinstance(given, str | dict | Call):
        raise ConfigError(f"A scripted reply is text, a dict, call(...) or a list of those, not {given!r:.80}.")
    return given if isinstance(given, Call) else Text(given if isinstance(given, str) else dumps(given))


def _seen(request: Request) -> Seen:
    messages = tuple(request.messages)
    prompt = next((m.text for m in reversed(messages) if isinstance(m, Prompt)), "")
    last = next((m for m in reversed(messages) if isinstance(m, Results | Reply)), None)
    results = last.results if isinstance(last, Results) else ()
    return Seen(
        request.system, {tool.name: tool for tool in request.tools}, messages, prompt, results, request.tool_choice
    )
