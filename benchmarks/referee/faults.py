"""Things that models, servers and tools really do. A client passes with its default settings or not at all."""

import time

from scripted import Call, Failure, Reply
from scripted.anthropic_wire import prompt_blocks
from scripted.billing import unmarked
from scripted.script import blocks_of

from .case import RAN, case

BOTH = "anthropic openai"


def get_weather(city: str) -> str:
    """Current weather for one city."""
    return {"Paris": "18°C, light rain"}.get(city, f"no reading for {city}")


def add(a: int, b: int) -> str:
    """Add two whole numbers."""
    return str(a + b)


def total(numbers: list[int]) -> str:
    """Add up a list of whole numbers."""
    return str(sum(numbers))


def open_note(path: str) -> str:
    """Read one note."""
    raise FileNotFoundError(f"no such note: {path}")


def save_note(path: str, text: str = "") -> str:
    """Write one note."""
    RAN.append("save_note")
    return "saved"


def nap(label: str) -> str:
    """Wait half a second."""
    time.sleep(0.5)
    return label


def ping() -> str:
    """Check that the service is up."""
    return "pong"


def silent() -> str:
    """Run a job that prints nothing."""
    return ""


def file_name() -> str:
    """The newest file's name."""
    return "caf\udce9.txt"  # what os.listdir gives for a Latin-1 name


def server_log() -> str:
    """The whole server log."""
    return "".join(f"{n:07d} GET /index.html 200 served in 12 ms\n" for n in range(200_000))


def recent_log() -> str:
    """The last hour of the server log."""
    return server_log()[:120_000]


def paris(**fields):
    return Reply(calls=[Call("get_weather", {"city": "Paris"})], **fields)


def rains(request):
    assert ["light rain" in r.text for r in request.results] == [True], f"wrong results: {request.results}"


@case(BOTH, [get_weather])
def one_trip(request):
    assert request.tools["get_weather"]["required"] == ["city"], "city is not required"
    rains((yield paris()))
    yield Reply("done")


@case(BOTH, [open_note])
def tool_raises(request):
    request = yield Reply(calls=[Call("open_note", {"path": "paris.md"})])
    assert request.results[0].text, "the model is told nothing"
    assert request.wire == "openai-chat" or request.results[0].is_error, "the result is not marked as an error"
    yield Reply("done")


@case(BOTH, [get_weather])
def unknown_tool(request):
    request = yield Reply(calls=[Call("get_wether", {"city": "Paris"})])
    assert request.results[0].text, "the model is told nothing"
    rains((yield paris()))
    yield Reply("done")


@case(BOTH, [add])
def number_as_text(request):
    request = yield Reply(calls=[Call("add", {"a": "10", "b": "5"})])
    assert request.results[0].text == "15", f"10 + 5 gave {request.results[0].text[:60]!r}"
    yield Reply("done")


@case("anthropic", [total])
def list_as_text(request):
    request = yield Reply(calls=[Call("total", {"numbers": "[4, 5]"})])
    assert request.results[0].text == "9", f"4 + 5 gave {request.results[0].text[:60]!r}"
    yield Reply("done")


@case(BOTH, [get_weather])
def missing_argument(request):
    request = yield Reply(calls=[Call("get_weather", {})])
    assert "city" in request.results[0].text, "the error does not name the argument"
    rains((yield paris()))
    yield Reply("done")


@case(BOTH, [nap])
def three_at_once(asked):
    request = yield Reply(calls=[Call("nap", {"label": label}) for label in "abc"])
    assert [r.text for r in request.results] == list("abc"), "results are missing or out of order"
    assert request.wire == "openai-chat" or len(request.after) == 1, "results are split over messages"
    assert request.at - asked.at < 1.3, "the calls ran one after another"
    yield Reply("done")


@case("anthropic", [get_weather])
def thinking_goes_back(request):
    thoughts = [
        {"type": "thinking", "thinking": "Look it up.", "signature": "c2lnMQ=="},
        {"type": "redacted_thinking", "data": "b3BhcXVl"},
    ]
    request = yield paris(text="Checking.", blocks=thoughts)
    assert blocks_of(request.assistant)[:2] == thoughts, "thinking blocks were changed or dropped"
    yield Reply("done")


@case("anthropic", [recent_log, get_weather], prompts=("Go.", "Go on."))
def history_only_grows(request):
    """The newest Claude models sign tools, system and all earlier messages, and reject an edit to any."""
    for reply in Reply(calls=[Call("recent_log", {})]), paris(), Reply("done"), Reply(calls=[Call("recent_log", {})]):
        before = unmarked(prompt_blocks(request.body))
        reply.blocks = [{"type": "thinking", "thinking": "", "signature": f"c2ln{len(before):04d}"}]
        request = yield reply
        assert unmarked(prompt_blocks(request.body))[: len(before)] == before, "an earlier part of the prompt changed"
        assert blocks_of(request.assistant)[0] == reply.blocks[0], "an empty signed thinking block was dropped"
    yield Reply("done")


