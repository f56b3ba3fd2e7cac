"""Check and repair a conversation in one pass, so that the findings and the repair cannot disagree."""

from typing import Any

from .anthropic import Anthropic
from .document import Document
from .findings import Finding
from .openai import Chat, Responses
from .rules import Rules

FORMS: dict[str, type[Rules]] = {"anthropic": Anthropic, "openai-chat": Chat, "openai-responses": Responses}


def review(conversation: object, lines: list[int] | None = None) -> tuple[list[Finding], Any]:
    """The findings, and a repaired copy. `lines` gives each entry's line number in a file."""
    document = Document(conversation, lines)
    rules = FORMS[document.form](document)
    findings, repaired = rules.apply(), document.rebuilt()
    if findings and not rules.calls and (plain := Document(repaired)).form != document.form:
        # The repair removed the last thing that showed which API the conversation is for. It will now be taken for
        # another API's, so it must pass that API's rules too.
        FORMS[plain.form](plain).apply()
        repaired = plain.rebuilt()
    return findings, repaired
