"""Where a run can be traced. OpenTelemetry is loaded only in a program that has set it up."""

import sys
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from ..messages import Call, Reply

if TYPE_CHECKING:
    from ..loop.result import Result
    from ..loop.run import Run
    from ..providers.base import Request


class Tracing:
    """Each method is given work that has not begun, and returns what to await instead. This one adds nothing."""

    def run(self, run: "Run", work: Awaitable["Result"]) -> Awaitable["Result"]:
        return work

    def request(self, run: "Run", request: "Request", work: Awaitable[Reply]) -> Awaitable[Reply]:
        return work

    def call(self, run: "Run", call: Call, work: Awaitable[Any]) -> Awaitable[Any]:
        return work


def current() -> Tracing:
    api: Any = sys.modules.get("opentelemetry.trace")
    provider = getattr(api, "get_tracer_provider", lambda: None)()
    if provider is None or isinstance(provider, api.ProxyTracerProvider | api.NoOpTracerProvider):
        return Tracing()
    from .spans import Spans

    return Spans()
