"""The adapter that makes a user's own model object a Provider."""

from typing import Any

from ..events import Emit
from ..messages import Reply
from .base import CustomModel, Provider, Request


def _forwarded(field: str, default: object) -> Any:
    """A field that is read from the user's object each time, since the object may change it or not have it."""
    return property(lambda adapter: getattr(adapter.model, field, default))


class CustomProvider(Provider):
    name = _forwarded("name", "custom:model")
    secrets = _forwarded("secrets", ())
    free = _forwarded("free", False)
    appends_tools = _forwarded("appends_tools", False)
    source = _forwarded("source", "")

    def __init__(self, model: CustomModel) -> None:
        self.model = model
        self._listed_window: int | None = None

    @property
    def window(self) -> int | None:
        """The object's own window as it is now, or else the one that the loop has looked up for it."""
        return self.model.window or self._listed_window

    @window.setter
    def window(self, tokens: int | None) -> None:
        self._listed_window = tokens

    async def ask(self, request: Request, emit: Emit) -> Reply:
        return await self.model.ask(request, emit)
