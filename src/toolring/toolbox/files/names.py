"""How a path is written in a listing, and how a model's copy of it is read back."""

import ast
import re
from contextlib import suppress

# What would break a line of a listing, reorder it, or be taken for a separator.
NEEDS_QUOTES = re.compile(r"[\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
QUOTED = re.compile(r"""(?<![^/])('[^']*(?:(?<=\\)'[^']*)*'|"[^"]*")(?![^/])""")


def printable(path: str) -> str:
    """Return the path, quoted as a Python string if it would garble a listing. Every tool takes either form."""
    return repr(path) if NEEDS_QUOTES.search(path) else path


def path_from(spelling: str) -> str:
    """Read a path as a model wrote it: remove the quotes that `printable` adds, and turn backslashes into "/"."""
    return "".join(map(_unquoted, QUOTED.split(spelling)))


def _unquoted(part: str) -> str:
    if QUOTED.fullmatch(part) and _has_only_our_escapes(part):
        with suppress(SyntaxError, ValueError):
            if isinstance(path := ast.literal_eval(part), str) and printable(path) == part:
                return path
    return part.replace("\\", "/")


def _has_only_our_escapes(part: str) -> bool:
    """Whether every escape is one that `repr` writes. `literal_eval` would print a warning for any other."""
    return all(letter in "\\'nrtxuU" for letter in re.findall(r"\\(.)", part))
