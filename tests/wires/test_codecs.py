"""A codec works with no provider and no transport, as a batch needs."""

import json
import urllib.request

import pytest
from scripted import Call, Reply

from toolring import ProviderError
from toolring.messages import Prompt, Results, Text, ToolResult, ToolSpec
from toolring.wires.anthropic.encode import AnthropicCodec
from toolring.wires.gemini.encode import GeminiCodec
from toolring.wires.ollama.encode import OllamaCodec
from toolring.wires.openai_chat.encode import ChatCodec
from toolring.wires.openai_responses.encode import ResponsesCodec
from toolring.wires.request import Request

CODECS = {
    "anthropic": AnthropicCodec,
    "openai": ResponsesCodec,
    "openai-chat": ChatCodec,
    "gemini": GeminiCodec,
    "ollama": OllamaCodec,
}
ADD = ToolSpec("add", "Add one.", {"type": "object", "properties": {"a": {"type": "integer"}}})


def whole_reply(codec, response, request):
    (reader := codec.reader(lambda event: None)).read_batched(response)
    return codec.reply(reader, request)


def test_a_turn_by_another_transport(serve, every_wire):
    model = serve([Reply(calls=[Call("add", {"a": 1})]), Reply("Two.")], every_wire)
    provider = model.agent()._config.providers[0]
    codec = CODECS[every_wire](provider.model, {"stream": False})
    messages = [Prompt((Text("Add."),))]
    request = Request("Be brief.", (ADD,), messages)

    def ask():
        path, body, _ = codec.encode(request)
        sent = urllib.request.Request(f"{provider.endpoint.address}/{path}", b"".join(body), provider.endpoint.headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sent) as response:
            return whole_reply(codec, json.load(response), request)

    [call] = (reply := ask()).calls
    messages += [reply, Results((ToolResult(call.id, call.name, (Text("2"),)),))]
    assert (call.arguments, ask().text) == ({"a": 1}, "Two.")


def test_a_whole_response_that_holds_no_reply_is_an_error(every_wire):
    codec, request = CODECS[every_wire]("m", {}), Request(None, (), [])
    with pytest.raises(ProviderError, match="broke off"):
        whole_reply(codec, {}, request)
    with pytest.raises(ProviderError, match="No such model"):
        whole_reply(codec, {"error": {"message": "No such model"}}, request)


def test_a_message_is_encoded_once(every_wire):
    class Counted(tuple):
        reads = 0

        def __iter__(self):
            Counted.reads += 1
            return super().__iter__()

    codec, messages = CODECS[every_wire]("m", {}), [Prompt(Counted((Text("One."), Text("Two."))))]
    request = Request(None, (), messages)
    codec.encode(request)
    reads = Counted.reads
    messages.append(Prompt((Text("Three."),)))
    assert b"Three." in b"".join(codec.encode(request).body) and Counted.reads == reads > 0
