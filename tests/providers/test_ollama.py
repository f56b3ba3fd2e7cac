import socket

import pytest
from pydantic import BaseModel, Field
from scripted.canned import ollama_model, ollama_says
from yarl import URL

from toolring import Agent, ConfigError, Image, ProviderError
from toolring.events import TextDelta, ThinkingDelta
from toolring.providers.ollama import Ollama

PICTURE = Image(b"\x89PNG\r\n\x1a\n", "image/png")


@pytest.fixture
def server(canned, monkeypatch, pytestconfig):
    monkeypatch.delenv("OLLAMA_CONTEXT_LENGTH", raising=False)
    canned.routes = {"/api/show": ollama_model(), "/api/chat": ollama_says("Done.")}
    yield canned
    for body in canned.sent("/api/chat"):
        if pytestconfig.getoption("--all"):  # The SDK is slow to import.
            from ollama._types import ChatRequest

            ChatRequest.model_validate(body)
        assert (body["truncate"], body["shift"]) == (False, False)


def agent(server, **settings):
    return Agent("ollama:m", base_url=server.url, retries=0, **settings)


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def test_calls_results_and_thinking_go_back(server):
    calls = [{"function": {"name": "add", "arguments": {"a": a, "b": 2}}} for a in (1, "x")]
    server.routes["/api/chat"] = [ollama_says(thinking="Hm.", tool_calls=calls), ollama_says("It is ", "3.")]
    *events, result = agent(server, tools=[add], system="Be brief.").stream("1+2?")
    assert (result.text, result.usage.input_tokens, result.usage.output_tokens) == ("It is 3.", 200, 14)
    deltas = [event for event in events if isinstance(event, TextDelta | ThinkingDelta)]
    assert deltas == [ThinkingDelta("Hm."), TextDelta("It is "), TextDelta("3.")]
    system, _, reply, good, bad = server.sent("/api/chat")[1]["messages"]
    assert (system["content"], reply["thinking"]) == ("Be brief.", "Hm.")
    assert [good["tool_call_id"], bad["tool_call_id"]] == [call["id"] for call in reply["tool_calls"]]
    assert (good["content"], good["tool_name"]) == ("3", "add")
    assert bad["content"].startswith("Error:")
    assert len(server.sent("/api/show")) == 1


def test_a_call_written_as_text_is_a_call(server):
    written = '<tool_call>{"name": "add", "arguments": {"a": 1, "b": 2}}</tool_call>'
    server.routes["/api/chat"] = [ollama_says(*written), ollama_says("3")]
    agent(server, tools=[add]).run("1+2?")
    assert server.sent("/api/chat")[1]["messages"][-1]["content"] == "3"


class Party(BaseModel):
    size: int = Field(2, ge=1, le=9, description="How many people.")


def test_references_are_inlined_and_limits_described(server):
    def book(party: Party):
        """Book a table."""

    agent(server, tools=[book]).run("Hi")
    party = server.sent("/api/chat")[0]["tools"][0]["function"]["parameters"]["properties"]["party"]
    description = "How many people. (default: 2, minimum: 1, maximum: 9)"
    assert party["properties"]["size"] == {"type": "integer", "description": description}


@pytest.mark.parametrize(
    ("shown", "settings", "window"),
    [
        (ollama_model(), {}, 16384),
        (ollama_model(trained=8192), {}, 8192),
        (ollama_model(modelfile='stop  "x"\nnum_ctx      40000'), {}, 40000),
        (ollama_model(modelfile="num_ctx 40000"), {"num_ctx": 2000}, 2000),
        (ollama_model(), {"options": {"num_ctx": 50000}}, 50000),
        (ollama_model(trained=8192), {"window": 50000}, 8192),
        ((404, b"404 page not found"), {}, 16384),
        ((500, {"error": "no"}), {"num_ctx": 3000}, 3000),
        ({"model_info": None}, {}, 16384),
    ],
)
def test_the_window_is_always_named(server, shown, settings, window):
    server.routes["/api/show"] = shown
    assert agent(server, **settings).run("Hi").text == "Done."
    assert server.sent("/api/chat")[0]["options"] == {"num_ctx": window}


def test_settings_find_their_place(server):
    agent(server, max_tokens=5, temperature=0.5, think=True).run("Hi")
    body = server.sent("/api/chat")[0]
    assert body["think"] is True
    assert body["options"] == {"num_predict": 5, "temperature": 0.5, "num_ctx": 16384}


