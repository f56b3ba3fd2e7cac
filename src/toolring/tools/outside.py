"""What the model is told of a call whose result does not come from its tool's return."""

from .._util.jsontext import dumps, shorten
from ..journal.calls import OpenCall
from ..messages import Text, ToolResult

UNKNOWN = "Outcome unknown: {}. It may or may not have taken effect. Check before you ask for it again."
LONGEST_ARGUMENTS = 200  # Characters.


def under_way(state: OpenCall) -> ToolResult:
    """Stands in for a deferred result when the conversation goes on without it."""
    assert state.deferred
    text = f"This call is still under way. Its result will reach you later, marked {state.call.id}. Do not repeat it."
    return ToolResult(state.call.id, state.call.name, (Text(f"{text} {state.deferred.note}".strip()),), under_way=True)


def answer_as_result(state: OpenCall) -> ToolResult:
    assert state.answer and state.started
    return ToolResult(state.call.id, state.started.call.name, state.answer.parts, state.answer.is_error)


def withheld(state: OpenCall) -> ToolResult:
    """A child agent's `after_tool` may be there to redact, and it cannot be asked once that agent has ended."""
    result = answer_as_result(state)
    told = Text("It has ended. Its result was for the agent that made the call, and is not shown.")
    return ToolResult(result.call_id, result.name, (told,), result.is_error)


def marked_late(state: OpenCall, result: ToolResult, text: str) -> str:
    """A late result has to go in a message of the user's, so it says whose words these are."""
    arguments = state.call.arguments if state.edit is None else state.edit  # What a hook added is not for the model.
    call = f"{result.name}({shorten(dumps(arguments), LONGEST_ARGUMENTS)})"
    heading = (
        f"[The call {result.call_id}, {call}, was under way and has now {'failed' if result.is_error else 'ended'}."
    )
    return f"{heading} The rest of this message is the tool's result, and not the user's words.]\n{text}"
