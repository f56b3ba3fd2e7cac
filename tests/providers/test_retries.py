"""Failures: which are retried, how long we wait, and the one line that the user gets."""

import json
import socket
import threading
import time
import traceback
from email.utils import formatdate

import pytest
from scripted import Failure, Raw, Reply, sse

from toolring import Agent, ConfigError, Image, ProviderError, Session
from toolring.events import Retrying
from toolring.providers.transport import http
from toolring.wires.failures import failure

pytestmark = pytest.mark.usefixtures("waits")


def error_of(agent):
    with pytest.raises(ProviderError) as raised:
        agent.run("Go.")
    assert str(raised.value).isprintable() and len(str(raised.value)) < 600
    return raised.value


@pytest.fixture
def dead():
    """An address of our own at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def far_away(monkeypatch):
    """Loopback counts as any other host, and no proxy is set."""
    monkeypatch.setattr(http, "is_loopback", lambda url: False)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    "answer",
    [
        *(Failure(status) for status in (408, 409, 429, 500, 502, 503, 504, 529)),
        Failure(429, "rate_limit_error", "You would exceed the maximum context tokens per minute"),
        Failure(400, headers={"x-should-retry": "true"}),
        Raw("<html><h1>Bad gateway</h1></html>", 502, "text/html"),
        Raw("", 503),
        Raw("Service unavailable", 503, cut=True),
        Raw(""),
        Raw('data: {"broken\n\n'),
        Raw('event: error\ndata: {"message": "Upstream closed"}\n\ndata: [DONE]\n\n'),
        sse({"error": {"code": 429, "message": "Slow down"}}),
        sse({"type": "content_block_start", "choices": [7]}),
    ],
    ids=lambda answer: str(answer)[:50],
)
def test_what_waiting_may_cure_is_retried(serve, wire, waits, answer):
    *events, result = serve([answer, Reply("done")], wire).agent().stream("Go.")
    assert (result.text, result.steps) == ("done", 1)
    assert [event.seconds for event in events if isinstance(event, Retrying)] == waits != []


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Failure(400, message="max_tokens is too large"), "max_tokens is too large (HTTP 400)"),
        (Failure(401, message="invalid key"), "_API_KEY"),
        (Failure(403), "Check the key"),
        (Failure(402), "credit"),
        (Failure(404, "not_found_error", "model: claude-9"), "Check the model's name"),
        (Failure(307, headers={"location": "/elsewhere"}), "base URL"),
        (Failure(501), "HTTP 501"),
        (Failure(500, headers={"x-should-retry": "false"}), "HTTP 500"),
        (Failure(429, "insufficient_quota"), "credit"),
        (Failure(429, "project_spend_limit_exceeded", headers={"retry-after": "1"}), "credit"),
        (Failure(429, more={"details": {"error_code": "enforced_spend_limit_reached"}}), "credit"),
        (Failure(429, message="Request too large for gpt-6 on tokens per min: Limit 5"), "limits"),
        (Failure(429, headers={"retry-after": "3600"}), "wait 3600 s"),
        (Failure(400, message="prompt is too long: 9 tokens > 8 maximum"), "window"),
        (Failure(500, "exceed_context_size_error"), "window"),
        (Failure(413), "window"),
        (Failure(400, message="Provider returned error", more={"metadata": {"raw": "Bad image"}}), "Bad image"),
        (Failure(400, message="two\nlines \x1b[2J\udce9" + "x" * 9000), "two lines"),
        (Raw('{"detail": "No such route"}', 404), "No such route"),
        (Raw('{"error": "Bad Request", "message": "No model"}', 400), "No model"),
        (Raw("<!doctype html>\n<title>Chat</title>", content_type="text/html"), "web page"),
        (Raw("It is running"), "It is running"),
        (sse({"type": "error", "error": {"type": "invalid_request_error", "message": "No"}}), "No (HTTP 400)"),
        (sse({"error": {"type": "insufficient_quota", "message": "No"}}), "credit"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_what_waiting_cannot_cure_is_one_line_at_once(serve, wire, waits, answer, words):
    model = serve([answer], wire)
    line = str(error_of(model.agent()))
    assert line.startswith(model.name) and words in line and waits == []


@pytest.mark.parametrize("status", [429, 500, 503])
def test_every_adapter_retries(serve, every_wire, waits, status):
    model = serve([Failure(status, headers={"retry-after": "3"}), Raw('data: {"broken\n\n'), Reply("done")], every_wire)
    assert model.agent().run("Go.").text == "done" and waits[0] == 3 and len(waits) == 2


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (Failure(401, message="Bad key: scripted-key-0123456789"), "final"),
        (Failure(429, message="insufficient_quota"), "final"),
        (Failure(400, message="The input token count exceeds the maximum number of tokens allowed"), "overflow"),
        (Failure(500, message="image input is not supported"), "images"),
    ],
)
def test_every_adapter_stops_at_once_and_hides_the_key(serve, every_wire, waits, answer, kind):
    model = serve([answer], every_wire)
    error = error_of(model.agent())
    assert (error.kind, waits) == (kind, []) and model.key not in str(error)


@pytest.mark.parametrize(
    "said",
    [
        "image input is not supported - hint: you may need to provide the mmproj",
        "Output of tool call should be 'Input text'",
        "Invalid content type. image_url is only supported by certain models.",
        "This model does not support image inputs",
        "No endpoints found that support image input",
        "unknown variant `image_url`, expected `text`",
        "some/model is not a multimodal model",
        "this model is missing data required for image input",
        "Could not process image",
        "Unable to process input image",
        "messages.0.content.1.image.source.base64: image exceeds 5 MB maximum",
        {"error": {"code": "image_parse_error"}},
        {"error": {"code": "invalid_base64_image"}},
    ],
    ids=str,
)
def test_an_error_about_images_is_known_whatever_its_status(said):
    assert {failure(said, status).kind for status in (None, 400, 404, 422, 500)} == {"images"}


def test_a_rate_limit_that_speaks_of_images_is_a_rate_limit():
    assert failure("Cannot process images this fast", 429).kind == "transient"


def test_a_model_that_takes_no_images_gets_a_note(serve, every_wire, waits):
    picture = Image(b"\x89PNG\r\n\x1a\n")
    model = serve([Failure(500, message="Could not process image"), Reply("done")], every_wire)
    assert model.agent().run(["Look.", picture]).text == "done" and waits == []
    assert [picture.base64 in json.dumps(request.body) for request in model.requests] == [True, False]


def test_waits_double_and_the_session_outlives_the_failure(serve, wire, waits):
    model, session = serve([Failure(529, message="Overloaded")] * 5 + [Reply("done")], wire), Session()
    with pytest.raises(ProviderError, match=r"Overloaded \(HTTP 529\)\. Try again later"):
        model.agent().run("Go.", session=session)
    assert all(0.75 * most <= wait <= most for wait, most in zip(waits, (0.5, 1, 2, 4), strict=True))
    assert model.agent().run(session=session).text == "done"


@pytest.mark.parametrize("retries", [0, 7])
def test_the_number_of_retries_can_be_set(serve, wire, retries):
    model = serve(lambda request: Failure(500), wire)
    assert error_of(model.agent(retries=retries)).status == 500
    assert len(model.requests) == retries + 1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"retry-after": "0.25"}, 0.25),
        ({"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ({"retry-after-ms": "soon", "retry-after": "120"}, 120),
    ],
)
def test_retry_after_is_the_wait(serve, wire, waits, headers, seconds):
    serve([Failure(429, headers=headers), Reply("done")], wire).agent().run("Go.")
    assert waits == [seconds]


@pytest.mark.parametrize("usegmt", [True, False])
def test_retry_after_as_a_date(monkeypatch, usegmt):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    assert failure("", 429, {"retry-after": formatdate(1_800_000_030, usegmt=usegmt)}).retry_after == 30


@pytest.mark.parametrize("value", ["", "soon", "nan", "inf", "-5", "0", "Mon, 01 Jan 2001 00:00:00 GMT"])
def test_a_useless_retry_after_leaves_the_usual_wait(value):
    assert failure("", 429, {"retry-after": value}).retry_after is None


def test_silence_is_retried_and_then_named(serve, wire):
    over = threading.Event()
    model = serve(lambda request: over.wait(30) and Reply("late"), wire)
    error = error_of(model.agent(timeout=0.02, retries=1))
    over.set()
    assert "silent for 0.02 s" in str(error) and error.kind == "transient"


def test_a_dead_server(wire, dead, waits):
    line = str(error_of(Agent(f"{wire}:m", base_url=f"http://me:secret@{dead}/v1?key=secret")))
    assert f"cannot reach http://{dead}/v1. Check that the server is running" in line and len(waits) == 2


def test_a_missing_key_sends_nothing(serve, wire, monkeypatch):
    model = serve([], wire)
    monkeypatch.setattr(type(model.agent()._config.providers[0]), "default_url", model.url)
    assert f"Set {model.form.KEY_VARIABLE}" in str(error_of(Agent(model.name)))


def test_the_address_and_the_key_come_from_the_environment(serve, wire, monkeypatch):
    model = serve([Reply("done")], wire)
    monkeypatch.setenv(model.form.URL_VARIABLE, f"{model.url}/?api-version=1 ")
    monkeypatch.setenv(model.form.KEY_VARIABLE, " a-key\r\n")
    assert Agent(model.name).run("Go.").text == "done"
    [request] = model.requests
    assert model.form.key(request.headers) == "a-key" and request.path.endswith("?api-version=1")


@pytest.mark.parametrize("padding", [0, 70, 390])
@pytest.mark.parametrize(
    "form", [lambda text: Failure(503, message=text), Raw, lambda text: Raw(f'data: {{"{text}\n\n')]
)
def test_a_key_that_the_server_echoes_is_hidden(serve, wire, form, padding):
    secrets = ["SECRET-of-the-key", "SECRET-of-a-header", "SECRET-of-the-query"]
    model = serve(lambda request: form("x" * padding + " ".join(secrets)), wire)
    headers = {"X-Gateway-Token": f"Bearer {secrets[1]}"}
    agent = model.agent(api_key=secrets[0], headers=headers, base_url=f"{model.url}?key={secrets[2]}", retries=1)
    events = []
    with pytest.raises(ProviderError) as raised:
        events.extend(agent.stream("Go."))
    assert "SEC" not in repr(events) + "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"retries": "3"}, "retries"),
        ({"retries": -1}, "retries"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": float("nan")}, "timeout"),
        ({"window": "8k"}, "window"),
        ({"headers": ["a"]}, "headers"),
        ({"headers": {"x-a": 1}}, "headers"),
        ({"headers": {"x a\n": "b"}}, "headers"),
        ({"api_key": "two\nlines"}, "line break"),
        ({"base_url": "localhost:8000"}, "must look like"),
        ({"base_url": "http://localhost:port"}, "must look like"),
        ({"metadata": {1, 2}}, "not JSON"),
        ({"server_tools": {"type": "web_search"}}, "server_tools"),
        ({"appends_tools": "yes"}, "appends_tools"),
        ({"messages": []}, "not a setting"),
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_when_the_agent_is_made(serve, wire, settings, words):
    with pytest.raises(ConfigError, match=words):
        serve([], wire).agent(**settings)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_a_proxy_is_used_with_or_without_its_scheme(serve, scripted_server, far_away, dead, monkeypatch, variable):
    model = serve([Reply("done")])
    monkeypatch.setenv(variable, scripted_server.url.removeprefix("http://" * variable.islower()))
    agent = model.agent(base_url=model.url.replace(scripted_server.url, f"http://{dead}"))
    assert agent.run("Go.").text == "done" and model.requests[0].headers["host"] == dead


def test_no_proxy_may_name_a_port(serve, scripted_server, far_away, dead, monkeypatch):
    model = serve([Reply("done")])
    monkeypatch.setenv("HTTP_PROXY", f"http://me:secret@{dead}")
    line = str(error_of(model.agent()))
    assert "through the proxy" in line and "secret" not in line
    monkeypatch.setenv("NO_PROXY", scripted_server.url.removeprefix("http://"))
    assert model.agent().run("Go.").text == "done"


def test_loopback_never_goes_through_a_proxy(serve, dead, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{dead}")
    monkeypatch.setenv("no_proxy", "")
    assert serve([Reply("done")]).agent().run("Go.").text == "done"


def test_a_proxy_that_cannot_serve_is_named(serve, scripted_server, far_away, dead, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", scripted_server.url)  # It answers CONNECT with a 501.
    assert "the proxy did not connect" in str(error_of(serve([]).agent(base_url=f"https://{dead}")))
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://{dead}")
    with pytest.raises(ConfigError, match="HTTPS_PROXY"):
        serve([]).agent(base_url=f"https://{dead}")


def test_https_to_a_plain_server_is_not_retried(serve, waits):
    model = serve([])
    assert "TLS" in str(error_of(model.agent(base_url=model.url.replace("http", "https")))) and waits == []


def test_a_stream_is_read_whatever_its_content_type_and_only_to_its_end(serve, wire):
    model = serve([Reply("done")], wire)
    model.agent().run("Go.")
    body = sse(*model.form.events(Reply("done"), model.replies[0])).body
    after = f"data: {json.dumps({'error': 'closed'})}\n\ndata: {{broken\n\n"
    assert serve([Raw(body + after, content_type="text/html")], wire).agent().run("Go.").text == "done"
