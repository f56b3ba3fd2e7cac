"""Take the parameters' entries out of a docstring. All else stays in the description, word for word.

`docstring_parser` reads each entry. It is never given the whole docstring, because it drops or rewrites the text that
it does not understand, such as a paragraph after `Args:`. This module therefore finds where the entries start and end.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Style = Literal["GOOGLE", "NUMPYDOC", "REST"]

HEADING = re.compile(
    r"[#* ]*(?:(?:keyword |other |optional )?(?:args|arguments?|param(?:eter)?s?)|kwargs|inputs?|attributes"
    r"|参数|參數|引数)[*:： ]*",
    re.IGNORECASE,
)
UNDERLINE = re.compile(r"\s*(-{3,}|={3,})\s*")
SPHINX_FIELD = re.compile(r"[:@](?:param|parameter|arg|argument|key|keyword|type) ")
# Each pair rewrites a common way to start an entry into the spelling that the library reads.
RESPELLINGS: dict[Style, tuple[tuple[str, str], ...]] = {
    "GOOGLE": (
        (r"^(?:[-*] +)?[`*]*(\w+)[`*]* *", r"\1"),  # This removes Markdown's bullets and emphasis.
        (r"^(\w+)[(（](.*?)[)）] *(?:[:：]|-+ )", r"\1(\2):"),
        (r"^(\w+)(?:：|-+ )", r"\1:"),
    ),
    "NUMPYDOC": (),
    "REST": (
        (r"^[:@]([^:：]+)[:：]", r":\1:"),
        # The library takes a type with spaces only from a `:type:` field, and that only beside a `:param:` field.
        (r"^:type +(\w+) *:", r":param \1:\n:type \1:"),
        (r"^:\w+ +([^:\s][^:]*) (\w+) *:", r":type \2: \1\n:param \2:"),
    ),
}
STANDARD_HEADINGS: dict[Style, str] = {"GOOGLE": "Args:\n    ", "NUMPYDOC": "Parameters\n----------\n", "REST": ""}


@dataclass
class Docstring:
    """A tool's description, and the text and the type that are documented for each parameter's name."""

    description: str = ""
    texts: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)


class _Entry(NamedTuple):
    names: list[str]  # In NumPy style, several parameters may share an entry.
    text: str
    type_name: str


def read_docstring(text: str, names: Collection[str]) -> Docstring:
    """Read Google, NumPy or Sphinx style. Only entries for these `names` are taken out."""
    doc, lines = Docstring(), text.splitlines()
    kept: list[str] = []
    heading: list[str] = []  # A section's heading stays in the description only if some text under it does.
    section: Style | None = None
    margin = at = 0
    while at < len(lines):
        line, at = lines[at], at + 1
        underlined = bool(line.strip() and at < len(lines) and UNDERLINE.fullmatch(lines[at]))
        if HEADING.fullmatch(line.strip()):
            heading, margin = lines[at - 1 : at + underlined], _indent(line)
            section, at = "NUMPYDOC" if underlined else "GOOGLE", at + underlined
            continue
        style: Style | None = "REST" if SPHINX_FIELD.match(line.strip()) else section
        # The last condition saves loading the library for a line that names no parameter.
        if style and not underlined and any(name in line for name in names):
            end = _end_of_entry(lines, at, _indent(line))
            entry = _parse_entry(line, lines[at:end], style)
            if entry and all(name in names for name in entry.names):
                _add(doc, entry)
                at = end
                continue
        if line.strip():
            section_ended = underlined or (section == "GOOGLE" and _indent(line) <= margin)
            if not section_ended or not doc.texts:
                kept += heading
            heading, section = [], None if section_ended else section
        kept.append(line)
    doc.description = re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in kept)).strip()
    return doc


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _end_of_entry(lines: list[str], start: int, indent: int) -> int:
    """The index after the last line that continues an entry, which is a line with a deeper indent."""
    end = start
    for at in range(start, len(lines)):
        if lines[at].strip():
            if _indent(lines[at]) <= indent:
                break
            end = at + 1
    return end


def _parse_entry(first: str, continuation: list[str], style: Style) -> _Entry | None:
    """What the library reads in these lines, or None if they are not a parameter's entry."""
    import docstring_parser  # It is imported here so that `import toolring` loads no dependency.

    first = first.strip()
    for pattern, replacement in RESPELLINGS[style]:
        first = re.sub(pattern, replacement, first)
    # In Google style the library ends the type at its first colon, so such an entry is given to it as Sphinx fields.
    if style == "GOOGLE" and (typed := re.fullmatch(r"(\w+)\((.*?)\):(.*)", first)) and ":" in typed[2]:
        first, style = f":type {typed[1]}: {typed[2]}\n:param {typed[1]}: {typed[3]}", "REST"
    # The library ignores the indent of the first line, so an empty line comes first.
    source = f"\n{STANDARD_HEADINGS[style]}{first}\n        {_one_line(' '.join(continuation))}"
    try:
        (found,) = docstring_parser.parse(source, docstring_parser.DocstringStyle[style]).params
    except (docstring_parser.ParseError, ValueError):
        return None
    names = [name.strip() for name in found.arg_name.split(",")]
    return _Entry(names, _one_line(found.description or ""), _one_line(found.type_name or ""))


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _add(doc: Docstring, entry: _Entry) -> None:
    for name in entry.names:
        doc.texts[name] = f"{doc.texts.get(name, '')} {entry.text}".strip()
        if entry.type_name:
            doc.types[name] = entry.type_name
