"""Bring JSON Schemas into a form that is short and that every provider takes."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from .._util import jsontext
from .._util.jsontext import Json
from ..errors import ConfigError

HOLDS_ONE = ("items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else")
COMBINATORS = ("anyOf", "oneOf", "allOf")
HOLDS_LIST = (*COMBINATORS, "prefixItems", "items")
HOLDS_NAMED = ("properties", "patternProperties", "$defs", "definitions")
# The kinds of value that draft 2020-12 allows. Older drafts and hand-written schemas have others.
KINDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(HOLDS_ONE, (dict, bool)),
    **dict.fromkeys(HOLDS_NAMED, (dict,)),
    **dict.fromkeys((*COMBINATORS, "prefixItems", "enum", "examples", "required"), (list,)),
    **dict.fromkeys(("description", "title", "format", "pattern", "$ref"), (str,)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), (int, float)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"), (int,)),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly", "writeOnly"), (bool,)),
    "$schema": (),
}
# Names of types that schemas in the wild take from Python and Java.
TYPE_NAMES = {
    **{name: name for name in ("object", "array", "string", "number", "integer", "boolean", "null")},
    **dict.fromkeys(("dict", "hashmap"), "object"),
    **dict.fromkeys(("list", "tuple", "arraylist"), "array"),
    **dict.fromkeys(("str", "char"), "string"),
    **dict.fromkeys(("float", "double"), "number"),
    **dict.fromkeys(("int", "long"), "integer"),
    "bool": "boolean",
}


def rewrite(schema: Any, change: Callable[[Json], Json]) -> Any:
    """A copy with `change` applied to each subschema, innermost first. Names and values are left alone."""
    if not isinstance(schema, dict):
        return schema
    copied = dict(schema)
    for key, value in schema.items():
        if key in HOLDS_LIST and isinstance(value, list):
            copied[key] = [rewrite(item, change) for item in value]
        elif key in HOLDS_ONE:
            copied[key] = rewrite(value, change)
        elif key in HOLDS_NAMED and isinstance(value, dict):
            copied[key] = {name: rewrite(item, change) for name, item in value.items()}
    return change(copied)


def tidy(schema: Json) -> Json:
    """A schema made by pydantic, with no titles, and with a definition that is used once in its place."""
    definitions = schema.pop("$defs", {})
    text = jsontext.dumps([schema, definitions]) if definitions else ""

    def shorten(part: Json) -> Json:
        name = part.get("$ref", "").removeprefix("#/$defs/")
        if name in definitions and ("enum" in definitions[name] or text.count(f'"#/$defs/{name}"') == 1):
            part = rewrite(definitions[name], shorten) | {k: v for k, v in part.items() if k != "$ref"}
        if "default" in part and not _worth_stating(part["default"]):
            del part["default"]
        return {key: value for key, value in part.items() if key not in ("title", "discriminator")}

    short: Json = rewrite(schema, shorten)
    kept: Json = {}
    while needed := [n for n in definitions if n not in kept and f'"#/$defs/{n}"' in jsontext.dumps([short, kept])]:
        kept |= {name: rewrite(definitions[name], shorten) for name in needed}
    if short.get("additionalProperties") is False:
        del short["additionalProperties"]  # Checked here all the same.
    return short | {"$defs": kept} if kept else short


def stated_default(default: object) -> Json:
    """The `default` keyword for a parameter's default. A sentinel has none."""
    if type(default) not in (str, int, float, bool, type(None)):
        import pydantic_core

        try:
            default = None if isinstance(default, Iterator) else pydantic_core.to_jsonable_python(default)
        except Exception:
            return {}
    return {"default": default} if _worth_stating(default) else {}


def _worth_stating(default: object) -> bool:
    try:
        return jsontext.dumps(default) != "null"
    except ValueError:  # Infinity has no JSON form.
        return False


def standard(tool: str, schema: Json) -> Json:
    """A raw schema in standard spelling. Raises ConfigError if it describes no arguments."""
    try:
        copied = jsontext.loads(jsontext.dumps(schema))
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"{tool} cannot be a tool: its schema is not JSON ({error}).") from None
    if jsontext.depth(copied) > jsontext.MAX_DEPTH:
        raise ConfigError(f"{tool} cannot be a tool: its schema is nested more than {jsontext.MAX_DEPTH} deep.")
    spelt = rewrite(copied, _respell)
    if not isinstance(spelt, dict) or spelt.setdefault("type", "object") != "object":
        raise ConfigError(f"{tool} cannot be a tool: its schema must describe an object.")
    spelt.setdefault("properties", {})
    return spelt


def sound(part: Json) -> Json:
    """One subschema in the terms of draft 2020-12, without the keywords that no validator could read."""
    if isinstance(part.get("items"), list):
        part["prefixItems"], part["items"] = part["items"], part.pop("additionalItems", None)
    for limit in "minimum", "maximum":
        if part.get(exclusive := f"exclusive{limit.title()}") is True:
            part[exclusive] = part.pop(limit, None)
    if isinstance(needs := part.pop("dependencies", None), dict):
        part["dependentSchemas"] = {k: {"required": v} if isinstance(v, list) else v for k, v in needs.items()}
    part = {key: value for key, value in part.items() if key not in KINDS or type(value) in KINDS[key]}
    if "required" in part:
        part["required"] = list(dict.fromkeys(map(str, part["required"])))
    try:
        re.compile(part.get("pattern", ""))
    except (re.error, OverflowError):
        del part["pattern"]
    return {key: value for key, value in part.items() if value != [] or key not in (*HOLDS_LIST, "enum")}


def _respell(part: Json) -> Json:
    part = sound(part)
    if "type" in part:
        given = part["type"] if isinstance(part["type"], list) else [part["type"]]
        kinds = [TYPE_NAMES.get(str(kind).lower()) for kind in given]
        if part.pop("nullable", None) is True:
            kinds.append("null")
        if None in kinds:  # Such as "any".
            del part["type"]
        else:
            kinds = list(dict.fromkeys(kinds))
            part["type"] = kinds if len(kinds) > 1 or isinstance(part["type"], list) else kinds[0]
    if "enum" in part and all(isinstance(choice, str) for choice in part["enum"]):
        _reconcile(part)
    return part


def _reconcile(part: Json) -> None:
    """Choices in text, for a type that is not text, would let no value pass."""
    if part.get("type") == "array":
        items = part["items"] if isinstance(part.get("items"), dict) else {}
        part["items"] = {"enum": part.pop("enum")} | items
    elif part.get("type") in ("integer", "number", "boolean"):
        readings = []
        for choice in part["enum"]:
            with contextlib.suppress(ValueError):
                readings.append(jsontext.loads(choice.lower()))
        part |= {"type": [part["type"], "string"], "enum": [*readings, *part["enum"]]}
