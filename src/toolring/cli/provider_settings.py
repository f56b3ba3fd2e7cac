"""`--set KEY=VALUE`: reading provider settings, and telling which of them a session may remember."""

import re
from collections.abc import Iterable

import click

from .._util import jsontext
from .._util.jsontext import Json
from .._util.keys import known_keys, mask
from ..agent import require_provider_settings
from ..errors import ConfigError
from ..providers.transport.addresses import keys_in

SECRET_NAME = re.compile(r"auth|key|token(?!s)|secret|passw|cookie|credential|signature", re.IGNORECASE)
SECRET_TEXT = re.compile(r"\S:\S*@|\bbearer\s|\bsk-", re.IGNORECASE)


def _checked(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.match(r"[A-Za-z_][\w.-]*=", pair) for pair in given):
        # The value is not quoted, since it may be a secret.
        raise click.BadParameter('write KEY=VALUE, such as max_tokens=4000 or \'reasoning={"effort": "low"}\'')
    try:
        require_provider_settings({name: v for name, v in values_of(given).items() if name != "api_key"}, "--set")
    except ConfigError as error:
        raise click.BadParameter(str(error)) from None
    return given


set_option = click.option(
    "--set",
    "provider_settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_checked,
    help="A provider setting. The value is JSON, or else text.",
)


def latest_of(pairs: Iterable[str]) -> tuple[str, ...]:
    """Keep the last KEY=VALUE for each key."""
    return tuple({pair.partition("=")[0]: pair for pair in pairs}.values())


def values_of(pairs: Iterable[str]) -> Json:
    values: Json = {}
    for name, _, text in (pair.partition("=") for pair in pairs):
        try:
            values[name] = text if name == "api_key" else jsontext.loads(text)
        except (ValueError, RecursionError):
            values[name] = text
    return values


def holds_secret(value: object, name: str = "") -> bool:
    """Guess whether a setting's value holds a secret, from the names on the way to each text and from the text."""
    if isinstance(value, dict):
        return any(holds_secret(inner, f"{name} {key}") for key, inner in value.items())
    if isinstance(value, list):
        return any(holds_secret(inner, name) for inner in value)
    if not isinstance(value, str):
        return False
    is_keyed_url = "://" in value and bool(keys_in(value))
    return bool(
        SECRET_NAME.search(name) or SECRET_TEXT.search(value) or is_keyed_url or mask(value, known_keys()) != value
    )
