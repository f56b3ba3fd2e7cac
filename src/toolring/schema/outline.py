"""A stranger's schema, in a form that is quick to check arguments against."""

import json
from typing import Any

from .walk import COMBINATORS, map_subschemas

# A regular expression can take minutes to compile or to match, and references can loop or double the work at each step.
# They can hide under many keywords, so the safe ones are listed.
KEPT = frozenset(
    (
        *("type", "nullable", "enum", "const", "properties", "required", "additionalProperties", *COMBINATORS),
        *("items", "prefixItems", "uniqueItems", "minItems", "maxItems", "minLength", "maxLength"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minProperties", "maxProperties"),
        *("$schema", "title", "description", "default", "examples", "format", "deprecated"),
    )
)


def outline(schema: Any) -> Any:
    """The schema with its other keywords moved into descriptions, where a model reads them and nothing runs them."""
    if not isinstance(schema, dict):
        return schema
    kept = map_subschemas({key: value for key, value in schema.items() if key in KEPT}, outline)
    if moved := {key: value for key, value in schema.items() if key not in KEPT}:
        rule = f"It must also match this schema: {json.dumps(moved, ensure_ascii=False)}"
        kept["description"] = f"{kept.get('description') or ''} {rule}".strip()
    if "patternProperties" in moved:  # Without their patterns, those names would count as additional.
        kept.pop("additionalProperties", None)
    return kept
