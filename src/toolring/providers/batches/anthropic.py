"""Anthropic's Message Batches."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from yarl import URL

from ..._util.jsontext import Json
from ...errors import ProviderError
from ...wires.failures import failure, reading_reply
from .base import Answer, BatchApi, Body, Intent, NotSent, lines_of, not_run

NAMED_REQUEST = re.compile(r"\brequests[.\[](\d{1,6})\b")


class MessageBatches(BatchApi):
    most_requests, most_bytes = 100_000, 256_000_000 - len(b'{"requests":[]}')
    path, cursor = "v1/messages/batches", "after_id"

    async def intent(self, name: str, size: int) -> Intent:
        """A batch has no metadata, so it is known by its size and its place in the list."""
        with contextlib.suppress(ProviderError):  # Without the place, a search has more candidates.
            async with contextlib.aclosing(self._listed(limit=1)) as batches:
                async for newest in batches:
                    return Intent(name, size, newest["id"])
        return Intent(name, size)

    async def create(self, intent: Intent, bodies: Sequence[Body], headers: Mapping[str, str]) -> str:
        pieces = [b'{"requests":[']
        for place, body in enumerate(bodies):
            pieces += [b'{"custom_id":"%s","params":' % intent.request_id(place).encode(), *body, b"},"]
        pieces[-1] = b"}]}"
        try:
            return await self._created(pieces, headers)
        except NotSent as refused:
            named = refused.error.status == 400 and NAMED_REQUEST.search(str(refused.error))
            if named and int(named[1]) < intent.size:
                refused.answers = {int(named[1]): refused.error}
            raise

    async def candidates(self, intent: Intent) -> list[str]:
        found = []
        async with contextlib.aclosing(self._listed()) as batches:
            async for batch in batches:
                if batch["id"] == intent.after:
                    break
                with reading_reply():
                    if sum(n for n in batch["request_counts"].values() if type(n) is int) == intent.size:
                        found.append(batch["id"])
        return found

    def has_ended(self, batch: Json) -> bool:
        return batch.get("processing_status") == "ended"

    async def answers(self, batch: Json) -> dict[str, Answer]:
        if batch.get("archived_at"):
            return {}
        return {id: _answer(line.get("result")) for id, line in lines_of(await self._results(batch))}

    async def _results(self, batch: Json) -> bytes:
        """A gateway passes on the address that Anthropic gave, but only the gateway itself takes the key."""
        usual = f"{self.path}/{quote(batch['id'], safe='')}/results"
        with reading_reply():
            url = URL(batch.get("results_url") or usual)
        given = url if url.absolute else self.endpoint.url_of(url.path.lstrip("/")).update_query(url.query)
        first, second = (given, usual) if self.endpoint.is_own(given) else (usual, given)
        try:
            return await self.endpoint.download(first)
        except ProviderError as error:
            if error.status != 404:
                raise
        return await self.endpoint.download(second)


def _answer(result: object) -> Answer:
    match result:
        case {"type": "succeeded", "message": dict(message)}:
            return message
        case {"type": "errored", "error": error}:
            return failure(error)
        case {"type": "expired"}:
            return not_run("expired")
        case {"type": "canceled"}:
            return not_run("was cancelled")
    return not_run("got no result")
