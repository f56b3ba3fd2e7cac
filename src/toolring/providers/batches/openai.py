"""OpenAI's Batch API, for requests to the Responses API."""

import contextlib
import secrets
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from ..._util import jsontext
from ..._util.jsontext import Json
from ...errors import ProviderError
from ...wires.failures import failure, reading_reply
from .base import Answer, BatchApi, Body, Intent, NotSent, TooLarge, lines_of, not_run, not_sent

ENDPOINT = "/v1/responses"
NAME_KEY = "toolring"  # In a batch's metadata.
ENDED = ("completed", "failed", "expired", "cancelled")
NOT_RUN = {"batch_expired": "expired", "batch_cancelled": "was cancelled"}
# The first is for the tokens that an account may have in its batches at once, which depend on its tier.
OVER_A_LIMIT = ("token_limit_exceeded", "request_limit_exceeded", "too_many_tasks", "maximum_input_file_size_exceeded")


class OpenAIBatches(BatchApi):
    most_requests, most_bytes = 50_000, 200_000_000
    path, cursor = "batches", "after"

    async def create(self, intent: Intent, bodies: Sequence[Body], headers: Mapping[str, str]) -> str:
        lines: list[bytes] = []
        for place, body in enumerate(bodies):
            head = f'{{"custom_id":"{intent.request_id(place)}","method":"POST","url":"{ENDPOINT}","body":'
            lines += [head.encode(), *body, b"}\n"]
        try:
            file_id = await self._upload(f"{intent.name}.jsonl", lines)
        except ProviderError as error:
            raise not_sent(error) from None
        batch = {"input_file_id": file_id, "endpoint": ENDPOINT, "completion_window": "24h"}
        try:
            return await self._created([jsontext.encode(batch | {"metadata": {NAME_KEY: intent.name}})])
        except NotSent:
            await self.tidy(batch)
            raise

    async def _upload(self, name: str, content: Body) -> str:
        boundary = secrets.token_hex(16)
        part = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = f'{part}"purpose"\r\n\r\nbatch\r\n{part}"file"; filename="{name}"\r\n'
        head += "Content-Type: application/octet-stream\r\n\r\n"
        body = [head.encode(), *content, f"\r\n--{boundary}--\r\n".encode()]
        headers = {"content-type": f"multipart/form-data; boundary={boundary}"}
        return str((await self._object("POST", "files", body, headers=headers))["id"])

    async def candidates(self, intent: Intent) -> list[str]:
        async for batch in self._listed():
            if self.is_certain(batch, intent):
                return [batch["id"]]
        return []

    def is_certain(self, batch: Json, intent: Intent) -> bool:
        return isinstance(metadata := batch.get("metadata"), dict) and metadata.get(NAME_KEY) == intent.name

    def has_ended(self, batch: Json) -> bool:
        return batch.get("status") in ENDED

    async def answers(self, batch: Json) -> dict[str, Answer]:
        answers: dict[str, Answer] = {}
        for file_id in filter(None, (batch.get("error_file_id"), batch.get("output_file_id"))):
            data = await self.endpoint.download(f"{_file(file_id)}/content")
            answers |= {id: _answer(line) for id, line in lines_of(data)}
        if batch["status"] == "failed" and not answers:
            with reading_reply():
                refusal = _refusal((batch.get("errors") or {}).get("data") or [])
            raise refusal
        return answers

    async def tidy(self, batch: Json) -> None:
        """OpenAI would keep the prompts for 30 days. The answers stay, since a crash may yet call for them."""
        with contextlib.suppress(ProviderError):
            await self.endpoint.fetch("DELETE", _file(batch.get("input_file_id")))


def _file(id: object) -> str:
    return f"files/{quote(str(id), safe='')}"


def _answer(line: Json) -> Answer:
    match line:
        case {"response": {"status_code": int(status), "body": dict(body)}} if 200 <= status < 300:
            return body
        case {"error": {"code": str(code)}} if code in NOT_RUN:
            return not_run(NOT_RUN[code])
        case {"response": {"status_code": int(status)} as response} if status >= 300:
            return failure(response.get("body") or line.get("error") or "the request failed", status)
        case {"error": error} if error:
            return failure({"error": error})
    return not_run("got no result")


def _refusal(errors: Sequence[Json]) -> NotSent:
    """The batch failed its validation, so none of it ran. An error may name a line, counted from 1."""
    if over := next((error for error in errors if error.get("code") in OVER_A_LIMIT), None):
        return TooLarge(ProviderError(str(over.get("message") or over["code"]), kind="transient", status=429))
    if not errors:
        return NotSent(ProviderError("the batch failed, and no reason was given", kind="transient"))
    by_place = {error["line"] - 1: _invalid(error) for error in errors if type(error.get("line")) is int}
    return NotSent(_invalid(errors[0]), by_place)


def _invalid(error: Json) -> ProviderError:
    return failure({"error": error}, 404 if error.get("code") == "model_not_found" else 400)
