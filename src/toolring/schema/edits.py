"""Check the arguments that a person gives for a call, where only the tool's schema is at hand."""

from .._util.jsontext import Json, shorten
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
