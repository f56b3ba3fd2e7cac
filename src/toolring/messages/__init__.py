"""The conversation in a form that belongs to no provider."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from .._util.jsontext import Json
from ..errors import ConfigError
from .documents import Document as Document
from .images import Image as Image

NOTHING = "(no output)"  # Stands for an empty result: providers reject blank content, and models misread it.
RESULT_READER = "read_result"  # The name of the loop's own tool, which opens trimmed and cleared results.

Stop = Literal[
    "done", "max_steps", "max_cost", "stuck", "approval", "waiting", "cut_off", "refused", "cancelled", "empty"
]
# "paused": the provider wants the reply back as it stands, and will then go on.
Finish = Literal["complete", "paused", "cut_off", "refused"]


@dataclass(frozen=True, slots=True)
class Text:
    """Plain text in a prompt, a reply or a result."""

    text: str


@dataclass(frozen=True, slots=True)
class Thinking:
    """Reasoning, for display. What goes back to the provider is in `Reply.native`."""

    thinking: str


@dataclass(frozen=True, slots=True)
class Call:
    """A model's request to run one tool."""

    id: str
    name: str
    arguments: Json
    problem: str | None = None  # Why it cannot run as it was written. Arguments that could not be read are empty.


Attachment = Image | Document
Part = Text | Attachment


def text_of(parts: Iterable[object], separator: str = "\n") -> str:
    return separator.join([part.text for part in parts if isinstance(part, Text)])


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts. The cache counts are part of `input_tokens`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    long_cache_write_tokens: int = 0  # Those of the writes that last an hour, and cost more.

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.long_cache_write_tokens + other.long_cache_write_tokens,
        )


@dataclass(frozen=True, slots=True)
class Price:
    """Dollars for a million tokens. A cache price that is not given is the input price."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        for rate in (self.input, self.output, self.cache_read or 0, self.cache_write or 0):
            if not isinstance(rate, int | float) or not 0 <= rate < math.inf:
                raise ConfigError(f"A price is a number of dollars from 0 up, not {rate!r}.")


@dataclass(frozen=True, slots=True)
class Terms:
    """What a request's price depends on, beside its model and its tokens."""

    tier: str = ""  # Such as "batch", "flex", "priority" or "fast". The standard tier is empty.
    region: str = ""  # Where the request had to be served, such as "us". Empty: anywhere.
    tool_uses: tuple[tuple[str, int], ...] = ()  # How often each of the provider's own tools that has a fee ran.
    is_assumed: bool = False  # The host has not said which tier it served, so this is the one that was asked for.
    served_by: str = ""  # The model that answered, if the provider fell back from the one that was asked.
    other_models: tuple[tuple[str, Usage], ...] = ()  # The parts of the usage that others did, such as an advisor.

    def or_asked(self, asked: "Terms") -> "Terms":
        """These terms, with what the host did not say taken from the request."""
        tier = asked.tier if self.is_assumed else self.tier
        return replace(self, tier=tier, region=self.region or asked.region, is_assumed=self.is_assumed and bool(tier))


STANDARD = Terms()


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """What a model is told about one tool."""

    name: str
    description: str
    schema: Json


@dataclass(frozen=True, slots=True)
class ToolsChanged:
    """A change that is appended to the conversation, for a provider that can then keep its cache and thinking."""

    added: tuple[ToolSpec, ...]
    removed: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Prompt:
    """What the user said. It begins a turn."""

    parts: tuple[Part, ...]
    id: str | None = None  # The sender's name for it. A session takes each id once.

    @property
    def text(self) -> str:
        return text_of(self.parts)


@dataclass(frozen=True, slots=True)
class Note:
    """Text that the loop or a hook tells the model within a turn."""

    text: str

    @property
    def parts(self) -> tuple[Part, ...]:
        return (Text(self.text),)


@dataclass(frozen=True, slots=True)
class Reply:
    """What the model said to one request.

    If its `source` is "program", a watched program put it into the history, and it is not billed. One that was
    `interrupted` joins the conversation only if a prompt follows.
    """

    parts: tuple[Text | Thinking | Call, ...]
    finish: Finish = "complete"
    usage: Usage | None = None  # None: the provider reported none.
    model: str = ""
    source: str = ""  # Who may be sent `native` again.
    native: Json | None = field(default=None, repr=False)  # The provider's own form, repaired once.
    at: float = field(default_factory=time.time, compare=False)
    before_cut: bool = False  # Its thinking is no longer sent.
    price: Price | None = None  # The user's own, or that of a free model. None: the list price.
    interrupted: bool = False  # The run was cancelled while it came in. Its usage is then partly our estimate.
    cost: float | None = None  # The dollars that the host itself reported.
    # The conversation's size, if `usage` also counts the rounds that the provider's own tools took.
    context_tokens: int | None = None
    held: bool = False  # Its agent has `check_output`, so people see its text only once that has accepted it.
    terms: Terms = STANDARD
    miss_reason: str = ""  # Why the provider says that the request missed its cache, such as "tools_changed".

    @property
    def text(self) -> str:
        return text_of(self.parts, "")

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]


@dataclass(frozen=True, slots=True)
class ToolResult:
    """The answer to one call."""

    call_id: str
    name: str
    parts: tuple[Part, ...]
    is_error: bool = False
    unknown: bool = False  # The call began, and nobody knows whether it took effect.
    seconds: float = field(default=0, compare=False)
    under_way: bool = False  # It stands in for a deferred result, which the model is told of later.

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def images(self) -> list[Image]:
        return [part for part in self.parts if isinstance(part, Image)]

    @property
    def documents(self) -> list[Document]:
        return [part for part in self.parts if isinstance(part, Document)]

    @property
    def attachments(self) -> list[Attachment]:
        """Its images and documents, in order."""
        return [part for part in self.parts if not isinstance(part, Text)]


@dataclass(frozen=True, slots=True)
class Results:
    """All results of one reply, in the order of its calls, trimmed as they are sent."""

    results: tuple[ToolResult, ...]
    is_partial: bool = field(default=False, compare=False)  # Some of them are trimmed or cleared.


Message = Prompt | Note | Reply | Results


def without_images(message: Message) -> Message:
    """For a model that can see neither pictures nor documents. A message with none is returned as it is."""
    return _with_notes(message, (Image, Document))


def without_documents(message: Message) -> Message:
    """For a wire that takes pictures, but no PDFs."""
    return _with_notes(message, (Document,))


def _with_notes(message: Message, kinds: tuple[type, ...]) -> Message:
    def note(part: Part) -> Text:
        return Text(part.note if isinstance(part, Document) else "(An image was here. You cannot see it.)")

    def noted(parts: tuple[Part, ...]) -> tuple[Part, ...]:
        return tuple(note(part) if isinstance(part, kinds) else part for part in parts)

    if isinstance(message, Results) and any(isinstance(p, kinds) for result in message.results for p in result.parts):
        results = (replace(r, parts=noted(r.parts)) if r.attachments else r for r in message.results)
        return replace(message, results=tuple(results))
    if isinstance(message, Prompt) and any(isinstance(part, kinds) for part in message.parts):
        return Prompt(noted(message.parts))
    return message
