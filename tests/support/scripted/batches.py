"""The batch APIs of Anthropic and OpenAI, for one scripted model. A batch's requests go through the model's script.

A batch ends when it is next looked at, unless `is_held`. Its results come in reverse order. Beside its usual answers,
a script may give `EXPIRED` or `MISSING`.
"""

import json
import re
import threading
from dataclasses import dataclass, field
from email import policy
from email.parser import BytesParser
from urllib.parse import parse_qsl

from .rules import Rejected, parse, require
from .script import EXPIRED, MISSING, NOT_FOUND, Failure, Raw

CANCELLED = Raw("cancelled")


class Refused(Exception):
    """A refusal that is no fault of the client's, such as a limit that it could not know."""


@dataclass
class Batch:
    id: str
    requests: dict  # Each body by its custom id.
    headers: dict
    fields: dict = field(default_factory=dict)
    responses: dict = field(default_factory=dict)
    errors: list = field(default_factory=list)  # Of its validation.
    is_cancelled: bool = False
    has_ended: bool = False


def as_json(value, status=200):
    return Raw(json.dumps(value), status, "application/json")


def as_lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values).encode()


class Batches:
    """`intercept(route, respond)` may stand in for the server, where a route is such as "create" or "results"."""

    def __init__(self, model):
        self.model, self.all = model, {}
        self.is_held = False
        self.intercept = lambda route, respond: respond()
        self.longest_page = 100
        self._lock = threading.RLock()

    @property
    def sizes(self):
        return [len(batch.requests) for batch in self.all.values()]

    def respond(self, method, path, query, headers, body):
        """None: the path is no part of this API."""
        for route, pattern in self.ROUTES.items():
            if found := re.fullmatch(pattern, f"{method} {path}"):
                asked = {"query": dict(parse_qsl(query)), "headers": headers, "body": body}
                return self.intercept(route, lambda: self._answer(route, found.groups(), asked))  # noqa: B023
        return None

    def _answer(self, route, ids, asked):
        try:
            require(self.model.form.key(asked["headers"]) or not self.model.key, "the request has no key")
            with self._lock:
                return getattr(self, f"_{route}")(*ids, **asked)
        except Refused as refusal:
            return self.failure(Failure(*refusal.args))
        except Rejected as error:
            self.model.faults.append(str(error))
            return self.failure(Failure(400, "invalid_request_error", str(error)))

    def failure(self, failure):
        return as_json(self.model.form.error_body(failure), failure.status)

    def add(self, requests, headers=None, **fields):
        batch = Batch(f"{self.PREFIX}_{len(self.all) + 1:06d}", requests, headers or {}, fields)
        self.all[batch.id] = batch
        return batch

    def work(self, batch, count=None):
        """Answer the batch's first requests, or all of them."""
        headers = batch.headers | {"content-type": "application/json"}
        with self._lock:
            for id, body in list(batch.requests.items())[:count]:
                if id not in batch.responses:
                    raw = json.dumps(body).encode()
                    batch.responses[id] = self.model.answer(self.model.form.ROUTE, headers, raw, in_batch=True)

    def _batch(self, id):
        if id not in self.all:
            raise Refused(404, "not_found_error", f"No batch {id}")
        return self.all[id]

    def _retrieve(self, id, **_):
        batch = self._batch(id)
        if not batch.has_ended and (batch.is_cancelled or not self.is_held):
            if batch.is_cancelled:
                batch.responses = dict.fromkeys(batch.requests, CANCELLED) | batch.responses
            elif not batch.errors:
                self.work(batch)
            batch.has_ended = True
        return as_json(self.described(batch))

    def _cancel(self, id, **_):
        if (batch := self._batch(id)).has_ended:
            raise Refused(400, "invalid_request_error", "The batch has already ended")
        batch.is_cancelled = True
        return as_json(self.described(batch))

    def _list(self, query, **_):
        require(query.keys() <= {"limit", self.CURSOR}, f"unknown parameters: {query}")
        require(1 <= (limit := int(query.get("limit", 20))) <= self.MOST_LISTED, "limit is out of range")
        ids = list(reversed(self.all))
        ids = ids[ids.index(query[self.CURSOR]) + 1 :] if self.CURSOR in query else ids
        page = ids[: min(limit, self.longest_page)]
        ends = {"first_id": page[0], "last_id": page[-1]} if page else {"first_id": None, "last_id": None}
        return as_json({"data": [self.described(self.all[id]) for id in page], "has_more": page != ids, **ends})

    def _answered(self, batch):
        return [(id, raw) for id, raw in reversed(batch.responses.items()) if raw is not MISSING]


