"""Describe a schema in a few words, for the errors that a model reads."""

from typing import Any

from .._util import jsontext
from .._util.jsontext import Json
from .walk import allowed_values


def usage(schema: Json) -> str:
    """The parameters in one line, for an error."""
    required = schema.get("required", ())
    listed = [
        f"{name} ({describe_type(part)}{'' if name in required else ', optional'})"
        for name, part in schema.get("properties", {}).items()
    ]
    return f"It takes: {jsontext.shorten(', '.join(listed), 800)}." if listed else "It takes no arguments."


def describe_type(schema: Any) -> str:
    """The type of value that a schema allows, such as "array of string"."""
    if not isinstance(schema, dict):
        return "any"
    if choices := allowed_values(schema):
        return " or ".join(map(jsontext.dumps, choices))
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(map(describe_type, branches)))
    kind = schema.get("type", "object" if "$ref" in schema else "any")
    if kind == "array" and schema.get("items"):
        return f"array of {describe_type(schema['items'])}"
    if kind == "string":
        return str(schema.get("format", kind))
    return " or ".join(kind) if isinstance(kind, list) else str(kind)
