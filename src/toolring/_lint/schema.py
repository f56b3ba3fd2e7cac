"""Rules about a tool's name and schema: size, validity, and what providers take."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

import jsonschema
import referencing

from .._util.jsontext import Json, dumps, shorten
from ..messages.sizes import text_size
from ..providers.base import wire_name
from ..schema.plain import LIMITS
from ..schema.portable import NOT_AT_ROOT, target_of
from ..schema.standard import COMBINATORS, KINDS, TYPE_NAMES, rewrite
from . import parameters
from .reading import ROOT, Definition, Fault, properties_of

MOST_LEVELS = 3
MOST_PARAMETERS = 12
MOST_TOKENS = 800
MOST_FORMS = 50  # References may go round.
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength")
NOT_STRICT = {"OpenAI": ("oneOf", "not"), "Anthropic": ("oneOf", "not", *BOUNDS)}
# A model that loses one of these no longer knows the value's shape. Lost limits matter less.
SHAPING = ("$ref", "oneOf", "allOf", "not", "if", "patternProperties", "dependentRequired", "prefixItems")
DROPPED = {"gemini": ("minLength", "maxLength", "uniqueItems", "minProperties", "maxProperties"), "ollama": LIMITS}
# The registry is empty, so that a $ref never makes a request.
CHECKING: Json = {"registry": referencing.Registry(), "format_checker": jsonschema.FormatChecker(["date"])}


def faults(tool: Definition, provider: str | None) -> Iterator[Fault]:
    root = tool.schema
    yield from _name_faults(tool)
    if (tokens := text_size(dumps([tool.name, tool.description, root]))) > MOST_TOKENS:
        reason = f"It costs about {tokens:,} tokens in every request; the limit is {MOST_TOKENS}."
        yield "token-cost", "description", reason, "Keep what decides a call; move lists and manuals to a lookup tool."
    if not isinstance(root, dict) or (root and _spelt(root).get("type") != "object"):
        yield "invalid-schema", ROOT, "Providers refuse a schema whose root is not an object.", '"type": "object"'
    elif root.get("type") == "OBJECT":  # Gemini's own dialect.
        root = rewrite(root, _spelt)
    parts = list(_walk(root))
    if deep := next((place for place, level, _, _ in parts if level > MOST_LEVELS), None):
        reason = f"It is nested more than {MOST_LEVELS} objects deep, where models misplace values."
        yield "deep-nesting", deep, reason, "Flatten it: address_city in place of address.city."
    first = {id(part): place for place, _, part, _ in reversed(parts)}  # Several references may lead to one part.
    for place, _, part, whole in (one for one in parts if first[id(one[2])] == one[0]):
        yield from _invalid(place, part, root)
        yield from _unsupported(place, part, tool, provider)
        yield from _object_faults(place, part, _forms(whole, root), root, tool.text)
        if part.get("default") is not None and (reason := _broken_default(part, root)):
            yield "bad-default", place, f"Its default breaks its own schema: {reason}.", "Give a valid one, or none."


def _spelt(part: Json) -> Json:
    """With its type in JSON Schema's own spelling."""
    return part | {"type": kind} if (kind := TYPE_NAMES.get(str(part.get("type")).lower())) else part


def _required(part: Json) -> list[str]:
    return list(map(str, part["required"])) if isinstance(part.get("required"), list) else []


def _branches(part: Json, root: Json) -> list[Any]:
    """The schemas that describe the same value as this one."""
    inner = [branch for key in COMBINATORS if isinstance(part.get(key), list) for branch in part[key]]
    return [*inner, target_of(root, str(part.get("$ref")))]


def _walk(root: Any) -> Iterator[tuple[str, int, Json, Json]]:
    """Each subschema with its place, how many objects hold it, and the schema of which it is a branch."""
    queue: deque[tuple[str, int, Any, Any]] = deque([(ROOT, 0, root, root)])
    seen = set()
    while queue:
        place, level, part, whole = queue.popleft()
        if isinstance(part, dict) and (key := (id(part), min(level, MOST_LEVELS + 1))) not in seen:
            seen.add(key)
            yield place, level, part, whole
            queue += [(place, level, branch, whole) for branch in _branches(part, root)]
            queue += [(f"{place}.{name}", level + 1, form, form) for name, form in properties_of(part).items()]
            queue += [(f"{place}[]", level, part.get(key), part.get(key)) for key in ("items", "additionalProperties")]


def _forms(part: Any, root: Json) -> list[Json]:
    """A parameter's schema, with its branches and items."""
    forms = [part] if isinstance(part, dict) else []
    for form in forms:
        if len(forms) < MOST_FORMS:
            forms += [one for one in (*_branches(form, root), form.get("items")) if isinstance(one, dict)]
    return forms


def _invalid(place: str, part: Json, root: Json) -> Iterator[Fault]:
    for key, value in part.items():
        wrong_kind = KINDS.get(key) and type(value) not in KINDS[key]
        if wrong_kind or (key == "enum" and not value) or (key == "$ref" and target_of(root, value) is None):
            reason = f'"{key}" cannot be {shorten(dumps(value), 60)}.'
            yield "invalid-schema", place, reason, f'Give "{key}" a value that JSON Schema 2020-12 allows here.'
    for kind in part["type"] if isinstance(part.get("type"), list) else [part.get("type", "null")]:
        if (meant := TYPE_NAMES.get(str(kind).lower(), "string")) != kind:
            yield "invalid-schema", place, f"JSON Schema has no type {shorten(dumps(kind), 60)}.", f'"type": "{meant}"'


def _object_faults(place: str, part: Json, forms: list[Json], root: Json, about_tool: str) -> Iterator[Fault]:
    properties, context = properties_of(part), f"{parameters.description(forms)} {about_tool}"
    if len(properties) > MOST_PARAMETERS:
        reason = f"It has {len(properties)} parameters; the limit is {MOST_PARAMETERS}."
        yield "too-many-parameters", place, reason, "Split the tool by task, or drop what a model need not choose."
    for name in _required(part):
        if not any(name in properties_of(form) or "patternProperties" in form for form in (part, *forms)):
            reason = f"{name} is required, but no parameter has that name."
            yield "unknown-required", place, reason, f'Add {name} to "properties", or correct it in "required".'
    for name, form in properties.items():
        if isinstance(form, dict | bool):
            yield from parameters.faults(f"{place}.{name}", name, _forms(form, root), context)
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
        elif key in NOT_STRICT.get(tool.strict, ()):
            yield rule, place, f'{tool.strict} refuses "{key}" in a strict tool.', f"Remove it. {in_words}"
        elif key in SHAPING and provider in (None, "ollama") and not tool.python:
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
        validator = jsonschema.Draft202012Validator(root, **CHECKING).evolve(schema=rewrite(part, _spelt))
        error = next(validator.iter_errors(part["default"]), None)
    except Exception:  # The schema itself is broken, which is another rule's finding.
        return ""
    return shorten(error.message, 160) if error else ""
