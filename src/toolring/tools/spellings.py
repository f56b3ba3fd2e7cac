"""Find a text however a result writes it: in any case, spacing, quotes, Unicode form, or JSON or HTML escapes."""

import re
from html.entities import codepoint2name
from unicodedata import normalize

from .._util.jsontext import clean

QUOTES = "\"'\u2018\u2019\u201c\u201d"
# Letters that are equal but for their case, which `lower` and `upper` do not turn into each other.
ALIKE = (("ss", "ß"), ("\u03c3", "ς"), ("i", "İ", "\u0131"))
# JSON within JSON doubles the backslashes. Those before an escape may have been matched as the pattern's own.
ESCAPE = r"\\{0,32}+(?<=\\)"
SPACE = rf"(?>\s|{ESCAPE}(?:[nrt]|u00a0|u202f)|&nbsp;)"
PIECES = re.compile(
    rf"(?P<quotes>(?:\\*[{QUOTES}])+)|(?P<backslashes>\\+)|(?P<space>\s+)|(?P<separator>[,:])\s*|ss|.", re.IGNORECASE
)


def finder(pattern: str) -> re.Pattern[str]:
    plain = clean(re.sub(r"\\+u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), pattern))
    loose = "".join(map(_expression, PIECES.finditer(normalize("NFC", plain))))
    return re.compile(f"{re.escape(pattern)}|{loose}", re.IGNORECASE)


def _expression(piece: re.Match[str]) -> str:
    if piece["quotes"]:
        count = len(piece[0].replace("\\", ""))
        return f"{_any_of(set(QUOTES))}{{{count},{count * 2}}}"  # CSV doubles a quote.
    if piece["backslashes"]:
        return r"\\{1,32}+"
    if piece["space"]:
        # At the start, a repeat would scan a long run of spaces again from each of them.
        return f"{SPACE}+" if piece.start() else SPACE
    if piece["separator"]:
        return f"{piece['separator']}{SPACE}*"
    letters = next((group for group in ALIKE if piece[0].lower() in group), (piece[0],))
    cases = {case for one in (piece[0], *letters) for case in (one, one.lower(), one.upper())}
    return _any_of(cases | {normalize("NFD", case) for case in cases})


def _any_of(texts: set[str]) -> str:
    """The groups are atomic, since several spellings may match one place, and trying them all would take very long."""
    texts = {text for text in texts if not (text.isascii() and text.isupper())}
    return f"(?>{'|'.join(''.join(map(_written, text)) for text in sorted(texts, key=len, reverse=True))})"


def _written(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    code, units = ord(character), character.encode("utf-16-be").hex(" ", 2).split()
    forms = ["".join(f"{ESCAPE}u{unit}" for unit in units), f"&#0*{code};", f"&#x0*{code:x};"]
    if code > 0x7F:  # As Python prints bytes, and as `ascii` writes text.
        forms += ["".join(f"{ESCAPE}x{byte:x}" for byte in character.encode()), f"{ESCAPE}(?:x|u0*){code:x}"]
    if name := "apos" if character == "'" else codepoint2name.get(code):
        forms.append(f"&{name};")
    if character in "\"'/":
        forms.append(ESCAPE + character)
    return f"(?>{'|'.join(forms)}|{re.escape(character)})"
