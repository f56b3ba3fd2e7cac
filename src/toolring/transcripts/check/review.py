"""Check and repair a conversation in one pass, so that the findings and the repair cannot disagree."""

from typing import Any

from ..document import Document
from ..forms import RULES
from ..reader import read
from .findings import Finding

MOST_PASSES = 5


def review(conversation: object, lines: list[int] | None = None) -> tuple[list[Finding], Any]:
    """The findings, and a repaired copy. `lines` gives each entry's line number in a file."""
    document = read(conversation, lines)
    document.require_messages()
    return cure(document)


def cure(document: Document) -> tuple[list[Finding], Any]:
    """Like `review`, for a conversation that has been read. The document is used up."""
    rules = RULES[document.form](document)
    findings, repaired = rules.apply(), document.rebuilt()
    if document.is_log:
        # The reader passes over a line that repeats another, until a repair has changed that other one.
        for _ in range(MOST_PASSES if any(finding.severity == "error" for finding in findings) else 0):
            again = read(repaired)
            if not any(finding.severity == "error" for finding in RULES[again.form](again).apply()):
                break
            repaired = again.rebuilt()
    elif findings and not rules.calls and (plain := read(repaired)).form is not document.form:
        # The repair removed the last thing that showed which API the conversation is for. It will now be taken for
        # another API's, so it must pass that API's rules too.
        RULES[plain.form](plain).apply()
        repaired = plain.rebuilt()
    return findings, repaired
