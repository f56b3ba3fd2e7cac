"""How a request can fail. After all but `NoAnswer`, nothing has run. They do not leave this package."""

from typing import TYPE_CHECKING

from ..errors import OutcomeUnknown, ToolError

if TYPE_CHECKING:
    from mcp.client.oauth import Challenge


class ServerDown(ToolError):
    """The server, or the one that gives out its tokens, cannot be reached or started."""


class TryAgain(ServerDown):
    """A new connection may do better, as when the server has forgotten our session."""


class NoAnswer(OutcomeUnknown):
    """The connection broke, or the server answered with an HTTP error of its own."""


class Refused(ToolError):
    """The server wants a login, or another one."""

    def __init__(self, why: str, challenge: "Challenge | None" = None) -> None:
        super().__init__(why)
        self.challenge = challenge  # What the server said of where to log in, and with which scopes.
