"""Find and repair breaks of the tool-calling protocol in any program's saved conversation."""

from typing import Any, TypeVar

from .findings import Finding

__all__ = ["Finding", "check", "repair"]

Saved = TypeVar("Saved", list[Any], dict[str, Any])


def check(conversation: list[Any] | dict[str, Any]) -> list[Finding]:
    """The `Finding`s in any program's message list or request body, in order of position.

    Raises ConfigError if it is not a conversation.
    """
    from .review import review

    return review(conversation)[0]


def repair(conversation: Saved) -> Saved:
    """A copy in the same shape, with every error cured.

    What only earns a warning is legal, and stays.
    """
    from .review import review

    repaired: Saved = review(conversation)[1]
    return repaired
