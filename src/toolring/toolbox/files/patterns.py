"""Globs and regular expressions, compiled by a library whose matching takes a time limit."""

import math
import re
from contextlib import suppress

import regex
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from ...errors import ToolError

Pattern = regex.Pattern[str]

LONGEST, MOST_REPEATS = 1_000, 100_000
UNBOUNDED = re.compile(r"(?<!\\)(\\\\)*\(\?(\w*x|R|[-+]?\d|&|P[>&])")  # Comments can hide counts; recursion is endless.


def ignore_rule(line: str, flags: int = 0) -> tuple[Pattern, bool]:
    """Compile a line of .gitignore. Return its pattern, and False if the line is a "!" exception.

    The pattern matches a path itself, and not the paths below it.
    """
    source, ignores = GitIgnoreSpecPattern.pattern_to_regex(re.sub(r"/\*\*(?=/?$)", "/**/*", line[:LONGEST]))
    with suppress(regex.error):
        if isinstance(source, str):
            return regex.compile(source + r"\Z" if "(?P<" in source else source, flags), bool(ignores)
    raise ValueError(line)


def globs(glob: str, anchored: bool) -> list[Pattern]:
    """Compile a glob into one pattern for each choice in {a,b}. A plain word matches any name that contains it."""
    if not re.search(r"[*?[{]", glob):
        glob = f"*{glob}*" if glob.strip(".") else "**"
    braces = re.fullmatch(r"([^{]*)\{([^{}]*)\}(.*)", glob[:LONGEST])
    choices = [braces[1] + choice + braces[3] for choice in braces[2].split(",")] if braces else [glob]
    lead = "/" if anchored or "/" in glob else "**/"
    try:
        return [ignore_rule(lead + choice, regex.IGNORECASE)[0] for choice in choices]
    except ValueError:
        raise ToolError("The pattern is not a glob. Give one such as *.md or src/**/*.py.") from None


def expression(pattern: str) -> Pattern | None:
    """Compile a regular expression, or return None if it is not valid. One that is too costly is refused."""
    if not 0 < len(pattern) <= LONGEST:
        raise ToolError(f"The pattern must have 1 to {LONGEST:,} characters.")
    if _repeats(pattern) > MOST_REPEATS or UNBOUNDED.search(pattern):
        raise ToolError("The pattern is too complex. Use fewer and smaller {n} repeats, no (?x) and no recursion.")
    with suppress(regex.error, ValueError, KeyError, RecursionError):
        return regex.compile(pattern, regex.MULTILINE, cache_pattern=False)
    return None


def literal(text: str) -> Pattern:
    return regex.compile(regex.escape(text))


def _repeats(pattern: str) -> int:
    """Return an upper bound on the repeats that {n} counts make. Compiling expands each one, with no time limit."""
    counts = re.findall(r"(?<=(.))\{(\d+)(?:,\d*)?\}", pattern, re.DOTALL)
    of_groups = math.prod(int(count) + 1 for after, count in counts if after in ")}") << pattern.count(")+")
    return of_groups * (1 + sum(int(count) for after, count in counts if after not in ")}"))
