"""OpenAI's Chat Completions: how to read a request, what it rejects, and how it replies."""

import json

from .rules import NAME, Rejected, require
from .script import Result, pieces, raw_args, sse, text_of

MODEL, BASE, ROUTE = "some-model", "/v1", "/v1/chat/completions"
KEY_VARIABLE, URL_VARIABLE = "OPENAI_API_KEY", "OPENAI_BASE_URL"
CALL_PREFIX = "call"
STOPS = {"cut_off": "length", "refused": "content_filter"}


def key(headers):
    return headers.get("authorization", "").partition("Bearer ")[2]


def declared(body):
    return [(t["function"]["name"], t["function"]["parameters"]) for t in body.get("tools") or [] if "function" in t]


def choice(body):
    match body.get("tool_choice", "auto"):
        case "auto" | "none" | "required" as mode:
            return mode
        case {"type": "function", "function": {"name": name}}:
            return name
        case {"type": "allowed_tools", "allowed_tools": {"mode": "auto" | "required" as mode}}:
            return mode
    raise Rejected(f"bad tool_choice {body['tool_choice']!r}")


def messages(body):
    return body["messages"]


def system(body):
    return next((text_of(m) for m in body["messages"] if m["role"] == "system"), None)


def results(messages):
    answers = [m for m in messages if m["role"] == "tool"]
    return [Result(m["tool_call_id"], text_of(m), text_of(m).startswith("Error")) for m in answers]


def prompt_blocks(body):
    return [*(body.get("tools") or []), *body["messages"]]


def check(request, issued):
    messages, waiting = request.body["messages"], []
    require(messages[-1]["role"] != "assistant", "the conversation must not end with an assistant message")
    for message in messages:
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
        waiting = [call.get("id") for call in calls]
        require(all(waiting) and len(set(waiting)) == len(waiting), f"ids missing or repeated: {waiting}")
        for call in calls:
            is_own = ("call", call["id"]) in issued
            require(is_own or len(call["id"]) <= 40, f"the id {call['id']} is longer than 40 characters")
            check_function(call["function"])
    require(not waiting, f"tool_calls {waiting} have no tool message")


def check_function(function):
    require(NAME.fullmatch(function["name"]), f"bad function name {function['name']!r}")
    try:  # llama.cpp, Ollama and vLLM parse the history's arguments to fill the chat template.
        require(isinstance(json.loads(function["arguments"]), dict), "a call's arguments are not an object")
    except (TypeError, ValueError) as error:
        raise Rejected("a call's arguments in the history are not JSON text") from error


def render(reply, request, tokens, serial, issued):
    message = {"role": "assistant", "content": reply.text or None, **reply.extra}
    if reply.thinking is not None:
        message["reasoning_content"] = reply.thinking
    issued.update(("call", call.id) for call in reply.calls)
    if reply.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": raw_args(c)}}
            for c in reply.calls
        ]
    finish = STOPS.get(reply.stop, reply.stop) or ("tool_calls" if reply.calls else "stop")
    return {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion",
        "created": 1,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": tokens.prompt,
            "completion_tokens": tokens.output,
            "total_tokens": tokens.prompt + tokens.output,
            "prompt_tokens_details": {"cached_tokens": tokens.read},
        },
    }


def _chunk(body, delta, finish=None):
    head = {k: body[k] for k in ("id", "created", "model", "service_tier") if k in body} | {
        "object": "chat.completion.chunk"
    }
    return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def events(reply, body):
    for delta in _deltas(reply, body["choices"][0]["message"]):
        yield _chunk(body, delta)
    yield from ending(body)


def stream(events):
    """Gateways send comments between the events, to keep the connection open."""
    return sse(*events[:1]).body + ": keep-alive\n\n" + sse(*events[1:]).body


def _deltas(reply, message):
    yield {"role": "assistant", "content": ""}
    for name, value in message.items():
        if name not in ("role", "content", "tool_calls"):
            yield from ({name: part} for part in (pieces(value) if isinstance(value, str) else [value]))
    yield from ({"content": part} for part in pieces(reply.text))
    for index, call in enumerate(message.get("tool_calls", [])):
        if reply.quirk in ("no-index", "same-index"):
            yield {"tool_calls": [call if reply.quirk == "no-index" else call | {"index": 0}]}
            continue
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        again = {"id": call["id"], "type": "function"} if reply.quirk == "repeat-id" else {}
        for part in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, **again, "function": {"arguments": part}}]}


def ending(body):
    last = _chunk(body, {}, body["choices"][0]["finish_reason"])
    return [last, last | {"choices": [], "usage": body["usage"]}, "[DONE]"]


def error_body(failure):
    return {"error": {"type": failure.kind, "code": failure.kind, "message": failure.message, **failure.more}}
