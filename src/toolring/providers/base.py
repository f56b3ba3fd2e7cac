"""What the loop asks of a provider."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Protocol

from ..errors import ConfigError, ProviderError
from ..events import Emit
from ..messages import STANDARD, Price, Reply, Terms
from ..wires.request import Request

__all__ = ["ApiKey", "Attempts", "CustomModel", "Provider", "Request"]

ApiKey = str | Callable[[], str | Awaitable[str]] | None  # A function is called for each request.


class Attempts:
    """One request's attempts at one model. After a failure, loop/recovery.py asks each method in turn what is left.

    As it stands here, nothing is: a user's own model is asked once.
    """

    def __init__(self, provider: "Provider", request: Request, emit: Emit) -> None:
        self._provider, self._request, self._emit = provider, request, emit

    async def send(self) -> Reply:
        return await self._provider.ask(self._request, self._emit)

    def change_form(self, error: ProviderError) -> bool:
        """Have the next attempt take a plainer form, if the refusal suggests one."""
        return False

    async def renew_key(self, error: ProviderError) -> bool:
        """Whether the key was refused, and the next attempt would have a new one."""
        return False

    def rate_limit_wait(self, error: ProviderError) -> float | None:
        """Return the seconds to wait after a rate limit. None: it is another error, or waiting has not helped."""
        return None

    def retry_wait(self, error: ProviderError) -> float | None:
        """Use up a retry, and return the seconds to wait before it. None: this error gets no more."""
        return None

    def describe(self, error: ProviderError) -> str:
        """Return the error's words, safe to show."""
        return str(error)

    def explained(self, error: ProviderError) -> ProviderError:
        """Return the error to give up with, which names the model and says what to do."""
        return error

    def close(self) -> None:
        """No more attempts follow."""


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
    cache_promise: float = 300  # For so many seconds, it can be counted on to keep a prompt that it has cached.
    needs_loading: bool = False  # True while slow work, such as a download, must come before a first reply.

    @property
    def max_output_tokens(self) -> int | None:
        """The cap on a reply's tokens that is sent with each request, or None if none is sent."""
        return None

    def room_for_reply(self, window: int) -> int:
        """How many of the window's tokens a prompt must leave free."""
        return min(self.max_output_tokens or 0, window * 3 // 4)

    @property
    def terms(self) -> Terms:
        """The tier and the region that each request asks for, so that a budget can foresee their price."""
        return STANDARD

    @abstractmethod
    async def ask(self, request: Request, emit: Emit) -> Reply:
        """Send the request once, emitting the reply's deltas. Raises ProviderError."""

    async def attempts(self, request: Request, emit: Emit) -> Attempts:
        """Begin a request that may be sent more than once."""
        return Attempts(self, request, emit)

    def require_ready(self) -> None:  # noqa: B027
        """Raise ProviderError if no request could succeed, as when the key is missing. Nothing is sent."""

    def require_choice(self, tool_choice: str | None) -> None:  # noqa: B027
        """Raise ConfigError if the model refuses this choice or, given None, the one in its settings."""

    def for_batches(self) -> "Provider":
        """The same model, with requests in the form that a batch takes, and at its price."""
        raise ConfigError(
            f"{self.name} has no batch API that toolring can use. batch=True needs anthropic: or openai: models."
        )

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
