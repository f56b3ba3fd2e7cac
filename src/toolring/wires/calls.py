"""The names, ids and arguments of calls, in a form that every wire takes."""

import re
import secrets
import string

from .._util import jsontext
from .._util.jsontext import Json
from ..messages import Call
from .request import Request

WIRE_ID = re.compile(r"[A-Za-z0-9_-]+")
WIRE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


def wire_name(name: str) -> str:
    """Return the tool's name, changed if need be so that every provider accepts it."""
    if WIRE_NAME.fullmatch(name):
        return name
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if not re.match(r"[A-Za-z_]", safe):
        safe = f"_{safe}"
    return safe if len(safe) <= 64 else f"{safe[:55]}_{jsontext.fingerprint(name)[:8]}"


def wire_id(call_id: str, longest: int = 64) -> str:
    """Return the call's id, replaced by a hash if it is too long or has characters that some providers reject."""
    if len(call_id) <= longest and WIRE_ID.fullmatch(call_id):
        return call_id
    return f"call_{jsontext.fingerprint(call_id)}"


class CallReader:
    """Repairs the ids and arguments of one reply's calls, so that the provider accepts them when they are sent back."""

    def __init__(self, request: Request) -> None:
        self._earlier = request.used_ids
        self._seen: set[str] = set()

    def read(self, call_id: object, name: object, arguments: object) -> Call:
        call_id = jsontext.clean(str(call_id or "")).strip()
        while not call_id or call_id in self._earlier or call_id in self._seen:
            # Mistral's chat templates accept only ids of nine letters and digits.
            call_id = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(9))
        self._seen.add(call_id)
        name = jsontext.clean(str(name or "")).strip()
        try:
            return Call(call_id, name, _arguments(arguments))
        except (ValueError, RecursionError) as error:
            sent = f" You sent: {jsontext.shorten(arguments, 200)}" if isinstance(arguments, str) else ""
            problem = f"The arguments must be one JSON object, but {error}.{sent}"
            return Call(call_id, name, {}, jsontext.clean(problem))


def _arguments(value: object) -> Json:
    is_clean = isinstance(value, str) and value.isascii() and "\\u" not in value  # It can hold no lone surrogate.
    for _ in range(2):  # Some servers encode the arguments as JSON twice.
        if isinstance(value, str):
            try:
                value = jsontext.loads(value) if value.strip() else {}
            except ValueError as error:
                raise ValueError(f"they are not valid JSON ({error})") from None
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"they are a {type(value).__name__}")
    if jsontext.depth(value) > jsontext.MAX_DEPTH:
        raise ValueError(f"they are nested more than {jsontext.MAX_DEPTH} deep")
    cleaned: Json = value if is_clean else jsontext.loads(jsontext.dumps(value))
    return cleaned
