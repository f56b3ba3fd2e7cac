"""Spans under OpenTelemetry's GenAI conventions, with the names of version 1.41.

    invoke_agent: A run. It has the model, usage, toolring.cost, toolring.stop and toolring.steps.
    chat MODEL: A request with its retries, or a summary. It has the model, usage, toolring.cost and finish reasons.
    execute_tool NAME: A call. It has gen_ai.tool.name, gen_ai.tool.call.id and toolring.waits_for_approval.

A run lies inside its caller's span, and a tool's own spans inside its call. Cached tokens are counted within the input.
toolring.cost is in dollars, and is left out when unknown. A failure has error.type: the HTTP status, the exception's
class, tool_error or outcome_unknown. Its message is never sent, since it may quote the conversation. Captured content
has known keys hidden, no images, and at most 30,000 characters of a call's result.
"""

import os
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager

from opentelemetry import trace

from .._util import jsontext
from .._util.jsontext import Json
from .._util.keys import mask
from .._util.threads import in_pool
from ..entries import CallRevised, Charge
from ..messages import Attachment, Call, Image, Message, Reply, Results, Text, Thinking, ToolResult, Usage
from ..pricing.prices import cost_of, total
from ..providers.base import Request
from .base import R, T, Tracer

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
LONGEST_RESULT = 30_000  # Characters.
# The conventions' names for providers, where they differ from ours.
PROVIDERS = {
    "openai-chat": "openai",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
FINISHES = {"complete": "stop", "cut_off": "length", "refused": "content_filter"}


class Spans(Tracer):
    def __init__(self, session_id: str, secrets: tuple[str, ...]) -> None:
        self._session_id, self._secrets = session_id, secrets
        self._tracer = trace.get_tracer("toolring", schema_url="https://opentelemetry.io/schemas/1.41.0")
        self._with_content = os.environ.get(CONTENT, "").lower() in ("true", "span_only", "span_and_event")

    async def run(self, model: str, work: Awaitable[R]) -> R:
        with self._span("invoke_agent", "", _model(model)) as span:
            result = await work
            span.set_attributes({"toolring.stop": result.stop, "toolring.steps": result.steps})
            if span.is_recording():
                span.set_attributes(_spending(result.usage, await in_pool(lambda: result.cost)))
            return result

    async def request(self, model: str, request: Request, work: Awaitable[Reply], charges: Sequence[Charge]) -> Reply:
        about = _model(model)
        with self._span("chat", about["gen_ai.request.model"], about, trace.SpanKind.CLIENT) as span:
            if self._with_content:
                messages = list(map(_message, request.messages))
                self._show(span, "gen_ai.input.messages", messages)
                self._show(span, "gen_ai.system_instructions", request.system and [_part(Text(request.system))])
            try:
                reply = await work
            finally:
                if (counts := [one.usage for one in charges if one.usage]) and span.is_recording():
                    # On a thread, since the price list is slow to load.
                    cost = await in_pool(lambda: total(list(map(cost_of, charges))))
                    span.set_attributes(_spending(sum(counts, Usage()), cost))
            finish = "tool_call" if reply.calls and reply.finish == "complete" else FINISHES.get(reply.finish, "paused")
            span.set_attribute("gen_ai.response.finish_reasons", [finish])
            self._show(span, "gen_ai.output.messages", [_message(reply) | {"finish_reason": finish}])
            return reply

    async def call(self, call: Call, is_known: bool, work: Awaitable[T]) -> T:
        name = call.name if is_known else "unknown"  # A made-up name is the model's own text.
        about = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": call.id, "gen_ai.tool.type": "function"}
        with self._span("execute_tool", name, about) as span:
            self._show(span, "gen_ai.tool.call.arguments", call.arguments)
            outcome = await work
            result = outcome.result if isinstance(outcome, CallRevised) else outcome
            if isinstance(result, ToolResult):
                self._show(span, "gen_ai.tool.call.result", result.text[:LONGEST_RESULT])
                if result.is_error:
                    _fail(span, "outcome_unknown" if result.unknown else "tool_error")
            else:
                span.set_attribute("toolring.waits_for_approval", True)
            return outcome

    @contextmanager
    def _span(
        self, operation: str, name: str, about: Json, kind: trace.SpanKind = trace.SpanKind.INTERNAL
    ) -> Iterator[trace.Span]:
        about = about | {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self._session_id}
        # An exception's message may quote the conversation, so only its type is kept.
        with self._tracer.start_as_current_span(
            f"{operation} {name}".strip(), None, kind, about, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield span
            except Exception as error:
                _fail(span, str(getattr(error, "status", None) or type(error).__name__))
                raise

    def _show(self, span: trace.Span, name: str, content: object) -> None:
        if self._with_content and content is not None:
            span.set_attribute(
                name, mask(content if isinstance(content, str) else jsontext.dumps(content), self._secrets)
            )


def _fail(span: trace.Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(trace.StatusCode.ERROR)


def _model(name: str) -> dict[str, str]:
    provider, _, model = name.partition(":")
    return {"gen_ai.provider.name": PROVIDERS.get(provider, provider), "gen_ai.request.model": model}


def _spending(usage: Usage, cost: float | None) -> Json:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
    } | ({} if cost is None else {"toolring.cost": float(cost)})


def _message(message: Message) -> Json:
    if isinstance(message, Results):
        parts = [{"type": "tool_call_response", "id": r.call_id, "response": r.text} for r in message.results]
        return {"role": "tool", "parts": parts}
    return {"role": "assistant" if isinstance(message, Reply) else "user", "parts": list(map(_part, message.parts))}


def _part(part: Text | Attachment | Thinking | Call) -> Json:
    if isinstance(part, Call):
        return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": part.arguments}
    if isinstance(part, Thinking):
        return {"type": "reasoning", "content": part.thinking}
    return {
        "type": "text",
        "content": part.text if isinstance(part, Text) else "(an image)" if isinstance(part, Image) else "(a document)",
    }
