"""A way to see what goes over the wire, for the browser harness."""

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
    """A dry run has its request."""


@dataclass
class Tap:
    dry: bool = False  # Nothing is sent.
    exchanges: list[Exchange] = field(default_factory=list)

    def open(self, url: str, headers: dict[str, str], body: list[bytes]) -> Exchange:
        shown = {name: value if name in SHOWN_HEADERS else "[hidden]" for name, value in headers.items()}
        self.exchanges.append(Exchange(url, shown, b"".join(body)))
        if self.dry:
            raise NotSent
        return self.exchanges[-1]


tap: ContextVar[Tap | None] = ContextVar("tap", default=None)
