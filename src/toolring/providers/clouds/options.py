"""What the clouds' adapters share: reading their configuration, and requiring their extras."""

import importlib.util
import os
import re

from ..._util.jsontext import Json
from ...errors import ConfigError

# Regions and projects become part of a host's name or a path, so they must not be able to change the rest of it.
REGION = re.compile(r"[a-z0-9-]+")
WORD = re.compile(r"\w[\w.:@+=,-]*", re.ASCII)


def take_option(settings: Json, name: str, *variables: str, form: re.Pattern[str] = WORD) -> str:
    """Remove a setting and return it, or else the first of the variables that is set, or else empty text."""
    found = {name: settings.pop(name, None)} | {one: os.environ.get(one, "").strip() for one in variables}
    for source, value in found.items():
        if value:
            if not (isinstance(value, str) and form.fullmatch(value)):
                raise ConfigError(f"{source} cannot be {value!r}: it is not a valid {name}.")
            return value
    return ""


def require_extra(extra: str, module: str) -> None:
    try:
        is_installed = importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent package is missing too.
        is_installed = False
    if not is_installed:
        raise ConfigError(f"{extra}: needs an extra. Run: pip install 'toolring[{extra}]'")
