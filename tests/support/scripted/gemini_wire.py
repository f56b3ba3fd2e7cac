"""Gemini's Interactions API: how to read a request, what it rejects, and how it replies."""

import base64
import json
from itertools import groupby

from .rules import NAME, Rejected, check_output_schema, require, subschemas
from .script import Result, pieces, raw_args, text_of

MODEL, BASE, ROUTE = "gemini-4-hydrogen", "", "/v1/interactions"
KEY_VARIABLE, URL_VARIABLE = "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"
CALL_PREFIX, CACHE = "fc", "free"
ROLES = {"user_input": "user", "function_result": "tool"}
STATUSES = {"cut_off": "incomplete", "refused": "failed"}
PLACEHOLDER = "skip_thought_signature_validator"
KEYWORDS = {"type", "description", "enum", "items", "anyOf", "properties", "required"}  # Those that surely pass.


def key(headers):
    return headers.get("x-goog-api-key")


def declared(body):
    return [(tool["name"], tool["parameters"]) for tool in body.get("tools", []) if tool["type"] == "function"]


def choice(body):
    match given := body.get("generation_config", {}).get("tool_choice", "auto"):
        case {"allowed_tools": {"mode": "any", "tools": [name]}}:
            return name
        case {"allowed_tools": {"mode": mode}} | mode if mode in ("auto", "validated", "none", "any"):
            return {"validated": "auto", "any": "required"}.get(mode, mode)
    raise Rejected(f"bad tool_choice {given!r}")


def system(body):
    return body.get("system_instruction")


def messages(body):
    return [step | {"role": ROLES.get(step["type"], "assistant")} for step in body["input"]]


def results(messages):
    answers = [m for m in messages if m["role"] == "tool"]
    return [Result(m["call_id"], text_of({"content": m["result"]}), bool(m.get("is_error"))) for m in answers]


def prompt_blocks(body):
    return [*body.get("tools", []), {"system": system(body)}, *body["input"]]


def check(request, issued):
    body, waiting = request.body, {}
    require(body.get("store") is False, "the conversation would be stored")
    require(not body.keys() & {"max_tokens", "max_output_tokens", "thinking_level"}, "parameter_unknown")
    for name, schema in declared(body):
        for part in subschemas(schema):
            require(part.keys() <= KEYWORDS, f"{name}: unknown keywords {part.keys() - KEYWORDS}")
            require(all(isinstance(choice, str) for choice in part.get("enum", ())), f"{name}: enum holds only text")
            require(set(part.get("required", ())) <= set(part.get("properties", ())), f"{name}: property not defined")
    if form := body.get("response_format"):
        check_output_schema(form["schema"])
    for role, turn in groupby(messages(body), key=lambda step: step["role"]):
        if role != "tool":
            require(not waiting, f"function calls {list(waiting)} have no tool result")
        signed = False
        for step in turn:
            if step["type"] == "thought" or "signature" in step:
                signed = step.get("signature") in issued or step.get("signature") == PLACEHOLDER
                require(signed, "Corrupted thought signature")
            if step["type"] == "function_call":
                require(step.get("signature") != PLACEHOLDER, "only a thought takes the placeholder signature")
                require(signed, "Function call is missing a thought_signature")
                require(NAME.fullmatch(step["name"]) and isinstance(step["arguments"], dict), "a bad function call")
                require(step["id"] and step["id"] not in waiting, "call ids must be unique")
                waiting[step["id"]] = step["name"]
            elif step["type"] == "function_result":
                require(waiting.pop(step["call_id"], None) == step["name"], f"{step['name']} answers no call")
            elif step["type"] in ("user_input", "model_output"):
                require(step["content"] and all(part.get("text") != "" for part in step["content"]), "empty content")
    require(not waiting, f"function calls {list(waiting)} have no tool result")
    require(role != "assistant", "the conversation must not end with the model's turn")


def render(reply, request, tokens, serial, issued):
    steps = list(reply.blocks)
    if reply.thinking is not None:
        thought = {"type": "thought", "signature": base64.b64encode(f"signed {serial}".encode()).decode()}
        steps.insert(0, thought | ({"summary": [{"type": "text", "text": reply.thinking}]} if reply.thinking else {}))
    if reply.text:
        steps.append({"type": "model_output", "content": [{"type": "text", "text": reply.text}]})
    for call in reply.calls:
        args = {} if isinstance(call.args, str) else call.args
        steps.append({"type": "function_call", "id": call.id, "name": call.name, "arguments": args})
    issued.update(step["signature"] for step in steps if "signature" in step)
    thought = tokens.output // 2
    counts = {"input": tokens.prompt, "cached": tokens.read, "output": tokens.output - thought, "thought": thought}
    usage = {f"total_{name}_tokens": count for name, count in counts.items()}
    status = STATUSES.get(reply.stop, reply.stop) or ("requires_action" if reply.calls else "completed")
    body = {"id": f"v1_{serial}", "model": request.body["model"], "status": status, "steps": steps, "usage": usage}
    return body | ({"errors": [{"code": "safety"}]} if reply.stop == "refused" else {}) | reply.extra


def events(reply, body):
    yield {"event_type": "interaction.created", "interaction": {"id": body["id"], "status": "in_progress"}}
    yield {"event_type": "interaction.status_update", "interaction_id": body["id"], "status": "in_progress"}
    calls = iter(reply.calls)
    for index, step in enumerate(body["steps"]):
        start, deltas = step, []
        if step["type"] == "model_output":
            start, deltas = {"type": "model_output"}, [{"type": "text", "text": p} for p in pieces(text_of(step))]
        elif step["type"] == "thought":
            said = pieces(text_of({"content": step.get("summary")}))
            deltas = [{"type": "thought_summary", "content": {"type": "text", "text": p}} for p in said]
            start = {"type": "thought"}
            deltas += [{"type": "thought_signature", "signature": step["signature"]}] if "signature" in step else []
        elif step["type"] == "function_call":
            raw = json.dumps(step["arguments"]) if step in reply.blocks else raw_args(next(calls))
            start, deltas = step | {"arguments": {}}, [{"type": "arguments_delta", "arguments": p} for p in pieces(raw)]
        yield {"event_type": "step.start", "index": index, "step": start}
        yield from ({"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas)
        yield {"event_type": "step.stop", "index": index}
    yield from ending(body)


def ending(body):
    if "errors" in body:
        return [{"event_type": "error", "error": body["errors"][0]}]
    whole = {k: v for k, v in body.items() if k not in ("steps", "service_tier")}  # A stream does not name the tier.
    return [{"event_type": "interaction.completed", "interaction": whole}]


def error_body(failure):
    return {"error": {"code": failure.kind, "message": failure.message, **failure.more}}
