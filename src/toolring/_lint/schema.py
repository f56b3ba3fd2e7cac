"""Rules about a tool's name and schema: size, validity, and what providers take."""

import re
from collections.abc import Iterator

import jsonschema
import referencing

from .._util.jsontext import Json, dumps, shorten
from ..messages.sizes import text_size
from ..schema.portable import NOT_AT_ROOT
from ..schema.simplified import LIMITS
from ..schema.standard import KEYWORD_TYPES, TYPE_NAMES
from ..schema.walk import locations, resolve_ref, rewrite, variants
from ..wires.calls import wire_name
from . import parameters
from .reading import ROOT, Definition, Fault, properties_of

MAX_DEPTH = 3
MAX_PARAMETERS = 12
MAX_TOKENS = 800
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength")
REFUSED_IF_STRICT = {"OpenAI": ("oneOf", "not"), "Anthropic": ("oneOf", "not", *BOUNDS)}
# If a provider drops one of these keywords, the model no longer knows the structure of the value.
STRUCTURAL = ("$ref", "oneOf", "allOf", "not", "if", "patternProperties", "dependentRequired", "prefixItems")
DROPPED = {"gemini": ("minLength", "maxLength", "uniqueItems", "minProperties", "maxProperties"), "ollama": LIMITS}
# The registry is empty, so that a $ref never makes a request.
VALIDATOR_OPTIONS: Json = {"registry": referencing.Registry(), "format_checker": jsonschema.FormatChecker(["date"])}


def faults(tool: Definition, provider: str | None) -> Iterator[Fault]:
    root = tool.schema
    yield from _name_faults(tool)
    if (tokens := text_size(dumps([tool.name, tool.description, root]))) > MAX_TOKENS:
        reason = f"It costs about {tokens:,} tokens in every request; the limit is {MAX_TOKENS}."
        yield "token-cost", "description", reason, "Keep what decides a call; move lists and manuals to a lookup tool."
    if not isinstance(root, dict) or (root and _with_standard_type(root).get("type") != "object"):
        yield "invalid-schema", ROOT, "Providers refuse a schema whose root is not an object.", '"type": "object"'
    elif root.get("type") == "OBJECT":  # Gemini writes the names of types in capitals.
        root = rewrite(root, _with_standard_type)
    parts = [(ROOT + at.path, at.depth, at.schema, at.outer) for at in locations(root, MAX_DEPTH)]
    if deep := next((place for place, level, _, _ in parts if level > MAX_DEPTH), None):
        reason = f"It is nested more than {MAX_DEPTH} objects deep, where models misplace values."
        yield "deep-nesting", deep, reason, "Flatten it: address_city in place of address.city."
    first = {id(part): place for place, _, part, _ in reversed(parts)}  # Several references may lead to one part.
    for place, _, part, outer in (one for one in parts if first[id(one[2])] == one[0]):
        yield from _invalid(place, part, root)
        yield from _unsupported(place, part, tool, provider)
        yield from _object_faults(place, part, variants(root, outer), root, tool.text)
        if part.get("default") is not None and (reason := _broken_default(part, root)):
            yield "bad-default", place, f"Its default breaks its own schema: {reason}.", "Give a valid one, or none."


def _with_standard_type(part: Json) -> Json:
    """The subschema with its type in JSON Schema's own spelling."""
    return part | {"type": kind} if (kind := TYPE_NAMES.get(str(part.get("type")).lower())) else part


def _required(part: Json) -> list[str]:
    return list(map(str, part["required"])) if isinstance(part.get("required"), list) else []


def _invalid(place: str, part: Json, root: Json) -> Iterator[Fault]:
    for key, value in part.items():
        wrong_kind = KEYWORD_TYPES.get(key) and type(value) not in KEYWORD_TYPES[key]
        if wrong_kind or (key == "enum" and not value) or (key == "$ref" and resolve_ref(root, value) is None):
            reason = f'"{key}" cannot be {shorten(dumps(value), 60)}.'
            yield "invalid-schema", place, reason, f'Give "{key}" a value that JSON Schema 2020-12 allows here.'
    for kind in part["type"] if isinstance(part.get("type"), list) else [part.get("type", "null")]:
        if (meant := TYPE_NAMES.get(str(kind).lower(), "string")) != kind:
            yield "invalid-schema", place, f"JSON Schema has no type {shorten(dumps(kind), 60)}.", f'"type": "{meant}"'


