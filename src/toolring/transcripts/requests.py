"""A past step's request, rebuilt from the journal."""

from collections.abc import Sequence

from ..entries import Entry
from ..journal.journal import conversation_of
from ..journal.tool_choice import with_choice
from ..messages import RESULT_READER
from ..wires.request import Request


def next_request(live: Sequence[Entry]) -> Request:
    """The one that follows these entries, as far as the journal knows it."""
    view = conversation_of(live)
    request = Request(
        view.setup.system, view.setup.tools, view.messages, tool_changes=view.tool_changes, result_reader=RESULT_READER
    )
    return with_choice(request, view, {})