class MessageBatches(Batches):
    PREFIX, CURSOR, MOST_LISTED = "msgbatch", "after_id", 1000
    ROUTES = {  # noqa: RUF012
        "create": "POST /v1/messages/batches",
        "list": "GET /v1/messages/batches",
        "retrieve": r"GET /v1/messages/batches/(\w+)",
        "results": r"GET /v1/messages/batches/(\w+)/results",
        "cancel": r"POST /v1/messages/batches/(\w+)/cancel",
    }
    most_requests, most_bytes = 100_000, 256_000_000
    results_root = None  # Where `results_url` leads, if not to this model.

    def _create(self, headers, body, **_):
        require(headers.get("content-type") == "application/json", "the content type is not JSON")
        if len(body) > self.most_bytes:
            raise Refused(413, "request_too_large", "Request exceeds the maximum allowed number of bytes")
        require((asked := parse(body)).keys() == {"requests"}, "a batch has only requests")
        require(1 <= len(requests := asked["requests"]) <= self.most_requests, "requests: too many, or none")
        for request in requests:
            require(request.keys() == {"custom_id", "params"}, "a request has a custom_id and params")
            require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", request["custom_id"]), "custom_id: bad pattern")
            params = request["params"]
            require(not params.get("stream") and "speed" not in params, "stream and speed are not supported")
            require(params.get("max_tokens"), "max_tokens must be at least 1")
        by_id = {request["custom_id"]: request["params"] for request in requests}
        require(len(by_id) == len(requests), "custom_id must be unique")
        return as_json(self.described(self.add(by_id, headers)))

    def described(self, batch):
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        for id in batch.requests:
            counts[self._kind(batch.responses[id]) if batch.has_ended else "processing"] += 1
        url = f"{self.results_root or self.model.url}/v1/messages/batches/{batch.id}/results"
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": "ended" if batch.has_ended else "canceling" if batch.is_cancelled else "in_progress",
            "request_counts": counts,
            "created_at": "2026-01-01T00:00:00Z",
            "expires_at": "2026-01-02T00:00:00Z",
            "results_url": url if batch.has_ended else None,
        }

    def _kind(self, raw):
        if raw is CANCELLED:
            return "canceled"
        return "expired" if raw is EXPIRED or raw is MISSING else "succeeded" if raw.status == 200 else "errored"

    def _results(self, id, **_):
        require((batch := self._batch(id)).has_ended, "the batch has not ended")

        def result(raw):
            member = {"succeeded": "message", "errored": "error"}.get(kind := self._kind(raw))
            return {"type": kind, member: json.loads(raw.body)} if member else {"type": kind}

        lines = ({"custom_id": id, "result": result(raw)} for id, raw in self._answered(batch))
        return Raw(as_lines(lines), content_type="application/binary")


