"""Anthropic's Messages API: how to read a request, what it rejects, and how it replies."""

import base64
import hashlib
import json
import re
from itertools import groupby

from .billing import unmarked
from .rules import NAME, check_output_schema, require
from .script import Result, blocks_of, pieces, raw_args, text_of

MODEL, BASE, ROUTE = "claude-opus-5", "", "/v1/messages"
KEY_VARIABLE, URL_VARIABLE = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"
CALL_PREFIX = "toolu"
STOPS = {"cut_off": "max_tokens", "refused": "refusal"}
ARGUMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")
CHOICES = {"auto": "auto", "none": "none", "any": "required", "tool": None}
UNFORCED = re.compile(r"(opus|sonnet)-5-[56]|fable-5-[12]")
THINKING = ("thinking", "redacted_thinking")


def key(headers):
    return headers.get("x-api-key") or headers.get("authorization", "").partition("Bearer ")[2]


def declared(body):
    """The tools that are offered at the conversation's end."""
    offered = list(body.get("tools") or [])
    known = {tool["name"]: tool for tool in offered}
    for block in _changes(body):
        if tool := block["tool"].get("definition"):
            require(known.setdefault(tool["name"], tool) is tool, "tool names must be unique")
        else:
            require(tool := known.get(block["tool"]["name"]), f"{block['tool']['name']} has not been declared")
        offered = [*offered, tool] if block["type"] == "tool_addition" else [t for t in offered if t is not tool]
    return [(tool["name"], tool["input_schema"]) for tool in offered if "input_schema" in tool]


def choice(body):
    given = body.get("tool_choice", {"type": "auto"})
    require(isinstance(given, dict) and given.get("type") in CHOICES, f"bad tool_choice {given!r}")
    return CHOICES[given["type"]] or given["name"]


def _changes(body):
    return [b for m in body["messages"] if m["role"] == "system" for b in blocks_of(m) if b["type"] != "text"]


def messages(body):
    return body["messages"]


def system(body):
    return text_of({"content": body.get("system")}) or None


def results(messages):
    answers = [b for m in messages for b in blocks_of(m) if b["type"] == "tool_result"]
    return [Result(b["tool_use_id"], text_of(b), bool(b.get("is_error"))) for b in answers]


def prompt_blocks(body):
    """The prompt in the order in which it is cached and signed: tools, system, messages."""
    head = [*(body.get("tools") or []), *blocks_of({"content": body.get("system")})]
    return head + [b | {"role": m["role"]} for m in body["messages"] for b in blocks_of(m)]


def check(request, issued):
    body = request.body
    require(request.headers.get("anthropic-version"), "anthropic-version is required")
    require(body.get("max_tokens"), "max_tokens is required")
    require(not body.keys() & {"temperature", "top_p", "top_k"}, "sampling parameters are not supported")
    for name, schema in declared(body):
        require(all(map(ARGUMENT.fullmatch, schema.get("properties", ()))), f"{name}: bad property keys")
    is_forced = request.choice not in ("auto", "none")
    require(not (is_forced and UNFORCED.search(body.get("model", ""))), "this model does not support forced tool use")
    _check_changes(request)
    if form := body.get("output_config", {}).get("format"):
        check_output_schema(form["schema"])
    last = next((blocks_of(m) for m in reversed(body["messages"]) if m["role"] == "assistant"), [])
    from_code = any(block.get("caller", {}).get("type", "direct") != "direct" for block in last)
    require(body.get("container") or not from_code, "container_id is required while code waits for a result")
    messages = [m for m in body["messages"] if m["role"] != "system"]
    require(messages[0]["role"] == "user", "the first message must be the user's")
    require(all(m.get("content") for m in messages), "a message has empty content")
    if messages[-1]["role"] == "assistant":
        require(_paused(blocks_of(messages[-1])) in issued, "the conversation must end with a user message")
    for block in prompt_blocks(body):
        require(block.get("type") != "text" or block["text"].strip(), "a text block is blank")
    _check_calls(messages)
    _check_thinking(body, issued)


def _check_changes(request):
    betas = [beta.strip() for beta in request.headers.get("anthropic-beta", "").split(",")]
    for block in _changes(request.body):
        require("mid-conversation-tool-changes-2026-07-01" in betas, f"{block['type']} needs its beta")
        require("definition" not in block["tool"] or "inline-tools-2026-09-15" in betas, "a definition needs its beta")
    roles = "".join(role[0] for role, _ in groupby(message["role"] for message in request.messages))
    require(not re.search("^s|as|su", roles), "a system message must follow the user's turn and precede a reply")


