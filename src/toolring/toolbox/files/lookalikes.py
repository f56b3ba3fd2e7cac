"""Text that looks the same to a reader, and is not: finding it, and showing the difference."""

import json
import re
import unicodedata

SPACES = "\u00a0\u1680\u2000-\u200a\u202f\u205f\u2800\u3000"
# Joiners, marks of direction, soft hyphens, fillers, variation selectors and tags.
NO_WIDTH = (
    "\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff"  # All except tab and line feed.
PLAIN_FORMS = {
    re.compile(f"[{NO_WIDTH}]"): "",
    re.compile(f"[{SPACES}]"): " ",
    re.compile("[\u2010-\u2015\u2212]"): "-",
    re.compile("[\u2018\u2019\u02bc]"): "'",
    re.compile("[\u201c\u201d]"): '"',
}
# The Cyrillic and Greek letters that most fonts draw as Latin ones.
AS_LATIN = str.maketrans(
    "\u0430\u0441\u0435\u0456\u0458\u043e\u0440\u0455\u0445\u0443"
    "\u0410\u0412\u0421\u0415\u041d\u0406\u0408\u041a\u041c\u041e\u0420\u0405\u0422\u0425"
    "\u03bf\u03bd\u0391\u0392\u0395\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a7\u03a5\u0396",
    "aceijopsxyABCEHIJKMOPSTXovABEHIKMNOPTXYZ",
)
# A "⟨" that begins something like one of our marks is matched too, so that a file's text cannot fake a mark.
UNSEEN = re.compile(f"[{SPACES}{NO_WIDTH}{CONTROLS}]|⟨(?=U\\+|0x|CR⟩|tab⟩|space⟩|[\\d,]+ unchanged)")
MARKS = {"\r": "CR", "\t": "tab", " ": "space"}


def plain(text: str) -> str:
    """Return the text as it would be typed: ordinary spaces, hyphens and quotes, and nothing invisible."""
    if text.isascii():
        return text
    for characters, form in PLAIN_FORMS.items():
        text = characters.sub(form, text)
    return unicodedata.normalize("NFC", text)


def appearance(text: str) -> str:
    """Return a form that is equal for texts that look alike. Unlike `plain`, it merges letters across scripts."""
    return text if text.isascii() else unicodedata.normalize("NFKC", plain(text)).translate(AS_LATIN)


def mark(character: str) -> str:
    """Spell a character by its name or number, as in ⟨U+00A0⟩. A stray byte's surrogate is shown as that byte."""
    code = ord(character)
    number = f"0x{code - 0xDC00:02X}" if 0xDC80 <= code <= 0xDCFF else f"U+{code:04X}"
    return f"⟨{MARKS.get(character, number)}⟩"


def visible(text: str) -> str:
    """Replace each invisible character with its `mark`, for a person to read."""
    return UNSEEN.sub(lambda found: _escape_or_mark(found[0]), text)


def _escape_or_mark(character: str) -> str:
    """Control characters are spelled as the command line spells them everywhere else."""
    is_control = character != "\r" and unicodedata.category(character) == "Cc"
    return f"\\x{ord(character):02x}" if is_control else mark(character)


def visible_json(text: str) -> str:
    """Replace each invisible character in JSON text with its JSON escape."""
    return UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1], text)


def difference(given: str, actual: str) -> str:
    """Show a model how two texts differ, as escaped JSON strings that it can copy into its next call."""
    return f"You gave {json.dumps(given)}. Did you mean {json.dumps(actual)}?"
