"""Records the HTTP requests and responses of providers, so that the browser page can show them."""

from contextvars import ContextVar
from dataclasses import dataclass, field

SHOWN_HEADERS = ("content-type", "user-agent", "anthropic-version", "anthropic-beta")


@dataclass
class Exchange:
    url: str
    headers: dict[str, str]
    request: bytes
    status: int | None = None
    response: list[bytes] = field(default_factory=list)


class NotSent(Exception):
    """Raised in a dry run once the request is recorded, in place of sending it."""


@dataclass
class Recorder:
    """Collects every exchange that is made while it is the `current_recorder`."""

    dry: bool = False  # If True, a request is recorded but not sent.
    exchanges: list[Exchange] = field(default_factory=list)

    def open(self, url: str, headers: dict[str, str], body: list[bytes]) -> Exchange:
        shown = {name: value if name in SHOWN_HEADERS else "[hidden]" for name, value in headers.items()}
        self.exchanges.append(Exchange(url, shown, b"".join(body)))
        if self.dry:
            raise NotSent
        return self.exchanges[-1]


current_recorder: ContextVar[Recorder | None] = ContextVar("current_recorder", default=None)
