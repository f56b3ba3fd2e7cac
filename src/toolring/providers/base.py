"""What the loop asks of a provider, and the names, ids and arguments that all providers take."""

import re
import secrets
import string
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .._util import jsontext
from .._util.jsontext import Json
from ..events import Emit
from ..messages import Call, Message, Price, Reply, ToolsChanged, ToolSpec, Usage

WIRE_ID = re.compile(r"[A-Za-z0-9_-]+")
WIRE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")

ApiKey = str | Callable[[], str | Awaitable[str]] | None  # A function is called for each request.


@dataclass(frozen=True, slots=True)
class Request:
    """One request to a model, in a form that belongs to no provider."""

    system: str | None
    tools: tuple[ToolSpec, ...]
    messages: Sequence[Message]
    used_ids: Container[str] = ()
    output: Json | None = None  # The final answer must match this schema, if there is one.
    is_output: Callable[[str], bool] = lambda text: False
    # An adapter caches its work on this conversation here. Any change but an append empties the cache.
    memo: dict[object, Any] = field(default_factory=dict)
    # This cache outlives such changes, so whoever uses it must check that an entry still applies.
    lasting_memo: dict[object, Any] = field(default_factory=dict)
    # Each key is the index of the message that the changes precede. It is filled only if `appends_tools` is true.
    tool_changes: Mapping[int, Sequence[ToolsChanged]] = field(default_factory=dict)
    # This is called with the usage so far if the request is cancelled after the server has begun to answer.
    on_interrupt: Callable[[Usage | None], None] = lambda usage: None
    # The indexes of messages that end a prefix which outlasts the clearing of old results, and so is worth caching.
    stable_prefixes: Sequence[int] = ()
    writing_tools: Container[str] = ()  # The names of the tools that are declared with `writes`.
    result_reader: str | None = None  # The name of the tool, if any, that is only for opening partial results.
    tool_choice: str | None = None  # "auto", "required", "none" or a name in `tools`. It overrides the settings.
    may_force: bool = (
        False  # Whether a setting that forces a call applies: this is a step before the turn's first call.
    )

    @property
    def forces(self) -> bool:
        return is_forcing(self.tool_choice)


def is_forcing(tool_choice: str | None) -> bool:
    return tool_choice not in (None, "auto", "none")


class Provider(ABC):
    """A model, as the rest of the library sees it. Everything that a caller may rely on is declared here."""

    name: str  # This is the name as the user wrote it, such as "anthropic:claude-sonnet-5-6".
    window: int | None = None  # The size of the context window in tokens, or None while it is unknown.
    secrets: tuple[str, ...] = ()  # These keys and passwords are masked in results and errors.
    price: Price | None = None  # The user's price for this very model, from its `Model`.
    free: bool = False  # True if requests cost nothing, so that no price is needed.
    appends_tools: bool = False  # True if tools can be added in mid-conversation without rewriting the history.
    source: str = ""  # Marks this provider's replies, so that their native form goes back to it and to no other.
    cache_seconds: float = 1800  # After so long a pause, the provider has probably forgotten the prompt.
    needs_loading: bool = False  # True if `load` has slow work to do, such as a download.

    @property
    def max_output_tokens(self) -> int | None:
        """The cap on a reply's tokens that is sent with each request, or None if none is sent."""
        return None

    @abstractmethod
    async def ask(self, request: Request, emit: Emit) -> Reply:
        """Get one reply, emitting its deltas. Raises ProviderError once the retries are spent."""

    def require_ready(self) -> None:  # noqa: B027
        """Raise ProviderError if no request could succeed, as when the key is missing. Nothing is sent."""

    def require_choice(self, tool_choice: str | None) -> None:  # noqa: B027
        """Raise ConfigError if the model refuses this choice or, given None, the one in its settings."""

    async def load(self, emit: Emit) -> None:  # noqa: B027
        """Download and load the model ahead of time, emitting Progress events. `ask` does so itself if need be."""


class CustomModel(Protocol):
    """What a user's own model object must have. It may also have `free`, `appends_tools` and `source`."""

    @property
    def name(self) -> str: ...

    @property
    def window(self) -> int | None: ...

    @property
    def secrets(self) -> tuple[str, ...]: ...

    async def ask(self, request: Request, emit: Emit) -> Reply: ...


def wire_name(name: str) -> str:
    """Return the tool's name, changed if need be so that every provider accepts it."""
    if WIRE_NAME.fullmatch(name):
        return name
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if not re.match(r"[A-Za-z_]", safe):
        safe = f"_{safe}"
    return safe if len(safe) <= 64 else f"{safe[:55]}_{jsontext.fingerprint(name)[:8]}"


def wire_id(call_id: str, longest: int = 64) -> str:
    """Return the call's id, replaced by a hash if it is too long or has characters that some providers reject."""
    if len(call_id) <= longest and WIRE_ID.fullmatch(call_id):
        return call_id
    return f"call_{jsontext.fingerprint(call_id)}"


class CallReader:
    """Repairs the ids and arguments of one reply's calls, so that the provider accepts them when they are sent back."""

    def __init__(self, request: Request) -> None:
        self._earlier = request.used_ids
        self._seen: set[str] = set()

    def read(self, call_id: object, name: object, arguments: object) -> Call:
        call_id = jsontext.clean(str(call_id or "")).strip()
        while not call_id or call_id in self._earlier or call_id in self._seen:
            # Mistral's chat templates accept only ids of nine letters and digits.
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
    for _ in range(2):  # Some servers encode the arguments as JSON twice.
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
