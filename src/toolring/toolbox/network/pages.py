"""A web page as readable text."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from lxml import etree

from ...errors import ToolError
from ..files.text import encoding_of, is_text

UNREAD = ("script", "style", "template", "svg", "nav", "select", "iframe")
BLOCKS = "title p div section article header footer main aside blockquote pre ul ol dt dd table tr br hr figcaption"
MARKS = dict.fromkeys(BLOCKS.split(), "") | {f"h{n}": "#" * n + " " for n in range(1, 7)} | {"li": "- "}
DECLARED = re.compile(rb"""(?i)<meta[^>]{0,200}charset=["']?([\w-]+)""")
BINARY = re.compile(r"(image|audio|video|font)/|application/(pdf|zip)")
KEPT_SPACE = "\ue000"  # Stands for a space of preformatted text, until the others are collapsed.


def readable(data: bytes, media_type: str, charset: str | None, url: str) -> str:
    declared = DECLARED.search(data, 0, 4096)
    charset = charset or (declared[1].decode() if declared else encoding_of(data))
    if BINARY.match(media_type) or not (is_text(data) or "16" in charset):
        raise ToolError(f"The page is {media_type}, not text. Only HTML, JSON and other text can be read.")
    try:
        text = data.decode(charset, "replace").removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        raise ToolError(f"The page is in the encoding {charset:.40}, which is not known.") from None
    return _from_html(text, url) if "html" in media_type else text


def _from_html(text: str, url: str) -> str:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    text = re.sub(r"(?i)</(body|html)\s*>", "", text)  # Browsers also show the text after these tags.
    if (root := etree.fromstring(text.encode(errors="replace"), parser)) is None:
        return ""
    parts, preformatted = [], 0
    for event, node in (walk := etree.iterwalk(root, ("start", "end"))):
        starts = event == "start"
        preformatted += (node.tag == "pre") * (1 if starts else -1)
        if starts and (node.tag in UNREAD or node.get("hidden") is not None):
            walk.skip_subtree()
            continue
        if node.tag in MARKS:
            parts.append("\n" + MARKS[node.tag] * starts)
        elif starts and node.tag in ("td", "th") and node.getprevious() is not None:
            parts.append(" | ")
        elif not starts and node.tag == "a" and (link := node.get("href", "#"))[:1] != "#":
            with suppress(ValueError):
                parts += [f" ({whole})"] if (whole := urljoin(url, link)).startswith("http") else []
        words = (node.text if starts else node.tail) or ""
        parts.append(words.expandtabs().replace(" ", KEPT_SPACE) if preformatted else re.sub(r"\s+", " ", words))
    if any(error.level_name == "FATAL" for error in parser.error_log):
        parts.append("\n[The rest of the page is too deeply nested to read.]")
    lines = (" ".join(line.split()) for line in "".join(parts).split("\n"))
    return "\n".join(line for line in lines if line not in ("", "-")).replace(KEPT_SPACE, " ")
