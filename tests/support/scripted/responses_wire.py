"""OpenAI's Responses API: how to read a request, what it rejects, and how it replies."""

from . import chat_wire
from .rules import Rejected, check_output_schema, require, subschemas
from .script import Result, pieces, raw_args, text_of

MODEL, BASE, ROUTE = "some-model", "/v1", "/v1/responses"
KEY_VARIABLE, URL_VARIABLE = "OPENAI_API_KEY", "OPENAI_BASE_URL"
CALL_PREFIX, CACHE = "call", "writes"
REASONS = {"cut_off": "max_output_tokens", "refused": "content_filter"}
key, error_body = chat_wire.key, chat_wire.error_body


def declared(body):
    later = [tool for item in body["input"] if item["type"] == "additional_tools" for tool in item["tools"]]
    return [(t["name"], t["parameters"]) for t in [*body.get("tools", []), *later] if t["type"] == "function"]


def choice(body):
    match body.get("tool_choice", "auto"):
        case ("auto" | "none" | "required" as mode) | {"type": "allowed_tools", "mode": "auto" | "required" as mode}:
            return mode
        case {"type": "function", "name": name}:
            return name
    raise Rejected(f"bad tool_choice {body['tool_choice']!r}")


def system(body):
    return text_of(body["input"][0]) if body["input"][0].get("role") == "system" else None


def messages(body):
    return [
        {"role": "tool" if item["type"] == "function_call_output" else "assistant"} | item for item in body["input"]
    ]


def results(messages):
    texts = [(m["call_id"], text_of({"content": m["output"]})) for m in messages if m["role"] == "tool"]
    return [Result(call_id, text, text.startswith("Error")) for call_id, text in texts]


def prompt_blocks(body):
    return [*body.get("tools", []), *body["input"]]


def check(request, issued):
    body, seen, waiting = request.body, set(), []
    require(body.get("store") is False, "the conversation would be stored")
    require(not body.keys() & {"max_tokens", "temperature", "top_p"}, "an unsupported parameter")
    require(all(t.get("strict") is False for t in body.get("tools", []) if "parameters" in t), "a tool is strict")
    if (form := body.get("text", {}).get("format", {})).get("strict"):
        check_output_schema(form["schema"])
        require(form["schema"].get("type") == "object", "the output format's root must be an object")
        for part in subschemas(form["schema"]):
            require(set(part.get("required", ())) == set(part.get("properties", ())), "every property must be required")
    items = body["input"]
    for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
        if item["type"] == "reasoning":
            require(item.get("encrypted_content"), "Items are not persisted when `store` is set to false")
            require(("reasoning", item["id"], item["encrypted_content"]) in issued, "invalid_encrypted_content")
            require(("pair", item["id"], after.get("id")) in issued, "provided without its required following item")
        if ("paired", item.get("id")) in issued:
            require(("pair", before.get("id"), item["id"]) in issued, "provided without its required 'reasoning' item")
        if item["type"] == "function_call":
            require(0 < len(item["call_id"]) <= 64 and item["call_id"] not in seen, f"bad call_id {item['call_id']!r}")
            chat_wire.check_function(item)
            seen.add(item["call_id"])
            waiting.append(item["call_id"])
        elif item["type"] == "function_call_output":
            require(item["call_id"] in waiting, f"No tool call found for output {item['call_id']}")
            waiting.remove(item["call_id"])
        elif item.get("role") in ("user", "developer"):
            require(not waiting, f"function calls {waiting} have no tool output")
    require(not waiting, f"function calls {waiting} have no tool output")
    require(messages(body)[-1]["role"] != "assistant", "the conversation must not end with the model's turn")


def render(reply, request, tokens, serial, issued):
    output = list(reply.blocks)
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        said = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "status": "completed"}
        output.append(said | {"content": content, "phase": "commentary" if reply.calls else "final_answer"})
    for place, call in enumerate(reply.calls):
        fields = {"call_id": call.id, "name": call.name, "arguments": raw_args(call), "status": "completed"}
        output.append({"type": "function_call", "id": f"fc_{serial}_{place}", **fields})
    if reply.thinking is not None:
        summary = [{"type": "summary_text", "text": reply.thinking}] * bool(reply.thinking)
        thought = {"type": "reasoning", "id": f"rs_{serial}", "summary": summary, "encrypted_content": f"e{serial}"}
        issued.add(("reasoning", thought["id"], thought["encrypted_content"]))
        if output:
            issued |= {("pair", thought["id"], output[0]["id"]), ("paired", output[0]["id"])}
        output.insert(0, thought)
    usage = {
        "input_tokens": tokens.prompt,
        "input_tokens_details": {"cached_tokens": tokens.read, "cache_write_tokens": tokens.written},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.output // 2},
        "total_tokens": tokens.prompt + tokens.output,
    }
    head = {"id": f"resp_{serial}", "object": "response", "created_at": 0, "model": request.body["model"]}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "status": "completed"}
    if reply.stop in REASONS:
        head |= {"status": "incomplete", "incomplete_details": {"reason": REASONS[reply.stop]}}
    return head | {"output": output, "usage": usage} | reply.extra


def events(reply, body):
    opening = {"type": "response.created", "response": body | {"status": "in_progress", "output": [], "usage": None}}
    stream = [opening, *(e for index, item in enumerate(body["output"]) for e in _item_events(index, item))]
    return [event | {"sequence_number": number} for number, event in enumerate([*stream, *ending(body)])]


def _item_events(index, item):
    def event(kind, **fields):
        return {"type": f"response.{kind}", "output_index": index, "item_id": item.get("id"), **fields}

    begun = {"content": [], "summary": [], "arguments": "", "encrypted_content": None}
    yield event("output_item.added", item=item | {name: begun[name] for name in begun.keys() & item.keys()})
    for at, part in enumerate(item.get("summary", [])):
        yield event("reasoning_summary_part.added", summary_index=at, part=part | {"text": ""})
        yield from (event("reasoning_summary_text.delta", summary_index=at, delta=p) for p in pieces(part["text"]))
    for at, part in enumerate(item["content"] if item["type"] == "message" else []):
        field = "text" if "text" in part else "refusal"
        yield event("content_part.added", content_index=at, part=part | {field: ""})
        yield from (event(f"{part['type']}.delta", content_index=at, delta=p, logprobs=[]) for p in pieces(part[field]))
    yield from (event("function_call_arguments.delta", delta=p) for p in pieces(item.get("arguments", "")))
    yield event("output_item.done", item=item)


def ending(body):
    return [{"type": f"response.{body['status']}", "response": body}]
