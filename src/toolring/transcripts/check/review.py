"""One pass finds the breaks and cures them, so the two cannot disagree."""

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
        # The repair took away the last sign of the form. What is left must pass as the form that it now looks like.
        FORMS[plain.form](plain).apply()
        repaired = plain.rebuilt()
    return findings, repaired
