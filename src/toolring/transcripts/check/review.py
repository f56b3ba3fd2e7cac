"""Check and repair a conversation in one pass, so that the findings and the repair cannot disagree."""

from typing import Any

from ..document import Document
from ..forms import RULES
from ..reader import read
from .findings import Finding


def review(conversation: object, lines: list[int] | None = None) -> tuple[list[Finding], Any]:
    """The findings, and a repaired copy. `lines` gives each entry's line number in a file."""
    document = read(conversation, lines)
    document.require_messages()
    return cure(document)


def cure(document: Document) -> tuple[list[Finding], Any]:
    """Like `review`, for a conversation that has been read. The document is used up."""
    rules = RULES[document.form](document)
    findings, repaired = rules.apply(), document.rebuilt()
    if findings and not rules.calls and (plain := read(repaired)).form is not document.form:
        # The repair removed the last thing that showed which API the conversation is for. It will now be taken for
        # another API's, so it must pass that API's rules too.
        RULES[plain.form](plain).apply()
        repaired = plain.rebuilt()
    return findings, repaired
