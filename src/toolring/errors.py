"""What toolring raises.

ToolringError
├── ConfigError      a setting, a tool or an input that cannot work; also a ValueError
│   └── DuplicatePrompt  the session already has a prompt with this id
├── LoginRequired    an MCP server wants a login; the session can go on after it
├── ProviderError    the model could not be reached, or still fails after retries
├── SessionError     a store cannot be read or written
│   └── SessionBusy  another run is writing to this session
└── ToolError        raised by a tool or a hook; its message goes to the model
"""

from typing import Literal

Failure = Literal["transient", "unreachable", "overflow", "stale_thinking", "images", "final"]


class ToolringError(Exception):
    """The base of every error that toolring raises on purpose."""


class ConfigError(ToolringError, ValueError):
    """A setting, a tool or an input that cannot work."""


class DuplicatePrompt(ConfigError):
    """The session already has a prompt with this id, so nothing was stored or run."""


class LoginRequired(ToolringError):
    """An MCP server wants a login.

    The message says how to log in, and the session can go on after that.
    """

    def __init__(self, message: str, *, server: str = "") -> None:
        super().__init__(message)
        self.server = server  # Its name.


class ProviderError(ToolringError):
    """The model could not be reached, or still fails after retries."""

    def __init__(
        self,
        message: str,
        *,
        kind: Failure = "final",
        status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status
        self.retry_after = retry_after


class SessionError(ToolringError):
    """A store cannot be read or written."""


class SessionBusy(SessionError):
    """Another run is writing to this session."""


class ToolError(ToolringError):
    """Raise this in a tool or a hook: the message becomes the error result, word for word."""


class Deferred(Exception):
    """Raise this in a tool whose result comes from outside. The call waits until `Session.answer` gives that."""

    def __init__(self, note: str = "") -> None:
        super().__init__(note)
        self.note = str(note)


class OutcomeUnknown(ToolError):
    """The call left this process and no answer came back, so it may have taken effect."""
