"""What a batch API offers, whichever host's it is."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple
from urllib.parse import quote

from ..._util.jsontext import Json
from ...errors import ProviderError
from ...wires.failures import reading_reply
from ..transport.http import Endpoint

# What became of one request: the body of its response, or its error. None: it was not run, through no fault of its own.
Answer = Json | ProviderError | None
Body = Sequence[bytes]  # In pieces. A batch is sent piece by piece, since joining them would double its memory.


class Intent(NamedTuple):
    """What is known of a batch before it is sent, and by which it is found if the answer to that is lost."""

    name: str  # Ours. Each request's id is this and its place in the batch.
    size: int
    after: str = ""  # The id of the account's newest batch before it.

    def request_id(self, place: int) -> str:
        return f"{self.name}-{place}"


class NotSent(Exception):
    """There is certainly no batch. `answers` is by place in the batch. If it is empty, `error` holds for all."""

    def __init__(self, error: ProviderError, answers: Mapping[int, ProviderError] = {}) -> None:
        super().__init__()
        self.error, self.answers = error, answers


class TooLarge(NotSent):
    """A smaller batch, or the same one once others have ended, may be taken."""


class BatchApi(ABC):
    most_requests: ClassVar[int]
    most_bytes: ClassVar[int]  # Of all the requests, as they stand in the batch.
    path: ClassVar[str]  # Of the collection of batches.
    cursor: ClassVar[str]  # The parameter that asks for the list's next page.

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    async def intent(self, name: str, size: int) -> Intent:
        return Intent(name, size)

    @abstractmethod
    async def create(self, intent: Intent, bodies: Sequence[Body], headers: Mapping[str, str]) -> str:
        """Send the batch once, and return its id. After a ProviderError, unlike NotSent, it may exist."""

    @abstractmethod
    async def candidates(self, intent: Intent) -> list[str]:
        """The ids of the batches that may be this one."""

    def is_certain(self, batch: Json, intent: Intent) -> bool:
        """Whether a candidate is the batch, as far as that shows before its answers do."""
        return False

    @abstractmethod
    def has_ended(self, batch: Json) -> bool: ...

    @abstractmethod
    async def answers(self, batch: Json) -> dict[str, Answer]:
        """Of a batch that has ended, by request id. Raises NotSent if it was refused as a whole."""

    async def tidy(self, batch: Json) -> None:  # noqa: B027
        """Delete what the host needed only to run a batch that has ended."""

    async def look(self, id: str) -> Json:
        return await self._object("GET", f"{self.path}/{quote(id, safe='')}")

    async def cancel(self, id: str) -> None:
        await self.endpoint.fetch("POST", f"{self.path}/{quote(id, safe='')}/cancel")

    async def _object(self, method: str, path: str, body: Sequence[bytes] = (), **more: Mapping[str, str]) -> Json:
        data = await self.endpoint.fetch(method, path, body, **more)
        with reading_reply():
            if not isinstance((found := json.loads(data))["id"], str):
                raise TypeError("its id is not text")
        return dict(found)

    async def _created(self, body: Sequence[bytes], headers: Mapping[str, str] = {}) -> str:
        try:
            return str((await self._object("POST", self.path, body, headers=headers))["id"])
        except ProviderError as error:
            if error.kind == "unreachable" or (error.status and error.status < 500 and error.status != 408):
                raise not_sent(error) from None
            raise

    async def _listed(self, limit: int = 100) -> AsyncGenerator[Json, None]:
        """The account's batches, the newest first."""
        query = {"limit": str(limit)}
        while True:
            data = await self.endpoint.fetch("GET", self.path, query=query)
            with reading_reply():
                page = json.loads(data)
                batches = [batch for batch in page["data"] if isinstance(batch["id"], str)]
            for batch in batches:
                yield batch
            if not batches or page.get("has_more") is False or batches[-1]["id"] == query.get(self.cursor):
                return
            query[self.cursor] = batches[-1]["id"]


def not_sent(error: ProviderError) -> NotSent:
    return (TooLarge if error.status == 413 else NotSent)(error)


def not_run(how: str) -> ProviderError:
    """Like a request that timed out, it is sent again while it has retries left."""
    return ProviderError(f"the request {how} in its batch", kind="transient")


def lines_of(data: bytes) -> Iterator[tuple[str, Any]]:
    """Each line's request id and JSON. A line that cannot be read leaves its request without an answer."""
    *whole, last = data.split(b"\n")
    if last.strip():
        with reading_reply():  # The download broke off.
            json.loads(last)
    for line in (*whole, last):
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(found, dict) and isinstance(found.get("custom_id"), str):
            yield found["custom_id"], found