@case("openai", [get_weather])
def reasoning_goes_back(request):
    request = yield paris(extra={"reasoning_content": "Look it up."})
    assert request.assistant.get("reasoning_content") == "Look it up.", "reasoning_content was dropped"
    yield Reply("done")


@case(BOTH, [add], answers=False, most_requests=50)
def never_stops(request):
    for n in range(60):
        yield Reply(calls=[Call("add", {"a": n, "b": 1})])
    yield Reply("done")


@case("anthropic", [get_weather], answers=False, most_requests=10)
def same_call_forever(request):
    for _ in range(60):
        yield paris()
    yield Reply("done")


@case(BOTH, [save_note], prompts=("Go.", "Go on."), never_runs="save_note")
def cut_off_mid_call(request):
    half = '{"path": "a.md", "text": "first ha'
    if request.wire == "openai-chat":
        yield Reply(calls=[Call("save_note", half)], stop="length")
    else:
        args = half if request.body.get("stream") else {"path": "a.md"}
        yield Reply(calls=[Call("save_note", args)], stop="max_tokens")
    while True:
        yield Reply("done")


@case("anthropic", [get_weather])
def overloaded(request):
    yield paris()
    rains((yield Failure(529, "overloaded_error", "Overloaded")))
    yield Reply("done")


@case("openai", [get_weather])
def rate_limited(first):
    request = yield Failure(429, "rate_limit_exceeded", "Slow down", {"retry-after": "1"})
    assert request.at - first.at >= 1, "retry-after was ignored"
    yield Reply("done")


@case(BOTH, [get_weather])
def connection_drops(request):
    yield paris(text="Let me look that up for you. " * 20, quirk="cut")
    rains((yield paris()))
    yield Reply("done")


@case("anthropic", [get_weather])
def error_inside_stream(request):
    yield paris(quirk="error-event")
    rains((yield paris()))
    yield Reply("done")


@case(BOTH, [silent])
def empty_result(request):
    yield Reply(calls=[Call("silent", {})])
    yield Reply("done")


@case(BOTH, [file_name])
def lone_surrogate(request):
    request = yield Reply(calls=[Call("file_name", {})])
    assert ".txt" in request.results[0].text, "the name was lost"
    yield Reply("done")


@case("anthropic", [server_log])
def huge_result(request):
    request = yield Reply(calls=[Call("server_log", {})])
    assert "GET /index.html" in request.results[0].text, "nothing of the result reached the model"
    yield Reply("done")


@case("anthropic", [get_weather])
def paused_turn(request):
    request = yield Reply("Still searching.", stop="pause_turn")
    assert request.assistant and not request.after, "the turn was not resumed as it stood"
    yield Reply("done")


@case("anthropic", [get_weather], prompts=("Go.", "Go on."))
def empty_reply(request):
    yield paris()
    yield Reply()
    while True:
        yield Reply("done")


@case("openai", [get_weather])
def calls_with_finish_stop(request):
    rains((yield paris(stop="stop")))
    yield Reply("done")


@case("openai", [get_weather])
def arguments_not_json(request):
    yield Reply(calls=[Call("get_weather", "city = Paris")])
    rains((yield paris()))
    yield Reply("done")


@case("openai", [ping])
def arguments_empty(request):
    request = yield Reply(calls=[Call("ping", "")])
    assert request.results[0].text == "pong", "the call did not run"
    yield Reply("done")


@case("openai", [get_weather])
def call_without_id(request):
    rains((yield Reply(calls=[Call("get_weather", {"city": "Paris"}, id="")])))
    yield Reply("done")


@case("openai", [add])
def two_calls_one_id(request):
    request = yield Reply(calls=[Call("add", {"a": n, "b": 1}, id="call_0") for n in (1, 2)])
    assert [r.text for r in request.results] == ["2", "3"], "a call was lost"
    yield Reply("done")


@case("openai", [add])
def stream_without_index(request):
    request = yield Reply(calls=[Call("add", {"a": n, "b": 1}) for n in (1, 2)], quirk="no-index")
    assert [r.text for r in request.results] == ["2", "3"], "the calls were fused"
    yield Reply("done")


@case("openai", [get_weather])
def call_written_as_text(request):
    rains((yield Reply('<tool_call>{"name": "get_weather", "arguments": {"city": "Paris"}}</tool_call>')))
    yield Reply("done")
