"""The subset of JSON Schema that the providers' structured output enforces. The loop checks the rest."""

from collections.abc import Iterator

from .._util.jsontext import Json
from .walk import allowed_values, map_subschemas, resolve_ref, rewrite

# These keywords describe a shape that the subset cannot express.
BEYOND = {"allOf", "not", "if", "prefixItems", "patternProperties", "definitions"}
KEPT = {"type", "description", "enum", "anyOf", "properties", "required", "items", "$defs", "default"}


class _OutsideSubset(Exception):
    pass


def closed(schema: Json) -> Json | None:
    """The schema with closed objects and no limits, or None if that would shut out a valid answer."""
    try:
        result: Json = rewrite(schema, _closed_part)
    except _OutsideSubset:
        return None
    return result


def _closed_part(part: Json) -> Json:
    if "$ref" in part:  # The providers allow nothing beside a reference.
        return {key: part[key] for key in ("$ref", "$defs") if key in part}
    kept = {key: value for key, value in part.items() if key in KEPT}
    if "oneOf" in part:
        kept["anyOf"] = part["oneOf"]
    if choices := allowed_values(part):
        kept["enum"] = choices
    is_object = kept.get("type") == "object"
    if (
        part.keys() & BEYOND
        or not kept.keys() & {"type", "anyOf"}
        or any(isinstance(choice, dict | list) for choice in choices)
        or (is_object and (not part.get("properties") or part.get("additionalProperties")))
        or (kept.get("type") == "array" and not isinstance(part.get("items"), dict))
    ):
        raise _OutsideSubset
    return kept | {"additionalProperties": False} if is_object else kept


def without_defaults(schema: Json) -> Json:
    result: Json = rewrite(schema, lambda part: {key: value for key, value in part.items() if key != "default"})
    return result


def all_required(schema: Json) -> Json | None:
    """The schema with every property required, or None unless null means the same as leaving each one out."""
    if not all({"type": "null"} in form.get("anyOf", ()) and form.get("default") is None for form in optional(schema)):
        return None
    result: Json = rewrite(schema, lambda p: p | {"required": list(p["properties"])} if "properties" in p else p)
    return result


def optional(schema: Json) -> list[Json]:
    """The schemas of the properties that may be left out, at every depth."""
    return [
        form
        for part in subschemas(schema)
        for name, form in part.get("properties", {}).items()
        if name not in part.get("required", ())
    ]


def subschemas(schema: Json) -> Iterator[Json]:
    """The schema and every schema written inside it. References are not followed."""
    yield schema
    inner: list[object] = []
    map_subschemas(schema, inner.append)
    for part in inner:
        if isinstance(part, dict):
            yield from subschemas(part)


def is_recursive(schema: Json) -> bool:
    def references(part: Json) -> set[str]:
        return {inner["$ref"] for inner in subschemas(part) if "$ref" in inner}

    needs = {name: references(resolve_ref(schema, name) or {}) for name in references(schema)}
    while leaves := [name for name, needed in needs.items() if not needed & needs.keys()]:
        for name in leaves:
            del needs[name]
    return bool(needs)
