"""JSON Schema cut down to the few keywords that Ollama and llama.cpp's grammars understand."""

from typing import Any

from .._util.jsontext import Json, dumps
from .portable import target_of

MAX_DEPTH = 12
MAX_REFERENCES = 200  # References that each name several others would grow without bound.
LIMITS = (
    *("default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
)
ANY: Json = {"anyOf": [{"type": name} for name in ("string", "number", "boolean", "array", "object", "null")]}


def plain(schema: Json) -> Json:
    """The schema with its references inlined, and its limits moved into descriptions."""
    return _Inliner(schema).plain(schema, 0, ())


class _Inliner:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._references = 0

    def plain(self, node: Any, depth: int, path: tuple[str, ...]) -> Json:
        if not isinstance(node, dict) or depth > MAX_DEPTH:
            return {}

        def inner(child: Any) -> Json:
            return self.plain(child, depth + 1, path)

        bases = [inner(part) for part in node.get("allOf", [])]
        # A type that holds itself is spelled out twice, and is free-form below that.
        if (reference := node.get("$ref")) and path.count(reference) < 2 and self._references < MAX_REFERENCES:
            self._references += 1
            bases.append(self.plain(target_of(self._root, reference), depth + 1, (*path, reference)))
        own = {key: node[key] for key in ("type", "enum", "required") if isinstance(node.get(key), str | list)}
        if "const" in node:
            own["enum"] = [node["const"]]
        if choices := node.get("anyOf") or node.get("oneOf"):
            own["anyOf"] = [inner(choice) for choice in choices]
        if isinstance(node.get("properties"), dict):
            own["properties"] = {name: inner(child) for name, child in node["properties"].items()}
        if node.get("prefixItems"):
            own["items"] = {"anyOf": [inner(item) for item in node["prefixItems"]]}
        elif "items" in node:
            own["items"] = inner(node["items"])
        limits = ", ".join(f"{key}: {dumps(node[key])}" for key in LIMITS if node.get(key) is not None)
        if description := f"{node.get('description') or ''} {f'({limits})' if limits else ''}".strip():
            own["description"] = description
        merged: Json = {}
        for part in (*bases, own):
            for key, value in part.items():
                if key == "properties":
                    value = merged.get(key, {}) | value
                elif key == "required":
                    value = list(dict.fromkeys([*merged.get(key, []), *value]))
                merged[key] = value
        return merged


def record(properties: Json, required: list[str] | None = None) -> Json:
    """An object with these properties and no others."""
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def shape(schema: Json) -> Json:
    """What a grammar enforces of a plain schema: types, names and choices.

    Not limits: forced to stay under 10, a model that means 50 writes 5, and nobody is told.
    """
    if schema.get("enum"):
        return {"enum": schema["enum"]}
    kind = schema.get("type") or ("object" if "properties" in schema else "array" if "items" in schema else None)
    if "anyOf" in schema and not schema.get("properties"):
        return {
            "anyOf": [
                shape(choice if choice.keys() - {"description"} else {"type": kind}) for choice in schema["anyOf"]
            ]
        }
    if isinstance(kind, list):
        return {"anyOf": [shape(schema | {"type": one}) for one in kind]}
    if kind == "object" and schema.get("properties"):
        required = schema.get("required", [])
        known = {name: {} for name in required} | schema["properties"]
        return record({name: shape(child) for name, child in known.items()}, required)
    if kind == "array":
        return {"type": "array", "items": shape(schema.get("items", {}))}
    return {"type": kind} if {"type": kind} in ANY["anyOf"] or kind == "integer" else ANY
