"""Send a command's spans to the collector that OpenTelemetry's own variables name."""

import os

from .._util.exits import at_exit
from .terminal import say


def export_if_asked() -> None:
    if not (os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        say('No traces are sent without the otel extra. In a clone of toolring: pip install ".[otel]"', "dim")
        return
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):  # Or a wrapper has set one up.
        os.environ.setdefault("OTEL_SERVICE_NAME", "toolring")
        provider = TracerProvider(shutdown_on_exit=False)
        at_exit(provider.shutdown)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)