def _check_calls(messages):
    seen, waiting = set(), []
    for role, turn in groupby(messages, key=lambda m: m["role"]):
        blocks = [b for m in turn for b in blocks_of(m)]
        if role == "assistant":
            answered = {b.get("tool_use_id") for b in blocks}
            begun = [b["id"] for b in blocks if b["type"] == "server_tool_use" and b["id"] not in answered]
            goes_on = blocks[-1] == blocks_of(messages[-1])[-1] or blocks[-1]["type"] == "tool_use"
            require(goes_on or not begun, f"server_tool_use {begun} has no result")
            calls = [b for b in blocks if b["type"] == "tool_use"]
            waiting = [b["id"] for b in calls]
            for call in calls:
                require(isinstance(call["input"], dict), "tool_use.input must be an object")
                require(NAME.fullmatch(call["name"]), f"bad tool_use name {call['name']!r}")
                require(re.fullmatch(r"[A-Za-z0-9_-]+", call["id"] or ""), f"bad tool_use id {call['id']!r}")
                require(call["id"] not in seen, f"tool_use ids must be unique: {call['id']}")
                seen.add(call["id"])
            continue
        answers = [b for b in blocks if b["type"] == "tool_result"]
        answered = [b["tool_use_id"] for b in answers]
        require(sorted(answered) == sorted(waiting), f"tool_use {waiting} answered by {answered}")
        require(blocks[: len(answers)] == answers, "tool_result blocks must come first")
        for answer in answers:
            require(answer.get("content") or not answer.get("is_error"), "an error result has no content")
            kinds = {b["type"] for b in blocks_of(answer)}
            require(kinds == {"text"} or not answer.get("is_error"), "an error result may hold only text")
            texts = [b["text"] for b in blocks_of(answer) if b["type"] == "text"]
            require(isinstance(answer.get("content"), str) or all(map(str.strip, texts)), "a text is blank")
        waiting = []
    require(not waiting, f"tool_use {waiting} has no tool_result")


def _canonical(value):
    return json.dumps(value, sort_keys=True)


def _paused(blocks):
    return "paused", _canonical(blocks[-1:])


def _bindings(body):
    """Each thinking block, a digest of all else before its message, and the thinking block before it."""
    digest, previous = hashlib.sha1(), None
    digest.update(_canonical(unmarked(prompt_blocks(body | {"messages": []}))).encode())
    for message in body["messages"]:
        prefix = digest.digest()
        for block in blocks_of(message):
            if block["type"] in THINKING:
                yield _canonical(block), prefix, previous
                previous = _canonical(block)
            else:
                digest.update(_canonical([message["role"], unmarked([block])]).encode())


def _check_thinking(body, issued):
    for block, prefix, previous in _bindings(body):
        require(block in issued, "Invalid `signature` in `thinking` block")
        require((block, prefix, previous) in issued, "a thinking block is bound to a different conversation")


def render(reply, request, tokens, serial, issued):
    content = list(reply.blocks)
    if reply.thinking is not None:
        signature = base64.b64encode(f"signed {serial}".encode()).decode()
        content.insert(0, {"type": "thinking", "thinking": reply.thinking, "signature": signature})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for call in reply.calls:
        args = {} if isinstance(call.args, str) else call.args
        content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": args})
    stop = STOPS.get(reply.stop, reply.stop) or ("tool_use" if reply.calls else "end_turn")
    if stop in ("pause_turn", "compaction"):
        issued.add(_paused(content))
    messages = [*request.body["messages"], {"role": "assistant", "content": content}]
    for block, prefix, previous in _bindings(request.body | {"messages": messages}):
        if json.loads(block) in content:
            # Blocks may be removed from the start, but a gap voids all later ones.
            issued |= {block, (block, prefix, previous), (block, prefix, None)}
    usage = {
        "input_tokens": tokens.fresh,
        "cache_creation_input_tokens": tokens.written,
        "cache_read_input_tokens": tokens.read,
        "output_tokens": tokens.output,
    }
    if tokens.is_long:
        usage["cache_creation"] = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": tokens.written}
    head = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": request.body["model"]}
    return head | {"content": content, "stop_reason": stop, "stop_sequence": None, "usage": usage} | reply.extra


def events(reply, body):
    opening = body | {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}}
    opening.pop("container", None)
    opening["usage"].pop("iterations", None)
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    calls = iter(reply.calls)
    for index, block in enumerate(body["content"]):
        start, deltas = block, []
        if block["type"] == "text":
            start = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": p} for p in pieces(block["text"])]
        elif block["type"] == "thinking":
            start = block | {"thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": p} for p in pieces(block["thinking"])]
            if block["signature"]:
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
        elif block["type"] in ("tool_use", "server_tool_use"):
            start = block | {"input": {}}
            raw = json.dumps(block["input"]) if block in reply.blocks else raw_args(next(calls))
            parts = ["", *pieces("" if raw == "{}" else raw)]
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in parts]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield from ending(body)


def ending(body):
    delta = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    delta |= {"container": body["container"]} if "container" in body else {}
    return [{"type": "message_delta", "delta": delta, "usage": body["usage"]}, {"type": "message_stop"}]


def error_body(failure):
    return {"type": "error", "error": {"type": failure.kind, "message": failure.message, **failure.more}}
