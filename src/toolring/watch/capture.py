"""The copy of a request and its response that the proxy takes, and how it becomes an `Exchange`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..errors import ToolringError
from ..providers.transport.addresses import PRIVATE_NAME, keys_in
from .encodings import DECOMPRESSORS
from .exchange import LARGEST_BODY, Exchange
from .requests import form_at

TOO_LARGE = f"a body is over {LARGEST_BODY >> 20} MiB"


class Unreadable(ToolringError):
    """A body that passed, but cannot be recorded."""


class Body:
    """A body as it was on the wire. Past `LARGEST_BODY` it is let go."""

    def __init__(self, encoding: str = "") -> None:
        self.encoding = encoding
        self.size = 0
        self._is_too_large = False
        self._chunks: list[bytes] = []

    @property
    def has_passed(self) -> bool:
        """A body is copied only as it is sent."""
        return bool(self.size) or self._is_too_large

    def add(self, chunk: bytes) -> None:
        self._is_too_large |= self.size + len(chunk) > LARGEST_BODY
        if self._is_too_large:
            self._chunks, self.size = [], 0
        else:
            self._chunks.append(chunk)
            self.size += len(chunk)

    def decoded(self) -> bytes:
        """A body that broke off gives as much as arrived."""
        if self._is_too_large:
            raise Unreadable(TOO_LARGE)
        data = b"".join(self._chunks)
        for name in reversed(self.encoding.lower().replace(",", " ").split()):
            if data and name != "identity":
                data = _decompressed(data, name)
        return data


def _decompressed(data: bytes, encoding: str) -> bytes:
    if encoding not in DECOMPRESSORS:
        raise Unreadable(f"a body has the unknown encoding {encoding[:20]!r}")
    try:
        data = DECOMPRESSORS[encoding](data, LARGEST_BODY + 1)
    except Exception:  # Each library has an error class of its own.
        raise Unreadable(f"a body is not valid {encoding}") from None
    if len(data) > LARGEST_BODY:
        raise Unreadable(TOO_LARGE)
    return data


def secrets_in(headers: Iterable[tuple[str, str]], query: str) -> tuple[str, ...]:
    found = list(keys_in(f"?{query}"))
    for name, value in headers:
        if PRIVATE_NAME.search(name) and "idempotency" not in name.lower():
            found += [value, value.rpartition(" ")[2]]  # The second is without a scheme such as Bearer.
        elif name.lower() == "cookie":
            found += re.findall(r"=([^;]{16,})", value)
    return tuple(dict.fromkeys(filter(None, found)))


@dataclass
class Capture:
    """It is filled in as the bytes pass. Nothing is decompressed or parsed until it is recorded."""

    method: str
    host: str
    path: str
    secrets: tuple[str, ...] = field(repr=False)
    request: Body
    response: Body = field(default_factory=Body)
    status: int | None = None  # None: no response began.
    is_whole: bool = False
    failure: str | None = None  # Why the provider gave no response.
    at: float = 0

    @property
    def size(self) -> int:
        return self.request.size + self.response.size

    @property
    def may_be_billed(self) -> bool:
        is_refused = self.status is not None and not 200 <= self.status < 300
        return self.request.has_passed and not is_refused and form_at(self.path) is not None

    def exchange(self) -> Exchange:
        """A request that reached the provider may be billed, so it is recorded whatever became of its response."""
        response, problem = b"", None
        if self.status is None:
            problem = self.failure or "the client hung up before the response began"
            if not self.request.has_passed:
                raise Unreadable(problem)
        try:
            response = self.response.decoded()
        except Unreadable as error:
            problem = str(error)
        request = self.request.decoded()
        return Exchange(
            self.path, request, self.status, response, self.at, self.host, self.is_whole, self.secrets, problem
        )
