"""Whatever a server sends, in whatever chunks, the outcome is a reply that can go back or a ProviderError."""

import asyncio
import contextlib
import json
import random
from types import SimpleNamespace

from scripted import Call, Reply

from toolring import ProviderError, messages
from toolring._util import jsontext
from toolring.providers import connect
from toolring.providers.base import Request
from toolring.providers.transport.http import Endpoint
from toolring.providers.transport.recorder import Recorder, current_recorder
from toolring.wires.streams import DONE, StreamParser

ODD = (
    *(None, True, 0, -1, 1.5, 10**400, float("nan"), float("inf"), "", "x", "{", "\ud83d", "<think>"),
    *([], [None], ["x"], [[]], [{}], {}, {"type": 1}, {"type": "text", "text": 1}, {"code": "safety"}),
    *("error", "refusal", "pause_turn", "max_tokens", "incomplete", "failed", "requires_continuation"),
)
PROMPT = messages.Prompt((messages.Text("Go."),))
TOOLS = (messages.ToolSpec("add", "Add.", {"type": "object", "properties": {}}),)


def add(a: int) -> int:
    """Add one."""
    return a + 1


def sound_streams(serve, wire):
    """The events of two replies, streamed and whole."""
    call = Call("add", {"a": 1})
    written = '<think>Hm.</think><tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call>'
    script = [Reply("Adding.", [call], thinking="Hm."), Reply("More.", [call], quirk="whole"), Reply(written)]
    undo = current_recorder.set(seen := Recorder())
    serve([*script, Reply("done")], wire).agent(tools=[add]).run("Go.")
    current_recorder.reset(undo)
    streams = []
    for exchange in seen.exchanges:
        streams.append([])
        StreamParser(streams[-1].append).feed(b"".join(exchange.response) + b"\n\n")
    return streams


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mutated(events, chance):
    events = json.loads(json.dumps(events))
    for _ in range(chance.randint(1, 3)):
        spots = list(places(events))
        (holder, key), (other, other_key) = chance.choices(spots or [([0], 0)], k=2)
        value = json.loads(json.dumps(chance.choice([other[other_key], *chance.sample(ODD, 2)])))
        match chance.randrange(6):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, list):
                holder.insert(key, value)
            case 1:
                holder[other_key if chance.random() < 0.7 else "error"] = value
            case _:
                holder[key] = value
    form = chance.choice(["data: {}\n\n", "event: x\r\ndata:{}\r\n\r\n", "{}\n"])
    data = "".join(form.format(event if event == DONE else json.dumps(event)) for event in events).encode()
    at = chance.randrange(len(data) + 1)
    return data[:at] + chance.randbytes(1) + data[at + 1 :] if chance.random() < 0.1 else data


async def check(wire, data, size, monkeypatch):
    async def respond(endpoint, path, body, headers):
        json.loads(b"".join(body))
        chunks = (data[at : at + size] for at in range(0, len(data), size))

        async def readany():
            return next(chunks, b"")

        content = SimpleNamespace(readany=readany, at_eof=lambda: True)
        return contextlib.nullcontext(SimpleNamespace(status=200, content=content))

    async def no_answer(*_):
        return None

    monkeypatch.setattr(Endpoint, "_open", respond)
    monkeypatch.setattr(Endpoint, "probe", no_answer)
    provider, history = connect(f"{wire}:m", "http://127.0.0.1:1", None, {"retries": 0}), [PROMPT]
    for _ in range(2):
        try:
            reply = await provider.ask(Request(None, TOOLS, history), lambda event: None)
        except ProviderError as error:
            return str(error).encode() and "error"
        jsontext.encode([reply.native, [call.arguments for call in reply.calls]])
        reply.text.encode()
        assert reply.usage is None or (reply.usage.input_tokens > 0 and 0 <= reply.usage.output_tokens < 2**53)
        results = tuple(messages.ToolResult(call.id, call.name, (messages.Text("2"),)) for call in reply.calls)
        history += [reply, messages.Results(results) if results else PROMPT]
    return "reply"


def test_a_mutated_stream_gives_a_reply_or_a_provider_error(serve, every_wire, monkeypatch):
    streams, chance = sound_streams(serve, every_wire), random.Random(1)

    async def outcomes():
        cases = ((mutated(chance.choice(streams), chance), chance.choice([7, 100, 10**6])) for _ in range(40))
        return {await check(every_wire, data, size, monkeypatch) for data, size in cases}

    assert asyncio.run(outcomes()) == {"reply", "error"}
