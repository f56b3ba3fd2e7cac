"""Take a user's settings out of the dict whose remainder goes into each request's body."""

import math
from typing import Any

from .._util.jsontext import Json
from ..errors import ConfigError


def take_number(settings: Json, name: str, kind: type, least: float) -> Any:
    value = settings.pop(name, None)
    if value is not None and not (type(value) in (int, kind) and least <= value < math.inf):
        number = "a whole number" if kind is int else "a number"
        raise ConfigError(f"{name} must be {number} of {least} or more, not {value!r}.")
    return value


def take_from_extra_body(settings: Json, name: str) -> Json:
    """Remove an object from `extra_body` and return it, so that a codec can merge it with its own values."""
    taken = settings.get("extra_body", {}).pop(name, {})
    if not isinstance(taken, dict):
        raise ConfigError(f"{name} in extra_body must be a dict, not a {type(taken).__name__}.")
    return taken