def _object_faults(place: str, part: Json, schemas: list[Json], root: Json, about_tool: str) -> Iterator[Fault]:
    properties, context = properties_of(part), f"{parameters.description(schemas)} {about_tool}"
    if len(properties) > MAX_PARAMETERS:
        reason = f"It has {len(properties)} parameters; the limit is {MAX_PARAMETERS}."
        yield "too-many-parameters", place, reason, "Split the tool by task, or drop what a model need not choose."
    for name in _required(part):
        if not any(name in properties_of(form) or "patternProperties" in form for form in (part, *schemas)):
            reason = f"{name} is required, but no parameter has that name."
            yield "unknown-required", place, reason, f'Add {name} to "properties", or correct it in "required".'
    for name, form in properties.items():
        if isinstance(form, dict | bool):
            yield from parameters.faults(f"{place}.{name}", name, variants(root, form), context)
        else:
            yield "invalid-schema", f"{place}.{name}", f"{name} is not a schema.", '{"type": "…", "description": "…"}'


def _name_faults(tool: Definition) -> Iterator[Fault]:
    if not isinstance(tool.name, str) or wire_name(tool.name) != tool.name:
        reason = "Not every provider takes this name: use 1 to 64 of a-z, A-Z, 0-9, _ and -, and start with a letter."
        better = wire_name(tool.label) if tool.name == tool.label and tool.label.isascii() else "Such as get_weather."
        yield "invalid-name", "name", reason, better
    for name in properties_of(tool.schema):
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
            reason = f"Anthropic refuses the parameter name {name!r}."
            yield "invalid-name", f"{ROOT}.{name}", reason, "Use 1 to 64 of a-z, A-Z, 0-9, _, . and -."


def _unsupported(place: str, part: Json, tool: Definition, provider: str | None) -> Iterator[Fault]:
    rule, in_words = "unsupported-keyword", "State the rule in the description."
    for key in part:
        if place == ROOT and key in NOT_AT_ROOT:
            yield rule, place, f'Providers refuse "{key}" at the root.', f"List each parameter. {in_words}"
        elif key in REFUSED_IF_STRICT.get(tool.strict, ()):
            yield rule, place, f'{tool.strict} refuses "{key}" in a strict tool.', f"Remove it. {in_words}"
        elif key in STRUCTURAL and provider in (None, "ollama") and not tool.python:
            yield rule, place, f'Ollama silently drops "{key}".', "Write it out with properties, items and anyOf."
        elif provider and key in DROPPED.get(provider, ()) and str(part[key]) not in str(part.get("description")):
            yield rule, place, f'{provider.title()} silently drops "{key}".', in_words
    if part.get("type") == "array" and not part.keys() & {"items", "prefixItems"}:
        yield rule, place, "OpenAI refuses an array with no items.", '"items": {"type": "string"}'
    if tool.strict and "properties" in part and part.get("additionalProperties") is not False:
        yield rule, place, "A strict tool must close every object.", '"additionalProperties": false'
    if tool.strict == "OpenAI" and (optional := properties_of(part).keys() - _required(part)):
        yield rule, place, f"A strict tool must require {', '.join(sorted(optional))}.", "Require it, and allow null."


def _broken_default(part: Json, root: Json) -> str:
    try:
        validator = jsonschema.Draft202012Validator(root, **VALIDATOR_OPTIONS).evolve(
            schema=rewrite(part, _with_standard_type)
        )
        error = next(validator.iter_errors(part["default"]), None)
    except Exception:  # The schema itself is broken, which is another rule's finding.
        return ""
    return shorten(error.message, 160) if error else ""
