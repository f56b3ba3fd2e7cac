"""What the proxy hands to the recorder."""

import json
from dataclasses import dataclass, field

from .._util.keys import mask

LARGEST_BODY = 32 * 1024 * 1024  # Before and after decompression. A larger body passes, but is not recorded.


@dataclass(frozen=True)
class Exchange:
    """One request and its response. Both bodies are decompressed, and neither is over `LARGEST_BODY`."""

    path: str  # As the provider got it, without the query.
    request: bytes = field(repr=False)
    status: int | None  # None: the request was sent, but no response began.
    response: bytes = field(repr=False)
    at: float  # When the response ended, in seconds since the epoch.
    host: str  # The provider's host name, without the port.
    is_whole: bool  # False if either side hung up before the response ended.
    secrets: tuple[str, ...] = field(repr=False)  # The keys in the headers and the query, for masking only.
    problem: str | None = None  # Why the response is missing, or cannot be read.

    def masked(self, body: bytes) -> str:
        """One of its bodies as text, without its keys, even as JSON escapes them."""
        escaped = [json.dumps(secret)[1:-1] for secret in self.secrets]
        return mask(body.decode("utf-8-sig", "replace"), {*self.secrets, *escaped})
