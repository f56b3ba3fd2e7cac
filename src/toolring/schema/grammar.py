"""Schemas for constrained decoding, in which a server lets the model write only text that matches."""

from .._util.jsontext import Json
from .simplified import properties_of

ANY: Json = {"anyOf": [{"type": name} for name in ("string", "number", "boolean", "array", "object", "null")]}


def closed_object(properties: Json, required: list[str] | None = None) -> Json:
    """An object with these properties and no others."""
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def grammar_schema(schema: Json) -> Json:
    """What a grammar enforces of a simplified schema: types, names and choices.

    Limits are left to validation. If forced to stay under 10, a model that means 50 writes 5, and nobody is told.
    """
    if schema.get("enum"):
        return {"enum": schema["enum"]}
    kind = schema.get("type") or ("object" if "properties" in schema else "array" if "items" in schema else None)
    if "anyOf" in schema and not schema.get("properties"):
        return {
            "anyOf": [
                grammar_schema(choice if choice.keys() - {"description"} else {"type": kind})
                for choice in schema["anyOf"]
            ]
        }
    if isinstance(kind, list):
        return {"anyOf": [grammar_schema(schema | {"type": one}) for one in kind]}
    if kind == "object" and schema.get("properties"):
        known = {name: grammar_schema(child) for name, child in properties_of(schema).items()}
        return closed_object(known, schema.get("required", []))
    if kind == "array":
        return {"type": "array", "items": grammar_schema(schema.get("items", {}))}
    return {"type": kind} if {"type": kind} in ANY["anyOf"] or kind == "integer" else ANY
