"""A store's address, as it may be shown."""

import re
from urllib.parse import unquote

# Only a URL in which there is no doubt where the password ends.
URL = re.compile(r"([\w+]+)://(?:([^:/?@]*)(?::[^/?@]*)?@)?([^?@]*)(?:\?([^@]*))?")
_SECRET = re.compile("password|secret|scram", re.IGNORECASE)


def shown_store(where: str) -> str:
    """A path as it is, and a URL without its password."""
    if "://" not in where:
        return where
    if not (url := URL.fullmatch(where)):
        return "URL"
    scheme, user, place, query = url.groups("")
    kept = "&".join(pair for pair in query.split("&") if not _SECRET.search(unquote(pair.partition("=")[0])))
    return f"{scheme}://{user and f'{user}@'}{place}{kept and f'?{kept}'}"
