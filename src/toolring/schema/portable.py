"""Tool schemas in a form that every provider takes. The loop checks each call against the original."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from .._util.jsontext import Json, dumps
from ..messages import ToolSpec
from .standard import COMBINATORS, HOLDS_NAMED, rewrite, sound

NOT_AT_ROOT = (*COMBINATORS, "not", "enum", "const")


def portable(tool: ToolSpec) -> ToolSpec:
    root: Json = rewrite(tool.schema, lambda part: _mended(part, tool.schema))
    if "$ref" in root:
        target = target_of(root, root["$ref"]) or {}
        root = {key: value for key, value in (target | root).items() if key != "$ref"}
        root["properties"] = target.get("properties", {}) | root.get("properties", {})
    moved = {key: root.pop(key) for key in NOT_AT_ROOT if key in root}
    # A server that holds the model to the schema would otherwise let it write none of the branches' arguments.
    forms: dict[str, list[Json]] = {}
    for branch in (branch for key in COMBINATORS for branch in moved.get(key, ())):
        for name, form in (target_of(root, branch.get("$ref")) or branch).get("properties", {}).items():
            forms[name] = [*(other for other in forms.get(name, ()) if other != form), form]
    merged = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in forms.items()}
    root |= {"type": "object", "properties": merged | root.get("properties", {})}
    return _described(tool, root, moved)


def loosened(tool: ToolSpec) -> ToolSpec:
    """For a schema that a server has rejected all the same: the names of the arguments, and the rest in words."""
    names: Json = {name: {} for name in portable(tool).schema["properties"]}
    return _described(tool, {"type": "object", "properties": names}, tool.schema)


def with_names(tool: ToolSpec, allowed: Callable[[str], object]) -> ToolSpec:
    """Arguments whose names the provider refuses in a schema are described instead."""
    properties, required = tool.schema["properties"], tool.schema.get("required", [])
    if not (odd := {name: form for name, form in properties.items() if not allowed(name)}):
        return tool
    schema = tool.schema | {"additionalProperties": True, "required": [name for name in required if name not in odd]}
    schema["properties"] = {name: form for name, form in properties.items() if name not in odd}
    return _described(tool, schema, {"properties": odd, "required": [name for name in required if name in odd]})


def _described(tool: ToolSpec, schema: Json, rest: Json) -> ToolSpec:
    rule = f"\n\nThe input must also match this schema: {dumps(rest)}" if rest else ""
    return replace(tool, description=tool.description + rule, schema=schema)


def _mended(part: Json, root: Json) -> Json:
    """Without what is valid and yet refused: true and false for schemas, loose references, arrays with no items."""
    part = {key: value for key, value in sound(part).items() if key != "$id"}
    for key in part.keys() & {*COMBINATORS, "prefixItems"}:
        part[key] = [item if isinstance(item, dict) else {} for item in part[key]]
    for key in part.keys() & HOLDS_NAMED:
        part[key] = {name: item if isinstance(item, dict) else {} for name, item in part[key].items()}
    if "$ref" in part and target_of(root, part["$ref"]) is None:
        del part["$ref"]
    if "array" in part.get("type", ()) and not isinstance(part.get("items"), dict):
        part["items"] = {}
    return part


def target_of(root: Json, reference: str | None) -> Json | None:
    """What a reference points to, if that is a part of this schema which stays in its place."""
    start, *steps = (reference or "").split("/")
    node: Any = root if start == "#" and not (steps and steps[0] in NOT_AT_ROOT) else None
    for step in steps:
        children = {str(at): item for at, item in enumerate(node)} if isinstance(node, list) else node
        node = children.get(unquote(step).replace("~1", "/").replace("~0", "~")) if isinstance(children, dict) else None
    return node if isinstance(node, dict) else None
