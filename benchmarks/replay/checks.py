"""Play one recording into its adapter, and name what goes wrong with the reply or with the request after it."""

import json
from collections.abc import Iterator

from aiohttp import web

from toolring.errors import ProviderError
from toolring.messages import Prompt, Reply, Results, Text, ToolResult
from toolring.providers import connect
from toolring.providers.base import Request

from .readings import Failed, Readers, Reading
from .recordings import Recording, messages_in

PIECE_BYTES = 3001  # A response is sent in pieces of this size, so that they end inside lines and characters.
PROMPT = Prompt((Text("Begin."),))
# A host checks these members byte for byte when a reply comes back.
VERBATIM = ("signature", "encrypted_content", "data", "call_id")
# Each host sends these members of a message, but answers with a 400 if they come back.
NOT_TAKEN_BACK = {"api.groq.com": ("channel",)}


class Player:
    """A server's handler that answers every POST with one recording."""

    recording: Recording
    last_request: dict

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method == "GET":  # This is an adapter's probe for a local server.
            return web.Response(status=404)
        self.last_request = json.loads(await request.content.read())
        response = web.StreamResponse(status=self.recording.status)
        response.content_type = "text/event-stream" if self.recording.is_stream else "application/json"
        await response.prepare(request)
        data = self.recording.response.encode()
        for at in range(0, len(data), PIECE_BYTES):
            await response.write(data[at : at + PIECE_BYTES])
        return response


async def problems_of(recording: Recording, player: Player, url: str, readers: Readers) -> list[str]:
    player.recording = recording
    expected: Reading | Failed
    try:
        expected = await readers.read(recording)
    except Failed as failed:
        expected = failed
    provider = connect(f"{recording.wire}:{recording.request.get('model', 'any')}", url, "none", {"retries": 0})
    try:
        reply = await provider.ask(Request(None, (), [PROMPT]), lambda event: None)
    except ProviderError as error:
        return list(_of_error(error, expected, recording))
    if isinstance(expected, Failed):  # A filter's refusal may come as an error.
        return [] if reply.finish == "refused" else [f"This error passed for a reply: {expected}"]
    results = tuple(ToolResult(call.id, call.name, (Text("Done."),)) for call in reply.calls)
    await provider.ask(Request(None, (), [PROMPT, reply, Results(results) if results else PROMPT]), lambda event: None)
    return [*_of_reply(reply, expected), *_of_next_request(player.last_request, recording, reply)]


def _of_error(error: ProviderError, expected: Reading | Failed, recording: Recording) -> Iterator[str]:
    if isinstance(expected, Reading):
        yield f"A good reply raised: {error}"
        return
    opening = " ".join(str(expected).split())[:60].rstrip(".")
    if opening not in " ".join(str(error).split()):
        yield f"The error does not quote {opening!r}: {error}"
    status = recording.status
    # Groq reports a model's bad call as a 400, and the model may do better the next time.
    may_pass = status >= 500 or status in (408, 409, 429) or '"tool_use_failed"' in recording.response
    if status != 200 and may_pass != (error.kind == "transient"):
        yield f"HTTP {status} counts as {error.kind}: {error}"


def _of_reply(reply: Reply, expected: Reading) -> Iterator[str]:
    used = reply.usage
    tokens = used and (used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
    ours = Reading(reply.text, [(call.name, call.arguments) for call in reply.calls], reply.finish, tokens)
    for name, value in vars(ours).items():
        if value != (wanted := getattr(expected, name)):
            yield f"Wrong {name}: {value!r:.120} in place of {wanted!r:.120}"


def _of_next_request(request: dict, recording: Recording, reply: Reply) -> Iterator[str]:
    sent = messages_in(request)
    kept = _verbatim([message for message in sent if _is_from_model(message)])
    needed = _verbatim([message for message in recording.accepted_next if _is_from_model(message)])
    for value in (needed & _verbatim(recording.values)) - kept:
        yield f"The next request loses {value[:60]}, which the recorded one keeps"
    for name in NOT_TAKEN_BACK.get(recording.host, ()):
        if any(name in message for message in sent):
            yield f"The next request holds {name}, which {recording.host} refuses"
    callers = [part["caller"].get("type", "") for part in _objects(sent) if isinstance(part.get("caller"), dict)]
    if reply.calls and any(kind.startswith("code_execution") for kind in callers) and not request.get("container"):
        yield "The next request does not name the container whose code waits for a result"


def _is_from_model(message: dict) -> bool:
    if "role" in message:
        return message["role"] == "assistant"
    return not message.get("type", "").endswith(("_output", "function_result", "user_input"))


def _objects(value: object) -> Iterator[dict]:
    """Every object in a JSON value, except inside a call's arguments."""
    if isinstance(value, dict):
        yield value
        value = [member for name, member in value.items() if name not in ("input", "arguments")]
    if isinstance(value, list):
        for item in value:
            yield from _objects(item)


def _verbatim(value: object) -> set[str]:
    found = set()
    for part in _objects(value):
        names = (*VERBATIM, "id") if part.get("type") in ("function", "tool_use") else VERBATIM
        members = [member for name, member in part.items() if name in names or name.endswith("_signature")]
        found |= {member for member in members if member and isinstance(member, str)}
    return found
