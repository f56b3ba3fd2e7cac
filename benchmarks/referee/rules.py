"""What counts against a client: requests that a hosted API rejects with a 400, whatever the model.

The tests hold toolring to more than this, including rules that only some models or servers have.
"""

import json
import re
from itertools import groupby

from scripted import Request
from scripted.rules import NAME, Rejected, require
from scripted.script import blocks_of

CALL_ID = re.compile(r"[A-Za-z0-9_-]+")


def check(request: Request) -> None:
    tools = request.tools
    require(len(tools) == len(request.body.get("tools") or []), "tool names must be unique")
    for name, schema in tools.items():
        require(NAME.fullmatch(name), f"bad tool name {name!r}")
        require(schema.get("type") == "object", f"{name}: the schema's type must be object")
    require(request.body.get("messages"), "messages is empty")
    (check_anthropic if request.wire == "anthropic" else check_openai)(request.body)


def check_anthropic(body: dict) -> None:
    require(body.get("max_tokens"), "max_tokens is required")
    messages = [m for m in body["messages"] if m["role"] != "system"]
    for message in messages:
        last_reply = message is messages[-1] and message["role"] == "assistant"
        require(message.get("content") or last_reply, "a message has empty content")
    seen: set[str] = set()
    waiting: list[str] = []
    for role, turn in groupby(messages, key=lambda m: m["role"]):
        blocks = [b for m in turn for b in blocks_of(m)]
        require(all(b["text"].strip() for b in blocks if b["type"] == "text"), "a text block is blank")
        if role == "assistant":
            calls = [b for b in blocks if b["type"] == "tool_use"]
            waiting = [b["id"] for b in calls]
            require(all(isinstance(b["input"], dict) for b in calls), "tool_use.input must be an object")
            for call_id in waiting:
                require(CALL_ID.fullmatch(call_id or ""), f"bad tool_use id {call_id!r}")
                require(call_id not in seen, f"tool_use ids must be unique: {call_id}")
                seen.add(call_id)
            continue
        results = [b for b in blocks if b["type"] == "tool_result"]
        answered = [b["tool_use_id"] for b in results]
        require(sorted(answered) == sorted(waiting), f"tool_use {waiting} answered by {answered}")
        require(blocks[: len(results)] == results, "tool_result blocks must come first")
        for result in results:
            require(result.get("content") or not result.get("is_error"), "an error result has no content")
        waiting = []
    require(not waiting, f"tool_use {waiting} has no tool_result")


def check_openai(body: dict) -> None:
    waiting: list[str] = []
    for message in body["messages"]:
        if message["role"] == "tool":
            call_id = message.get("tool_call_id")
            require(call_id in waiting, f"tool message {call_id!r} answers no call")
            require(isinstance(message.get("content"), str | list), "a tool message has no content")
            waiting.remove(call_id)
            continue
        require(not waiting, f"tool_calls {waiting} have no tool message")
        require(message.get("tool_calls") != [], "tool_calls is an empty array")
        calls = message.get("tool_calls") or []
        require(calls or message.get("content") is not None, "a message has no content")
        waiting = [c.get("id") for c in calls]
        require(all(waiting) and len(set(waiting)) == len(waiting), f"call ids missing or repeated: {waiting}")
        for call in calls:
            require(NAME.fullmatch(call["function"]["name"]), f"bad function name {call['function']['name']!r}")
            try:  # llama.cpp, Ollama and vLLM parse the history's arguments to fill the chat template
                json.loads(call["function"]["arguments"])
            except (TypeError, ValueError) as error:
                raise Rejected("a call's arguments in the history are not JSON text") from error
    require(not waiting, f"tool_calls {waiting} have no tool message")
