"""Keys inside a base URL: finding them, and a form of the URL that is safe to show or store."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from ...errors import ConfigError

HIDDEN = "***"  # This mask is valid in every part of a URL, so a browser's form accepts it.
# This splits any text into URL parts, since a mistyped URL can hold a key too.
PARTS = re.compile(
    r"(?P<scheme>[\w+.-]*://)?(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)(?P<query>.*)", re.DOTALL
)
PARAMETER = re.compile(r"(?<=[?&#])(?:(?P<name>[^&#=]*)=(?=[^&#=]))?(?P<value>[^&#]+)")
PRIVATE_NAME = re.compile(r"auth|key|token|secret|passw", re.IGNORECASE)
PUBLIC_NAME = re.compile(r"(api-?)?version|deployments|models|projects|locations", re.IGNORECASE)
LIKE_A_KEY = re.compile(r".{16}|(?=.*\d)(?=.*[a-z])[a-z\d]{12}|sk-.{5}", re.IGNORECASE)


def _parts(url: str) -> dict[str, str]:
    found = PARTS.fullmatch(url.strip())
    assert found
    return found.groupdict("")


def _is_key(name: str, value: str) -> bool:
    """Guess whether `value` is a key. `name` is its query parameter, or the path segment before it."""
    if PUBLIC_NAME.fullmatch(name):
        return False
    return bool(LIKE_A_KEY.match(value) or (len(value) >= 8 and PRIVATE_NAME.search(f"{name} {value}")))


def _segments(path: str) -> Iterator[tuple[str, bool]]:
    """Yield each segment of the path, and whether it looks like a key."""
    segments = path.split("/")
    return ((one, _is_key(before, one)) for before, one in zip(["", *segments], segments, strict=False))


def _shown_path(path: str) -> str:
    return "/".join(HIDDEN if is_key else segment for segment, is_key in _segments(path))


def keys_in(url: str) -> tuple[str, ...]:
    """Return the keys in a URL, both as written and percent-decoded, since a server may repeat either form."""
    parts = _parts(url)
    user, _, password = parts["login"].partition(":")
    keys = [password, user if not password or _is_key("", user) else ""]
    keys += [segment for segment, is_key in _segments(parts["path"]) if is_key]
    keys += [value for name, value in PARAMETER.findall(parts["query"]) if _is_key(name, value)]
    return tuple(dict.fromkeys(form for key in keys if key for form in (key, unquote(key))))


def shown_url(url: str) -> str:
    """Return the URL with its login, the keys in its path and its query's values masked."""

    def hide(found: re.Match[str]) -> str:
        return found[0] if PUBLIC_NAME.fullmatch(found["name"] or "") else found[0][: -len(found["value"])] + HIDDEN

    parts = _parts(url)
    login = f"{HIDDEN}@" if parts["login"] else ""
    return parts["scheme"] + login + parts["host"] + _shown_path(parts["path"]) + PARAMETER.sub(hide, parts["query"])


def bare_url(url: str) -> str:
    """Return the URL without its login and query, and with the keys in its path masked."""
    parts = _parts(url)
    return parts["scheme"] + parts["host"] + _shown_path(parts["path"])


def require_whole(url: str, advice: str) -> None:
    if HIDDEN in re.split(r"[/@?&#=]", url):
        raise ConfigError(f"In the base URL {shown_url(url)}, {HIDDEN} stands for a key that is not kept. {advice}")
