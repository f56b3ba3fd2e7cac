"""A short name for a call, such as `Read src/app.py`, by which a person knows its result on a bill."""

from .._util.jsontext import shorten
from ..messages import Call

LONGEST = 80
# The arguments that say most about a call, the most telling first. Without one, its first text serves.
TELLING = ("file_path", "notebook_path", "command", "cmd", "pattern", "query", "url", "path", "description")
SHELL_FLAGS = ("-c", "-lc")


def label_of(call: Call, folder: str = "") -> str:
    """A path within `folder` is given from there."""
    values = (*(call.arguments.get(name) for name in TELLING), *call.arguments.values())
    text = next(filter(None, map(_as_text, values)), "")[: LONGEST * 8]
    if folder := folder.rstrip("/\\"):
        text = text.removeprefix(f"{folder}/").removeprefix(f"{folder}\\")
    return shorten(f"{call.name} {text}", LONGEST)


def _as_text(value: object) -> str:
    match value:
        case str():
            return value.strip()
        case [str(), str(flag), str(script)] if flag in SHELL_FLAGS:
            return script
        case [str(), *_]:
            return " ".join(map(str, value[:20]))
    return ""
