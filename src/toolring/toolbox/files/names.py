"""How a path is listed, and how what was listed is read back."""

import ast
import re
from contextlib import suppress

# What would break a line of a listing, reorder it, or be taken for a separator.
NEEDS_QUOTES = re.compile(r"[\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
QUOTED = re.compile(r"""(?<![^/])('[^']*(?:(?<=\\)'[^']*)*'|"[^"]*")(?![^/])""")


def printable(path: str) -> str:
    """The path as it is, or in Python's quotes if it could pass for two. Every tool takes either form."""
    return repr(path) if NEEDS_QUOTES.search(path) else path


def path_from(spelling: str) -> str:
    """With "/" between the names, and without the quotes of `printable`."""
    return "".join(map(_unquoted, QUOTED.split(spelling)))


def _unquoted(part: str) -> str:
    if QUOTED.fullmatch(part) and _has_only_our_escapes(part):
        with suppress(SyntaxError, ValueError):
            if isinstance(path := ast.literal_eval(part), str) and printable(path) == part:
                return path
    return part.replace("\\", "/")


def _has_only_our_escapes(part: str) -> bool:
    """Python warns of an escape that it does not know."""
    return all(letter in "\\'nrtxuU" for letter in re.findall(r"\\(.)", part))
