"""The official SDKs drive the scripted batch APIs, and our requests are compared with theirs."""

import json
import re

import pytest
from batch_jobs import jobs_for  # noqa: F401
from scripted import EXPIRED, Failure, Reply

pytestmark = pytest.mark.slow  # The SDKs take seconds to import.
ANSWERS = {"row 0": Reply("Done."), "row 1": Failure(400, "invalid_request_error"), "row 2": EXPIRED}


def recording(jobs):
    """Each request's method, path, type and body, without the parts that are made anew each time."""
    seen, respond = [], jobs.api.respond

    def record(method, path, query, headers, body):
        kind, _, boundary = headers.get("content-type", "").partition("; boundary=")
        text = body.decode().replace(boundary, "") if boundary else body and json.loads(body)
        if isinstance(text, dict):
            text.pop("input_file_id", None)
        seen.append((method, re.sub(r"\d+(?!/m|/b|/f)", "N", path), kind if body else "", text))
        return respond(method, path, query, headers, body)

    jobs.api.respond = record
    return seen


def test_anthropic(jobs_for):  # noqa: F811
    import anthropic

    jobs = jobs_for(script=lambda request: ANSWERS[request.prompt], retries=0)
    seen = recording(jobs)
    jobs.run()
    ours, (batch,) = seen.copy(), jobs.api.all.values()
    options = {"base_url": jobs.model.url, "api_key": jobs.model.key, "_strict_response_validation": True}
    with anthropic.Anthropic(**options) as client:
        batches, requests = (
            client.messages.batches,
            [{"custom_id": id, "params": p} for id, p in batch.requests.items()],
        )
        seen.clear()
        batches.list(limit=1)
        results = list(batches.results(batches.create(requests=requests).id))
        assert ours == seen
        assert sorted(line.result.type for line in results) == ["errored", "expired", "succeeded"]
        assert batches.cancel(batches.create(requests=requests).id).processing_status == "canceling"
        assert [listed.id for listed in batches.list(limit=1)] == list(reversed(jobs.api.all))
        with pytest.raises(anthropic.BadRequestError, match="unique"):
            batches.create(requests=requests * 2)
    jobs.model.faults.clear()


def test_openai(jobs_for):  # noqa: F811
    import openai

    jobs = jobs_for("openai", lambda request: ANSWERS[request.prompt], retries=0)
    seen, uploads = recording(jobs), []
    with jobs.intercepted("create", lambda go: uploads.extend(jobs.api.files.values()) or go()):
        jobs.run()
    ours, (sent,) = seen.copy(), jobs.api.all.values()
    metadata = sent.fields["metadata"]
    with openai.OpenAI(base_url=jobs.model.url, api_key=jobs.model.key, _strict_response_validation=True) as client:
        seen.clear()
        file = client.files.create(file=(f"{metadata['toolring']}.jsonl", uploads[0]), purpose="batch")
        asked = {"input_file_id": file.id, "endpoint": "/v1/responses", "completion_window": "24h"}
        batch = client.batches.retrieve(client.batches.create(**asked, metadata=metadata).id)
        lines = [client.files.content(id).text.count("\n") for id in (batch.error_file_id, batch.output_file_id)]
        client.files.delete(file.id)
        assert ours == seen
        assert (batch.status, lines) == ("expired", [2, 1])
        asked["input_file_id"] = client.files.create(file=("more.jsonl", uploads[0]), purpose="batch").id
        assert client.batches.cancel(client.batches.create(**asked).id).status == "cancelling"
        assert [listed.id for listed in client.batches.list(limit=1)] == list(reversed(jobs.api.all))
