"""Check the arguments that a person gives for a call, where only the tool's schema is at hand."""

from typing import Any

from .._util.jsontext import Json, fingerprint, shorten
from ..errors import ConfigError
from .coercion import Coercion


def fitted(tool: str, arguments: Json, schema: Json) -> Json:
    """The arguments in the types that the schema asks for. Raises ConfigError if they do not fit it."""
    import jsonschema
    import referencing

    # A schema that was read from a function does not say that the function takes no other names.
    is_closed = "properties" in schema and "additionalProperties" not in schema
    closed = {"unevaluatedProperties": False} | schema if is_closed else schema
    # The registry is empty, so that a $ref never makes a request.
    validator = jsonschema.Draft202012Validator(closed, registry=referencing.Registry())
    if not validator.is_valid(arguments):
        arguments = Coercion(arguments, schema).arguments
    if error := jsonschema.exceptions.best_match(validator.iter_errors(arguments)):
        place = "".join(f"{key}: " for key in error.absolute_path)
        raise ConfigError(f"These arguments do not fit {tool}. {place}{shorten(error.message, 300)}.")
    return arguments


def is_edit(given: Json, asked: Json) -> bool:
    """A browser sends 49.0 back as 49, which is no edit. True for 1 is one, though the two are equal in Python."""
    return fingerprint(canonical(given)) != fingerprint(canonical(asked))


def canonical(value: Any) -> Any:
    """The value with whole floats as integers, so that 2.0 and 2 give the same JSON."""
    if isinstance(value, dict):
        return {name: canonical(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(canonical, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
