"""Another program's conversation, in a form that belongs to no API and remembers where each thing stood.

A `Form` decodes one API's messages to it. Decoding never raises, whatever the data: `watch` records what a provider
took, however odd, and `check` is for conversations that are broken.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .._util.jsontext import Json
from ..messages import STANDARD, Part, Terms, Usage

Speaker = Literal["system", "user", "assistant", "other"]
SPEAKERS: dict[str, Speaker] = {"system": "system", "developer": "system", "assistant": "assistant"}


@dataclass(eq=False, slots=True)
class Record:
    """One element of the list, as it was given: a message, a wrapper around one, or a log's record of another kind."""

    index: int
    place: str  # Such as "messages[3]" or "line 4".
    value: Json
    wrapper: str | None = None  # The key under which `value` holds the message.

    @property
    def message(self) -> Json:
        return self.value[self.wrapper] if self.wrapper else self.value

    @property
    def role(self) -> Any:
        return self.message.get("role")

    def at(self, path: str) -> str:
        return f"{self.place}{', ' if self.place.startswith('line') else '.'}{path}" if path else self.place


@dataclass(frozen=True, slots=True)
class Opaque:
    """A block that has no counterpart among our parts, such as a picture's URL or the work of a provider's tool."""

    block: Json
    is_picture: bool = False


Content = Part | Opaque


@dataclass(eq=False, slots=True)
class Piece:
    """A call or a result. The fields from `reply` on are filled in by transcripts/pairing.py."""

    record: Record
    path: str  # Within the message.
    node: Json  # The object itself, which a repair edits.
    id: str
    name: object = None
    by_name: bool = False  # It has no id and its API needs none, so the tool's name matches it.
    reply: int = 0  # The number of the reply that holds the call, or of the last one before the result.
    in_place: bool = True  # Whether a result stands where the answers to that reply belong.
    partner: "Piece | None" = None
    repeats: "Piece | None" = None  # For a duplicate result, the earlier result of the same call.

    @property
    def position(self) -> str:
        return self.record.at(self.path)


@dataclass(eq=False, slots=True)
class SeenCall(Piece):
    arguments: object = None  # An object, or its JSON text, unless the call is broken.


@dataclass(eq=False, slots=True)
class SeenResult(Piece):
    content: Sequence[Content] = ()
    is_error: bool = False


@dataclass(eq=False, slots=True)
class Receipt:
    """What a file says of one request. All the items of one reply share it."""

    model: str = ""
    usage: Usage | None = None
    at: float | None = None
    id: str = ""  # The provider's id of the reply, by which a copy in another file is known.
    totals: str = ""  # The session's running totals after it, by which a copy that has no id is known.
    provider: str = ""
    terms: Terms = STANDARD
    purpose: str = "step"
    agent: str = ""  # The sub-agent that made it.
    context_tokens: int | None = None  # As in `Reply`.
    extras: list["Receipt"] = field(default_factory=list)  # What the provider billed beside it, such as an advisor.
    lacks_output: bool = False  # The file has only the count with which the reply began.
    is_billed: bool = True  # False: another receipt covers it.


@dataclass(eq=False, slots=True)
class Item:
    """What one message says. Thinking is left out: many programs drop it, and its signature suits no other request."""

    record: Record
    speaker: Speaker
    parts: list[Content | SeenCall | SeenResult] = field(default_factory=list)
    usage: Usage | None = None
    reference: str | None = None  # The id of an item that the provider keeps, for which this one stands.
    tools: Sequence[Json] = ()  # The definitions of the tools that this item declares.
    receipt: Receipt | None = None  # In a form that shows which request brought each reply.


class Form(ABC):
    """One way to write a conversation down. transcripts/forms.py lists them."""

    name: str
    wire: str  # The prefix of its models' names.
    key = "messages"  # Where a request body has the list.
    system_keys: tuple[str, ...] = ()
    roles: tuple[str, ...] = ("user", "assistant", "system", "developer", "tool", "function")
    types: tuple[str, ...] = ()  # Those of its messages that have no role.
    splits_replies = False  # Whether neighbouring messages of the assistant are one reply.
    joins_users = False  # Whether results are still in place after another message of the user or the system.

    @abstractmethod
    def decode(self, record: Record) -> Item: ...

    @abstractmethod
    def shows_in(self, message: Json) -> bool:
        """Whether the message can be of this form only."""

    def is_likely(self, body: Json, messages: Sequence[Json]) -> bool:
        """Whether there are hints of this form, in a conversation with no message that settles it."""
        return False

    def is_message(self, value: Json) -> bool:
        return value.get("type") in self.types

    def kept_history(self, body: Json) -> object:
        """The id under which the provider keeps the earlier messages, if the request does not hold them."""
        return None
