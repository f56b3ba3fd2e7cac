"""What a turn's `tool_choice` asks of its next request. Forcing ends once a call is made, and "none" holds on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from ..messages import Reply
from ..wires.calls import wire_name
from ..wires.request import Request, is_forcing
from .conversation import Conversation


class Named(Protocol):
    @property
    def name(self) -> str: ...


def has_called(conversation: Conversation) -> bool:
    """A call that was unreadable, or was not the chosen one, never ran and does not count."""
    replies = (charge for charge in conversation.turn.charges if isinstance(charge, Reply))
    return any(not call.problem for reply in replies for call in reply.calls)


def choice_now(conversation: Conversation) -> str | None:
    choice = conversation.turn.limits.tool_choice
    return None if is_forcing(choice) and has_called(conversation) else choice


def with_choice(request: Request, conversation: Conversation, offered: Mapping[str, Named]) -> Request:
    """The conversation's next request with its choice. `offered` has the tools by the names that the model sees."""
    choice = choice_now(conversation)
    if isinstance(conversation.messages[-1], Reply):  # A paused reply has begun its calls, and must be free to end.
        return replace(request, tool_choice=choice) if choice == "none" else request
    if choice and choice != "required" and is_forcing(choice):
        choice = next((alias for alias, tool in offered.items() if tool.name == choice), wire_name(choice))
    may_force = not has_called(conversation)
    return replace(request, tool_choice=choice, may_force=may_force) if choice or may_force else request
