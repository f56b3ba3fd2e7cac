"""JSON Schema cut down to the few keywords that Ollama and llama.cpp's grammars understand."""

from typing import Any

from .._util.jsontext import Json, dumps
from .walk import map_subschemas, resolve_ref

MAX_DEPTH = 12
MAX_REFERENCES = 200  # References that each name several others would grow without bound.
LIMITS = (
    *("default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
)


def simplify(schema: Json) -> Json:
    """The schema with its references inlined, and its limits moved into descriptions."""
    return _Simplifier(schema).simplify(schema, 0, ())


def properties_of(schema: Json) -> Json:
    """Every member that a simplified object may have, also those that only `required` or one of its choices names."""
    properties: Json = {name: {} for name in schema.get("required", [])} | schema.get("properties", {})
    forms: dict[str, dict[str, Json]] = {}  # The different schemas that the choices give each member.
    for choice in schema.get("anyOf", []):
        for name, child in properties_of(choice).items():
            forms.setdefault(name, {})[dumps(child)] = child
    for name, found in forms.items():
        if not properties.get(name):
            children = list(found.values())
            properties[name] = children[0] if len(children) == 1 else {"anyOf": children}
    return properties


class _Simplifier:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._references = 0

    def simplify(self, node: Any, depth: int, followed: tuple[str, ...]) -> Json:
        """`followed` lists the references that led to this node."""
        if not isinstance(node, dict) or depth > MAX_DEPTH:
            return {}

        def simplify_child(child: Any) -> Json:
            return self.simplify(child, depth + 1, followed)

        bases = [simplify_child(part) for part in node.get("allOf", [])]
        # A recursive type is written out twice, and allows any value below that.
        if (reference := node.get("$ref")) and followed.count(reference) < 2 and self._references < MAX_REFERENCES:
            self._references += 1
            bases.append(self.simplify(resolve_ref(self._root, reference), depth + 1, (*followed, reference)))
        own = map_subschemas(_supported_keywords(node), simplify_child)
        if "prefixItems" in own:
            own["items"] = {"anyOf": own.pop("prefixItems")}
        limits = ", ".join(f"{key}: {dumps(node[key])}" for key in LIMITS if node.get(key) is not None)
        if description := f"{node.get('description') or ''} {f'({limits})' if limits else ''}".strip():
            own["description"] = description
        return _merge([*bases, own])


def _supported_keywords(node: Json) -> Json:
    """The keywords that give a value its structure, with `const` as `enum` and `oneOf` as `anyOf`."""
    kept = {key: node[key] for key in ("type", "enum", "required") if isinstance(node.get(key), str | list)}
    if "const" in node:
        kept["enum"] = [node["const"]]
    if choices := node.get("anyOf") or node.get("oneOf"):
        kept["anyOf"] = choices
    if isinstance(node.get("properties"), dict):
        kept["properties"] = node["properties"]
    if node.get("prefixItems"):
        kept["prefixItems"] = node["prefixItems"]
    elif "items" in node:
        kept["items"] = node["items"] if isinstance(node["items"], dict) else {}
    return kept


def _merge(schemas: list[Json]) -> Json:
    """One schema with the properties and required names of all. For any other keyword, the last schema wins."""
    merged: Json = {}
    for schema in schemas:
        for key, value in schema.items():
            if key == "properties":
                value = merged.get(key, {}) | value
            elif key == "required":
                value = list(dict.fromkeys([*merged.get(key, []), *value]))
            merged[key] = value
    return merged
