"""Traces of runs, requests and calls. OpenTelemetry is loaded only in a program that has set it up."""

import sys
from typing import Any

from .base import Tracer


def tracer_for(session_id: str, secrets: tuple[str, ...]) -> Tracer:
    api: Any = sys.modules.get("opentelemetry.trace")
    provider = getattr(api, "get_tracer_provider", lambda: None)()
    if provider is None or isinstance(provider, api.ProxyTracerProvider | api.NoOpTracerProvider):
        return Tracer()
    from .spans import Spans

    return Spans(session_id, secrets)
