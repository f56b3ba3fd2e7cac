"""What the loop asks of a provider, and the names, ids and arguments that all providers take."""

import re
import secrets
import string
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .._util import jsontext
from .._util.jsontext import Json
from ..events import Emit
from ..messages import Call, Message, Reply, ToolsChanged, ToolSpec, Usage

WIRE_ID = re.compile(r"[A-Za-z0-9_-]+")
WIRE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True, slots=True)
class Request:
    """One request, in no provider's form."""

    system: str | None
    tools: tuple[ToolSpec, ...]
    messages: Sequence[Message]
    used_ids: Container[str] = ()
    output: Json | None = None  # The schema of the final answer, if it has one.
    is_output: Callable[[str], bool] = lambda text: False
    # An adapter's own notes on this conversation, dropped whenever anything but an append changes it.
    memo: dict[object, Any] = field(default_factory=dict)
    # By the index of the message that they go before. Only for a provider whose `appends_tools` is true.
    tool_changes: Mapping[int, Sequence[ToolsChanged]] = field(default_factory=dict)
    writing: Container[str] = ()  # The tools that are known to change something.
    # Called if the request is cancelled once the server has begun to answer, with its count so far.
    on_interrupt: Callable[[Usage | None], None] = lambda usage: None


class Provider(Protocol):
    name: str  # As the user wrote it, such as "anthropic:claude-sonnet-5-6".
    window: int | None  # In tokens. None: not known, or not yet.
    secrets: tuple[str, ...]  # Masked in results and errors.

    async def ask(self, request: Request, emit: Emit) -> Reply:
        """Get one reply, emitting its deltas. Raises ProviderError once retries are spent."""


def wire_name(name: str) -> str:
    """A tool name that every provider takes."""
    if WIRE_NAME.fullmatch(name):
        return name
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if not re.match(r"[A-Za-z_]", safe):
        safe = f"_{safe}"
    return safe if len(safe) <= 64 else f"{safe[:55]}_{jsontext.fingerprint(name)[:8]}"


def wire_id(call_id: str, longest: int = 64) -> str:
    """Another provider's call id, in a form that this one takes."""
    if len(call_id) <= longest and WIRE_ID.fullmatch(call_id):
        return call_id
    return f"call_{jsontext.fingerprint(call_id)}"


class CallReader:
    """Turns the calls of one reply, as they came, into calls that can go back to the provider."""

    def __init__(self, request: Request) -> None:
        self._earlier = request.used_ids
        self._seen: set[str] = set()

    def read(self, call_id: object, name: object, arguments: object) -> Call:
        call_id = jsontext.clean(str(call_id or "")).strip()
        while not call_id or call_id in self._earlier or call_id in self._seen:
            # Nine letters and digits: the only form that Mistral's templates take.
            call_id = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(9))
        self._seen.add(call_id)
        name = jsontext.clean(str(name or "")).strip()
        try:
            return Call(call_id, name, _arguments(arguments))
        except (ValueError, RecursionError) as error:
            sent = f" You sent: {jsontext.shorten(arguments, 200)}" if isinstance(arguments, str) else ""
            problem = f"The arguments must be one JSON object, but {error}.{sent}"
            return Call(call_id, name, {}, jsontext.clean(problem))


def _arguments(value: object) -> Json:
    for _ in range(2):  # Some servers encode them twice.
        if isinstance(value, str):
            try:
                value = jsontext.loads(value) if value.strip() else {}
            except ValueError as error:
                raise ValueError(f"they are not valid JSON ({error})") from None
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"they are a {type(value).__name__}")
    if jsontext.depth(value) > jsontext.MAX_DEPTH:
        raise ValueError(f"they are nested more than {jsontext.MAX_DEPTH} deep")
    cleaned: Json = jsontext.loads(jsontext.dumps(value))
    return cleaned