class OpenAIBatches(Batches):
    PREFIX, CURSOR, MOST_LISTED = "batch", "after", 100
    ROUTES = {  # noqa: RUF012
        "upload": "POST /v1/files",
        "results": r"GET /v1/files/([\w-]+)/content",
        "delete": r"DELETE /v1/files/([\w-]+)",
        "create": "POST /v1/batches",
        "list": "GET /v1/batches",
        "retrieve": r"GET /v1/batches/(\w+)",
        "cancel": r"POST /v1/batches/(\w+)/cancel",
    }
    most_requests, most_bytes = 50_000, 200_000_000
    most_queued = None  # Requests in all batches at once. It stands for an account's limit on queued tokens.

    def __init__(self, model):
        super().__init__(model)
        self.files, self._uploads = {}, 0

    def _upload(self, headers, body, **_):
        form = BytesParser(policy=policy.HTTP).parsebytes(
            f"content-type: {headers['content-type']}\r\n\r\n".encode() + body
        )
        require(form.get_content_type() == "multipart/form-data" and not form.defects, "the body is not a form")
        parts = {part.get_param("name", header="content-disposition"): part for part in form.iter_parts()}
        require(parts.keys() == {"purpose", "file"}, "an upload has a purpose and a file")
        require(parts["purpose"].get_payload() == "batch", "the purpose must be batch")
        require((name := parts["file"].get_filename() or "").endswith(".jsonl"), "the file must be .jsonl")
        if len(content := parts["file"].get_payload(decode=True)) > self.most_bytes:
            raise Refused(413, "invalid_request_error", "The file is too large")
        self._uploads += 1
        self.files[id := f"file-{self._uploads}"] = content
        about = {"object": "file", "purpose": "batch", "status": "processed", "created_at": 0}
        return as_json({"id": id, "bytes": len(content), "filename": name, **about})

    def _delete(self, id, **_):
        return as_json({"id": id, "object": "file", "deleted": True}) if self.files.pop(id, None) else NOT_FOUND

    def _create(self, headers, body, **_):
        asked = parse(body)
        require(asked.keys() - {"metadata"} == {"input_file_id", "endpoint", "completion_window"}, "wrong fields")
        require((asked["endpoint"], asked["completion_window"]) == ("/v1/responses", "24h"), "wrong endpoint or window")
        metadata = asked.get("metadata") or {}
        require(all(len(key) <= 64 and len(value) <= 512 for key, value in metadata.items()), "metadata is too long")
        require(asked["input_file_id"] in self.files, "no such file")
        lines = list(map(parse, self.files[asked["input_file_id"]].removesuffix(b"\n").split(b"\n")))
        for line in lines:
            require(line.keys() == {"custom_id", "method", "url", "body"}, "a line has the wrong fields")
            require((line["method"], line["url"]) == ("POST", asked["endpoint"]), "a line has another endpoint")
            require(not line["body"].keys() & {"stream", "background"}, "stream and background are not supported")
        require(len({line["body"]["model"] for line in lines}) == 1, "a batch has one model")
        by_id = {line["custom_id"]: line["body"] for line in lines}
        require(len(by_id) == len(lines) <= self.most_requests, "too many lines, or a repeated custom_id")
        queued = sum(len(other.requests) for other in self.all.values() if not (other.has_ended or other.errors))
        batch = self.add(by_id, headers, **asked)
        if self.most_queued is not None and queued + len(lines) > self.most_queued:
            batch.errors = [{"code": "token_limit_exceeded", "message": "Enqueued token limit reached", "line": None}]
        return as_json(self.described(batch) | {"status": "validating"})

    def described(self, batch):
        answered = self._answered(batch) if batch.has_ended else []
        good = sum(map(_is_good, (raw for _, raw in answered)))
        status = "cancelling" if batch.is_cancelled else "in_progress"
        if batch.has_ended:
            ending = "expired" if any(raw is EXPIRED for _, raw in answered) else "completed"
            status = "failed" if batch.errors else "cancelled" if batch.is_cancelled else ending
        return {
            "id": batch.id,
            "object": "batch",
            "created_at": 0,
            "status": status,
            "errors": {"object": "list", "data": batch.errors} if status == "failed" else None,
            "output_file_id": f"file-output-{batch.id}" if good else None,
            "error_file_id": f"file-error-{batch.id}" if len(answered) > good else None,
            "request_counts": {"total": len(batch.requests), "completed": good, "failed": len(answered) - good},
            **batch.fields,
        }

    def _results(self, id, **_):
        _, kind, batch_id = id.split("-")

        def outcome(raw):
            if raw is EXPIRED or raw is CANCELLED:
                return {"response": None, "error": {"code": f"batch_{raw.body}", "message": "It was not run."}}
            return {"response": {"status_code": raw.status, "body": json.loads(raw.body)}, "error": None}

        answered = [pair for pair in self._answered(self._batch(batch_id)) if _is_good(pair[1]) == (kind == "output")]
        return Raw(as_lines({"custom_id": id, **outcome(raw)} for id, raw in answered), 200, "application/binary")


def _is_good(raw):
    return raw.status == 200 and raw is not EXPIRED and raw is not CANCELLED


BATCH_APIS = {"anthropic": MessageBatches, "openai": OpenAIBatches}
