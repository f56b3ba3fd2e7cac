"""Ollama's own chat API. It has no refusals, no signatures, and no arguments as text."""

import json

from . import chat_wire
from .rules import require
from .script import pieces

MODEL, BASE, ROUTE = "some-model", "", "/api/chat"
KEY_VARIABLE, URL_VARIABLE = "OLLAMA_API_KEY", "OLLAMA_HOST"
CALL_PREFIX = "call"
key, declared, system, messages = chat_wire.key, chat_wire.declared, chat_wire.system, chat_wire.messages
results, prompt_blocks = chat_wire.results, chat_wire.prompt_blocks


def choice(body):
    return "auto"  # The API has no tool choice, and ignores members that it does not know.


def check(request, issued):
    require(request.body.get("truncate") is False, "a long prompt would be cut without a word")
    waiting = []
    for message in request.messages:
        require(isinstance(message["content"], str), "content must be text")
        if message["role"] == "tool":
            require(waiting and waiting.pop(0) == message["tool_call_id"], "a tool message answers no call")
            continue
        require(not waiting, f"tool_calls {waiting} have no tool message")
        calls = message.get("tool_calls", [])
        require(all(isinstance(call["function"]["arguments"], dict) for call in calls), "arguments must be an object")
        waiting = [call["id"] for call in calls]
    require(not waiting, f"tool_calls {waiting} have no tool message")
    require(message["role"] != "assistant", "the conversation must not end with an assistant message")


def render(reply, request, tokens, serial, issued):
    message = {"role": "assistant", "content": reply.text} | ({"thinking": reply.thinking} if reply.thinking else {})
    if reply.calls:
        message["tool_calls"] = [
            {"id": call.id, "function": {"index": index, "name": call.name, "arguments": call.args}}
            for index, call in enumerate(reply.calls)
        ]
    counts = {"prompt_eval_count": tokens.prompt, "eval_count": tokens.output}
    reason = "length" if reply.stop == "cut_off" else reply.stop or "stop"
    return {"model": request.body["model"], "message": message, "done": True, "done_reason": reason, **counts}


def events(reply, body):
    deltas = [{name: piece} for name in ("thinking", "content") for piece in pieces(body["message"].get(name, ""))]
    deltas += [{"tool_calls": [call]} for call in body["message"].get("tool_calls", [])]
    yield from ({"message": {"role": "assistant", "content": ""} | delta, "done": False} for delta in deltas)
    yield from ending(body)


def ending(body):
    return [body | {"message": {"role": "assistant", "content": ""}}]


def stream(events):
    return "".join(f"{json.dumps(event, ensure_ascii=False)}\n" for event in events)


def error_body(failure):
    return {"error": failure.message}
