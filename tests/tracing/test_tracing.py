import json
import subprocess
import sys

import pytest
from cli_driver import flags_for, process
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from scripted import Call, Reply

from toolring import Agent, Price, ProviderError, tool
from toolring.testing import ScriptedModel, call

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # It can be set only once in a process.
    monkeypatch.delenv(CONTENT, raising=False)
    return lambda: sorted(exporter.get_finished_spans(), key=lambda span: span.start_time)


def look(city: str) -> str:
    with trace.get_tracer("theirs").start_as_current_span("inside"):
        if city == "Atlantis":
            raise ValueError("Atlantis has sunk")
        return "drizzle"


def test_a_run_its_requests_and_its_calls_nest_under_the_callers_span(spans, serve):
    model = serve([Reply(calls=[Call("look", {"city": "Paris"})]), Reply("Wet.")])
    agent = Agent(model.name, base_url=model.url, api_key=model.key, tools=[look], price=Price(2, 10))
    with trace.get_tracer("theirs").start_as_current_span("handler"):
        result = agent.run("Rain?")

    found, chat = spans(), f"chat {model.name.partition(':')[2]}"
    names = {span.context.span_id: span.name for span in found}
    assert [(span.name, span.parent and names[span.parent.span_id]) for span in found] == [
        ("handler", None),
        ("invoke_agent", "handler"),
        (chat, "invoke_agent"),
        ("execute_tool look", "invoke_agent"),
        ("inside", "execute_tool look"),
        (chat, "invoke_agent"),
    ]
    run, requests = found[1].attributes, [found[2].attributes, found[5].attributes]
    assert (run["toolring.stop"], run["gen_ai.conversation.id"]) == ("done", result.session.id)
    assert run["toolring.cost"] == result.cost == pytest.approx(sum(r["toolring.cost"] for r in requests))
    assert sum(r["gen_ai.usage.input_tokens"] for r in requests) == result.usage.input_tokens > 0
    assert [r["gen_ai.response.finish_reasons"] for r in requests] == [("tool_call",), ("stop",)]
    assert found[2].kind is trace.SpanKind.CLIENT


def test_an_unknown_price_is_left_out_and_not_zero(spans, serve):
    model = serve([Reply("Hello.")], "openai-chat")
    Agent("openai-chat:nobody-prices-this", base_url=model.url, api_key=model.key).run("Hi.")
    assert ["toolring.cost" in span.attributes for span in spans()] == [False, False]


def test_failures_are_marked_and_no_content_leaves_unasked(spans):
    script = [[call("look", city="Atlantis"), call("Atlantis")], ProviderError("No Atlantis here.", status=400)]
    with pytest.raises(ProviderError):
        Agent(ScriptedModel(script), tools=[look], system="Atlantis is secret.").run("Rain in Atlantis?")

    ours = [span for span in spans() if span.name != "inside"]
    assert sorted(span.attributes.get("error.type", "") for span in ours) == ["", "400", "400", *["tool_error"] * 2]
    assert not any("Atlantis" in span.to_json() for span in ours)


def test_content_is_sent_when_asked_for_with_keys_hidden_and_conventional_names(spans, monkeypatch):
    monkeypatch.setenv(CONTENT, "true")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    Agent(ScriptedModel([call("look", city="Paris"), "Wet."]), tools=[look], system="Be brief.").run("sk-0123456789?")

    _, _, looked, _, last = (span.attributes for span in spans())
    assert (looked["gen_ai.tool.call.arguments"], looked["gen_ai.tool.call.result"]) == ('{"city":"Paris"}', "drizzle")
    asked, _, answered = json.loads(last["gen_ai.input.messages"])
    assert asked == {"role": "user", "parts": [{"type": "text", "content": "[key hidden]?"}]}
    assert answered["parts"][0]["response"] == "drizzle"
    assert json.loads(last["gen_ai.output.messages"])[0]["parts"] == [{"type": "text", "content": "Wet."}]
    conventional = {name for name in vars(gen_ai_attributes).values() if isinstance(name, str)}
    assert {name for span in spans() for name in span.attributes if name.startswith("gen_ai")} <= conventional


def test_waiting_for_approval_is_no_error(spans):
    Agent(ScriptedModel([call("look", city="Paris")]), tools=[tool(look, approval=True)]).run("Rain?")
    run, _, waiting = spans()
    assert (run.attributes["toolring.stop"], waiting.attributes["toolring.waits_for_approval"]) == ("approval", True)
    assert waiting.status.is_ok


@pytest.mark.slow
def test_nothing_is_loaded_when_it_is_off():
    code = (
        "import sys, toolring, toolring.testing as t; toolring.Agent(t.ScriptedModel(['Hi.'])).run('Hi.');"
        "print([m for m in sys.modules if m.startswith(('opentelemetry', 'temporalio', 'psycopg'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.slow
def test_the_command_line_sends_spans_to_the_collector_that_the_environment_names(serve, canned, monkeypatch):
    canned.routes["/v1/traces"] = b""
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", canned.url)
    with process("run", "Hi.", *flags_for(serve([Reply("Hello.")]), monkeypatch)) as child:
        assert child.wait() == 0
    received = [(one.path, one.body) for one in canned.received]
    assert {path for path, _ in received} == {"/v1/traces"}
    assert any(b"invoke_agent" in body for _, body in received)


def test_a_requests_span_counts_the_attempts_that_failed(spans, serve, waits):
    script = [Reply("Half", tokens=(1000, 0), quirk="unfinished"), Reply("Whole.", tokens=(1000, 0))]
    serve(script).agent(price=Price(2, 0)).run("Go.")
    chat = spans()[1].attributes
    assert (chat["gen_ai.usage.input_tokens"], chat["toolring.cost"]) == (2000, 0.004)


@pytest.mark.parametrize("prefix", ["bedrock", "vertex", "azure", "mistral", "xai", "gemini", "groq", "deepseek"])
def test_a_provider_has_the_conventions_name(spans, prefix):
    model = ScriptedModel(["Hi."])
    model.name = f"{prefix}:some-model"
    Agent(model).run("Go.")
    names = {name.value for name in gen_ai_attributes.GenAiProviderNameValues}
    assert {span.attributes["gen_ai.provider.name"] in names for span in spans()} == {True}
