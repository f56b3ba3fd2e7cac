"""Helpers for finding out which model a server on the user's own network has loaded."""

import asyncio
import ipaddress
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from yarl import URL

from ..._util.jsontext import Json
from ...errors import ConfigError
from ...wires.failures import reading_reply


class Once:
    """Runs a coroutine function once. Callers that arrive while it is running wait for the same run."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._work = work
        self._done = False
        self._task: asyncio.Task[None] | None = None

    async def get(self) -> None:
        if not self._done:
            task = self._task
            if task is None or task.done() or task.get_loop() is not asyncio.get_running_loop():
                task = self._task = asyncio.create_task(self._work())
            with reading_reply():
                await asyncio.shield(task)
            self._done, self._task = True, None

    def forget(self) -> None:
        self._done = False


def guided_setting(settings: Json) -> bool | None:
    guided: bool | None = settings.pop("guided", None)
    if guided not in (True, False, None):
        raise ConfigError(f"guided must be True or False, not {guided!r}.")
    return guided


def is_private(url: URL) -> bool:
    host = url.host or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".lan", ".internal", ".home.arpa"))


@dataclass(frozen=True, slots=True)
class Served:
    """What a llama.cpp server reports about the model that it has loaded."""

    window: int | None
    parameters: int
    takes_tools: bool
    sees: bool

    @staticmethod
    def is_llama_cpp(props: Any) -> bool:
        return isinstance(props, dict) and isinstance(props.get("default_generation_settings"), dict)

    @classmethod
    def read(cls, props: Json, models: Any) -> "Served":
        """Read the server's answers to /props and /v1/models."""
        try:
            parameters = int(models["data"][0]["meta"]["n_params"])
        except (TypeError, LookupError, ValueError):
            parameters = 0
        in_template = "tools" in str(props.get("chat_template", "tools"))
        return cls(
            int(props["default_generation_settings"].get("n_ctx") or 0) or None,
            parameters,
            (props.get("chat_template_caps") or {}).get("supports_tools", in_template),
            (props.get("modalities") or {}).get("vision", True),
        )
