"""A model's Markdown as HTML that is safe to put in the page: its own HTML stays text, and nothing is loaded."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)
OPERAND_END = re.compile(r"[A-Za-z0-9)\]]")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any other link stays as it was written. A relative one would lead into this server."""
        return bool(WEB_ADDRESS.match(url))


def _emphasis_or_arithmetic(state: StateInline, silent: bool) -> bool:
    """CommonMark reads `2**10 + 3**4` as bold text. Here, asterisks that follow an operand never open emphasis."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    if state.src[start] == "*" and start and OPERAND_END.match(state.src[start - 1]):
        for delimiter in state.delimiters[known:]:
            delimiter.open = False
            delimiter.close &= not state.src[state.pos : state.pos + 1].isdigit()
    return True


def _link(token: Token, address: str) -> Token:
    token.attrs = {"href": address, "title": address, "target": "_blank", "rel": "noopener noreferrer"}
    return token


def _without_images(tokens: list[Token]) -> list[Token]:
    """An image becomes a link to it or, inside another link, only its label."""
    shown, in_link = [], False
    for token in tokens:
        if token.type == "image":
            address = str(token.attrs["src"])
            label = Token("text", "", 0, content=f"image: {token.content or address}")
            link = [_link(Token("link_open", "a", 1), address), label, Token("link_close", "a", -1)]
            shown += link if address and not in_link else [label]
            continue
        if token.tag == "a":
            in_link = token.nesting == 1
            if in_link and (address := str(token.attrs.pop("href"))):
                _link(token, address)
        shown.append(token)
    return shown


def _fit_to_page(state: StateCore) -> None:
    for token in state.tokens:
        if token.children:
            token.children = _without_images(token.children)
        # A table's alignment comes as an inline style, which the Content-Security-Policy forbids.
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).removeprefix("text-align:")


_parser = _Parser("js-default", {"html": False, "breaks": True, "maxNesting": 20})
_parser.inline.ruler.at("emphasis", _emphasis_or_arithmetic)
_parser.core.ruler.push("fit_to_page", _fit_to_page)


def render(text: str) -> str:
    return str(_parser.render(text)).strip()
