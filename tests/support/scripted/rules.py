"""What every hosted API rejects. Each wire adds its own checks."""

import json
import re
from functools import cache

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Rejected(Exception):
    pass


def require(holds, reason):
    if not holds:
        raise Rejected(reason)


def parse(raw):
    def no_constant(name):
        raise Rejected(f"the body is not JSON: {name}")

    def no_repeats(pairs):
        require(len(members := dict(pairs)) == len(pairs), f"a key is repeated: {[k for k, _ in pairs]}")
        return members

    try:
        body = json.loads(raw.decode(), parse_constant=no_constant, object_pairs_hook=no_repeats)
        json.dumps(body, ensure_ascii=False).encode()  # Fails on an escaped lone surrogate.
    except ValueError as error:
        raise Rejected(f"the body is not JSON: {error}") from error
    return body


def check(request):
    require(request.headers.get("content-type") == "application/json", "the content type is not JSON")
    require(request.body.get("model"), "model is required")
    require(request.messages, "messages is empty")
    require(request.body.get("tools") != [], "tools is an empty array")
    tools = request.form.declared(request.body)
    require(len(tools) == len(dict(tools)), "tool names must be unique")
    if (choice := request.choice) != "auto":
        require(request.body.get("tools"), "tool_choice is only allowed when tools are specified")
        names = {*dict(tools), *(tool.get("name") for tool in request.body["tools"])}
        require(choice in {"none", "required", *names}, f"tool_choice names no tool: {choice}")
    for name, schema in tools:
        require(NAME.fullmatch(name), f"bad tool name {name!r}")
        _check_schema(json.dumps(schema))


@cache
def _check_schema(text):
    from jsonschema import Draft202012Validator, SchemaError

    schema = json.loads(text)
    require(schema.get("type") == "object", f"the schema's type must be object: {text}")
    require(not schema.keys() & {"anyOf", "oneOf", "allOf", "not", "enum"}, f"a combinator at the root: {text}")
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise Rejected(f"the schema must match draft 2020-12: {error.message}") from None
    for part in subschemas(schema):
        require("array" not in part.get("type", ()) or "items" in part, f"array schema missing items: {text}")
        target = part.get("$ref", "#")
        require(target == "#" or (target[0] == "#" and f'"{target.rpartition("/")[2]}":' in text), f"no {target}")


def check_output_schema(schema):
    """What every provider's structured output asks of a schema."""
    known = {"type", "description", "enum", "anyOf", "properties", "required", "items", "additionalProperties"}
    for part in subschemas(schema):
        require(part.keys() <= {*known, "$ref", "$defs"}, f"the output format has unknown keywords: {part}")
        require(part.keys() & {"type", "anyOf", "$ref"}, f"the output format has a part with no type: {part}")
        is_closed = part.get("type") != "object" or part.get("additionalProperties") is False
        require(is_closed, "additionalProperties must be false in the output format")


def subschemas(schema):
    if isinstance(schema, dict):
        yield schema
        named = [part for key in ("properties", "$defs", "definitions") for part in schema.get(key, {}).values()]
        listed = [part for key in ("anyOf", "oneOf", "allOf", "prefixItems") for part in schema.get(key, ())]
        for part in (*named, *listed, schema.get("items"), schema.get("additionalProperties")):
            yield from subschemas(part)
