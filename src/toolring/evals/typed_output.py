"""Typed answers in a file of cases, which has a JSON Schema where an Agent has a type."""

import json
import re
from typing import Annotated, Any

from .._util.jsontext import Json
from ..entries import Setup
from ..schema.simplified import simplify

# The loop adds this paragraph to the system prompt of an agent with `output`.
INSTRUCTION = re.compile(r"\s*When you have all that you need,[^\n]*? It must match this JSON Schema: (.*)")
FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL | re.IGNORECASE)


def system_and_schema(setup: Setup) -> tuple[str, Json | None]:
    """The system prompt without the request for a typed answer, and that answer's schema."""
    system, own = setup.system or "", len(setup.own_system)
    if found := INSTRUCTION.match(system, own):
        return (system[:own] + system[found.end() :]).strip(), json.loads(found[1])
    return system, None


def value_of(answer: str) -> Any:
    """An answer that is not JSON stands for itself, as a date or an enum's value may."""
    answer = answer.strip()
    if fenced := FENCED.fullmatch(answer):
        answer = fenced[1].strip()
    try:
        return json.loads(answer, strict=False)
    except (ValueError, RecursionError):
        return answer


def type_for(schema: Json) -> Any:
    """A type for `Agent(output=)` that takes what the schema does. Raises ValueError if that is no JSON Schema."""
    import jsonschema
    import pydantic
    import referencing

    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(error.message) from None
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())  # This one fetches nothing.

    def checked(value: Any) -> Any:
        if error := next(validator.iter_errors(value), None):
            raise ValueError(f"{error.json_path}: {error.message}")
        return value

    shown = simplify(schema) if "$defs" in schema else schema  # pydantic refuses references that it did not make.
    return Annotated[Any, pydantic.WithJsonSchema(shown), pydantic.AfterValidator(checked)]