@pytest.mark.parametrize(("version", "sent"), [({"version": "0.9.6"}, 0), ((404, b""), 0), ({"version": "0.24.0"}, 1)])
def test_only_a_server_that_refuses_gets_a_prompt_that_may_be_too_long(server, version, sent):
    server.routes["/api/version"] = version
    server.routes["/api/chat"] = (400, {"error": "the input length exceeds the context length"})
    with pytest.raises(ProviderError, match="num_ctx") as caught:
        agent(server, num_ctx=1000).run("word " * 1500)
    assert (caught.value.kind, len(server.sent("/api/chat"))) == ("overflow", sent)


def test_a_prompt_that_fits_goes_to_an_old_server(server):
    assert agent(server, num_ctx=1000).run("word " * 700).text == "Done."


def test_a_prompt_that_came_back_cut_is_an_overflow(server):
    server.routes["/api/chat"] = ollama_says("Eh?", read=1000)
    with pytest.raises(ProviderError) as caught:
        agent(server, num_ctx=1000).run("Hi")
    assert caught.value.kind == "overflow"


def test_a_reply_can_be_cut_off(server):
    server.routes["/api/chat"] = ollama_says("Once upon", done_reason="length")
    assert agent(server).run("Hi").stop == "cut_off"


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((404, {"error": "model 'm' not found"}), "`ollama pull m`"),
        ((500, {"error": "model requires more system memory"}), "smaller model"),
        ((*ollama_says("a")[:1], {"error": "the runner stopped"}), "the runner stopped"),
        (ollama_says("a")[:1], "broke off"),
    ],
)
def test_failures_say_what_to_do(server, answer, said):
    server.routes["/api/chat"] = answer
    with pytest.raises(ProviderError, match=said):
        agent(server).run("Hi")


def test_a_server_that_is_down():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ProviderError, match="`ollama serve`"):
            Agent("ollama:m", base_url=f"127.0.0.1:{unused.getsockname()[1]}", retries=0).run("Hi")


def test_a_model_that_is_pulled_later_is_looked_at_again(server):
    missing = (404, {"error": "model 'm' not found"})
    server.routes = {"/api/show": [missing, ollama_model(trained=4000)], "/api/chat": [missing, ollama_says("a")]}
    waiting = agent(server)
    with pytest.raises(ProviderError):
        waiting.run("Hi")
    waiting.run("Hi")
    assert server.sent("/api/chat")[1]["options"]["num_ctx"] == 4000


@pytest.mark.parametrize("sees", [True, False])
def test_images_go_only_to_a_model_that_sees(server, sees):
    server.routes["/api/show"] = ollama_model(capabilities=["tools", *["vision"] * sees])
    agent(server).run(["What is this?", PICTURE])
    message = server.sent("/api/chat")[0]["messages"][0]
    assert message.get("images") == ([PICTURE.base64] if sees else None)
    assert ("cannot see" in message["content"]) is not sees


@pytest.mark.slow
@pytest.mark.parametrize(
    "host",
    ["1.2.3.4", ":56789", "a.test:5/", "http://a.test", "https://a.test", "a.test/path/", "[::1]", "[::1]:5"],
)
def test_the_host_is_read_as_ollama_reads_it(monkeypatch, host):
    from ollama._client import _parse_host

    monkeypatch.setenv("OLLAMA_HOST", host)
    ours, theirs = Ollama("m", None, None, {}).endpoint.base / "x", URL(_parse_host(host)) / "x"
    assert (ours.scheme, ours.host, ours.port, ours.path) == (theirs.scheme, theirs.host, theirs.port, theirs.path)


def test_the_compatible_address_will_do(server):
    assert Agent("ollama:m", base_url=f"{server.url}/v1/").run("Hi").text == "Done."


def test_only_local_models_are_free():
    assert Ollama("qwen3:8b", "http://a.test", None, {}).free
    assert not Ollama("gpt-oss:120b-cloud", "http://a.test", None, {}).free
    assert not Ollama("gpt-oss:120b", "https://ollama.com", None, {}).free


@pytest.mark.parametrize("settings", [{"guided": "yes"}, {"num_ctx": "big"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ConfigError):
        Agent("ollama:m", **settings)


def test_a_setting_of_none_is_left_out(server):
    agent(server, temperature=None, max_tokens=None, options=None, num_ctx=None, window=4000).run("Hi.")
    assert server.sent("/api/chat")[0]["options"] == {"num_ctx": 4000}


def test_a_description_of_the_wrong_shape_is_a_provider_error(server):
    server.routes["/api/show"] = ollama_model(parameters="8B")
    with pytest.raises(ProviderError, match="cannot be read"):
        agent(server).run("Hi.")
