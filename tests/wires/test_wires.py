"""What holds on every wire: the four rules, and the faults that are no provider's own."""

import asyncio
import json
import re
import threading
from itertools import pairwise

import pytest
from pydantic import ValidationError
from scripted import EVERY_WIRE, Call, Reply
from scripted.billing import unmarked
from scripted.oracles import as_the_sdk_types_it

from toolring import Image, Session, Tool, Usage
from toolring.events import TextDelta, ThinkingDelta

PICTURE = Image(b"\x89PNG\r\n\x1a\n", "image/png")


def get_weather(city: str) -> str:
    """Current weather for one city."""
    return f"{city}: 18°C, light rain"


def add(a: int, b: int) -> int:
    """Add two whole numbers."""
    return a + b


def snapshot() -> list:
    """Take a picture."""
    return ["The screen", PICTURE]


def paris(**fields):
    return Reply(calls=[Call("get_weather", {"city": "Paris"})], **fields)


def texts(request):
    return [result.text for result in request.results]


def as_reported(stop, wire):
    return "cut_off" if wire == "ollama" else stop  # It has no refusals.


@pytest.fixture
def notes():
    """A tool that must not run by mistake. `notes.saved` is what it was given."""

    def save_note(path: str = "", text: str = "") -> str:
        """Write one note."""
        save_note.saved.append(path)
        return "saved"

    save_note.saved = []
    return save_note


def test_one_trip(serve, every_wire):
    model = serve([paris(), Reply("Take one.")], every_wire)
    result = model.agent(tools=[get_weather], system="Be brief.").run("Umbrella?")
    assert (result.text, result.stop, result.steps) == ("Take one.", "done", 2)
    first, second = model.requests
    assert (first.system, first.prompt) == ("Be brief.", "Umbrella?")
    assert first.tools["get_weather"]["required"] == ["city"]
    assert texts(second) == ["Paris: 18°C, light rain"]


def test_every_call_gets_a_result_and_a_failure_is_marked(serve, every_wire):
    def open_note(path: str) -> str:
        raise FileNotFoundError(f"no such note: {path}")

    calls = [
        Call("open_note", {"path": "a.md"}, "raises"),
        Call("get_wether", {"city": "Paris"}, "unknown"),
        Call("get weather!", {}, "bad_name"),
        Call("", {}, "no_name"),
        Call("get_weather", {}, "missing"),
        Call("add", {"a": "10", "b": "5"}, "fine"),
    ]
    model = serve([Reply(calls=calls), Reply("done")], every_wire)
    assert model.agent(tools=[open_note, get_weather, add]).run("Go.").text == "done"
    results = model.requests[1].results
    assert [(r.id, r.is_error) for r in results] == [(call.id, call.id != "fine") for call in calls]
    assert "a.md" in results[0].text and "city" in results[4].text and results[5].text == "15"


def test_results_go_back_together_in_the_order_of_the_calls(serve, every_wire):
    last_ran = threading.Event()

    def step(label: str) -> str:
        if label == "c":
            last_ran.set()
        assert last_ran.wait(10)
        return label

    model = serve([Reply(calls=[Call("step", {"label": label}) for label in "abc"]), Reply("done")], every_wire)
    model.agent(tools=[step]).run("Go.")
    assert texts(model.requests[1]) == ["a", "b", "c"]
    assert len(model.requests[1].after) == (1 if every_wire == "anthropic" else 3)


def test_a_reply_goes_back_whole_and_history_only_grows(serve, every_wire):
    script = [paris(text="Checking.", thinking="Look it up."), Reply("done", thinking=""), paris(), Reply("again")]
    model, session = serve(script, every_wire), Session()
    agent = model.agent(tools=[get_weather], system="Be brief.")
    assert [agent.run(prompt, session=session).text for prompt in ("Go.", "Go on.")] == ["done", "again"]
    prompts = [unmarked(model.form.prompt_blocks(request.body)) for request in model.requests]
    for earlier, later in pairwise(prompts):
        assert later[: len(earlier)] == earlier
    sent = model.replies[0]
    whole = {
        "anthropic": lambda: [{"role": "assistant", "content": sent["content"]}],
        "openai-chat": lambda: [sent["choices"][0]["message"]],
        "openai": lambda: [item | {"role": "assistant"} for item in sent["output"]],
        "gemini": lambda: [step | {"role": "assistant"} for step in sent["steps"]],
        "ollama": lambda: [sent["message"]],
    }
    assert [m for m in model.requests[1].messages if m["role"] == "assistant"] == whole[every_wire]()


def test_the_cap_sends_no_extra_request_and_the_session_goes_on(serve, every_wire):
    model = serve([*(Reply(calls=[Call("add", {"a": n, "b": 1})]) for n in range(3)), Reply("done")], every_wire)
    agent = model.agent(tools=[add], max_steps=3)
    result = agent.run("Go.")
    assert (result.stop, len(model.requests)) == ("max_steps", 3)
    assert agent.run(session=result.session).text == "done"
    assert texts(model.requests[3]) == ["3"]


@pytest.mark.parametrize("call_id", ["", "call_0", "functions.add:0", "x" * 200, "é 1"])
def test_ids_that_are_missing_repeated_or_odd(serve, every_wire, call_id):
    def pair(first):
        return Reply(calls=[Call("add", {"a": a, "b": 1}, call_id) for a in (first, first + 1)])

    model = serve([pair(1), pair(3), Reply("done")], every_wire)
    model.agent(tools=[add]).run("Go.")
    results = model.requests[1].results + model.requests[2].results
    assert [result.text for result in results] == ["2", "3", "4", "5"]
    assert len({result.id for result in results}) == 4


@pytest.mark.parametrize(
    "arguments",
    ["path = a", '{"path": "a"', "[1]", "7", '{"path": NaN}', '{"path": 1e999}', '{"a":' * 5000 + "1" + "}" * 5000],
    ids=lambda text: text[:15],
)
def test_unreadable_arguments_are_an_error_and_the_history_stays_valid(serve, every_wire, notes, arguments):
    model = serve([Reply(calls=[Call("save_note", arguments)]), Reply("done")], every_wire)
    assert model.agent(tools=[notes]).run("Go.").text == "done"
    [result] = model.requests[1].results
    assert result.is_error and "JSON" in result.text and notes.saved == []


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        ("", ""),
        (" ", ""),
        ("null", ""),
        ("[]", ""),
        (json.dumps('{"path": "twice"}'), "twice"),
        ('{"path": "raw\nbreak"}', "raw\nbreak"),
        ('{"path": "\\ud83d\\ude00 \\udce9"}', "😀 \ufffd"),
    ],
)
def test_arguments_with_one_meaning_are_taken(serve, every_wire, notes, arguments, path):
    model = serve([Reply(calls=[Call("save_note", arguments)]), Reply("done")], every_wire)
    model.agent(tools=[notes]).run("Go.")
    assert notes.saved == [path]


@pytest.mark.parametrize("stop", ["cut_off", "refused"])
@pytest.mark.parametrize("second", ['{"path": "b", "text": "first ha', "", {"path": "b"}])
def test_no_call_runs_from_a_reply_that_ended_early(serve, every_wire, notes, stop, second):
    stop = as_reported(stop, every_wire)
    calls = [Call("save_note", {"path": "a"}), Call("save_note", second)]
    model = serve([Reply(calls=calls, stop=stop), Reply("done")], every_wire)
    agent = model.agent(tools=[notes])
    result = agent.run("Go.")
    assert result.stop == stop
    assert agent.run("Go on.", session=result.session).text == "done"
    assert notes.saved == [] and [r.is_error for r in model.requests[1].results] == [True, True]


@pytest.mark.parametrize("prompt", [None, "Go on."])
@pytest.mark.parametrize("stop", ["cut_off", "refused"])
@pytest.mark.parametrize("said", [{}, {"text": "Half a"}, {"thinking": "Hmm"}], ids=str)
def test_a_session_goes_on_after_an_early_end(serve, every_wire, stop, said, prompt):
    stop = as_reported(stop, every_wire)
    model = serve([Reply(stop=stop, **said), Reply("done")], every_wire)
    result = model.agent().run("Go.")
    explained = "safety" if (every_wire, stop) == ("gemini", "refused") else ""
    assert (result.stop, result.text) == (stop, said.get("text", explained))
    assert model.agent().run(prompt, session=result.session).text == "done"


@pytest.mark.parametrize("text", ["", "\n\n"])
def test_an_empty_reply_does_not_spoil_the_session(serve, every_wire, text):
    model = serve([paris(text=text), Reply(text), Reply(text), Reply("done")], every_wire)
    agent = model.agent(tools=[get_weather])
    result = agent.run("Go.")
    assert result.stop == "empty"
    assert agent.run("Go on.", session=result.session).text == "done"


@pytest.mark.parametrize("stop", ["stop", "end_turn", "a_new_reason"])
def test_calls_run_whatever_the_ordinary_stop_reason(serve, every_wire, stop):
    model = serve([paris(stop=stop), Reply("done", stop=stop)], every_wire)
    assert model.agent(tools=[get_weather]).run("Go.").stop == "done"
    assert "rain" in texts(model.requests[1])[0]


def test_a_stop_reason_that_promises_calls_and_brings_none(serve, every_wire):
    promise = {"anthropic": "tool_use", "gemini": "requires_action"}.get(every_wire, "tool_calls")
    model = serve([Reply("done", stop=promise)], every_wire)
    assert model.agent(tools=[get_weather]).run("Go.").stop == "done"


@pytest.mark.parametrize("quirk", ["cut", "unfinished", "error-event"])
def test_a_broken_reply_is_asked_for_again_and_its_calls_do_not_run(serve, every_wire, waits, notes, quirk):
    broken = Reply("One moment.", [Call("save_note", {"path": "lost"})], quirk=quirk)
    model = serve([broken, Reply(calls=[Call("save_note", {"path": "kept"})]), Reply("done")], every_wire)
    assert model.agent(tools=[notes]).run("Go.").steps == 2
    assert notes.saved == ["kept"] and model.requests[0].body == model.requests[1].body


@pytest.mark.parametrize("quirk", ["", "whole"])
def test_deltas_add_up_to_the_reply(serve, every_wire, quirk):
    text = "Line\u2028separator, \x85, \r\n, data: [DONE] and 😀. " * 3
    model = serve([Reply(text, thinking="Let me think about this for a while.", quirk=quirk)], every_wire)
    *events, result = model.agent().stream("Go.")
    assert result.text == text == "".join(e.text for e in events if isinstance(e, TextDelta))
    assert "".join(e.thinking for e in events if isinstance(e, ThinkingDelta)).endswith("for a while.")


def test_a_very_long_line(serve, every_wire, notes):
    path = "é" * 600_000
    model = serve([Reply(calls=[Call("save_note", {"path": path})], quirk="whole"), Reply("done")], every_wire)
    assert model.agent(tools=[notes], window=10**7).run("Go.").text == "done"
    assert notes.saved == [path]


def test_lone_surrogates_go_in_neither_direction(serve, every_wire):
    tool = Tool(name="ls", description="caf\udce9", schema={"type": "object"}, function=lambda: "caf\udce9.txt")
    model = serve([Reply("a\udce9", [Call("ls")]), Reply("b\udce9")], every_wire)
    assert model.agent(tools=[tool], system="\udce9").run("\udce9").text == "b\ufffd"
    assert texts(model.requests[1]) == ["caf\ufffd.txt"]


def test_usage_counts_each_token_once(serve, every_wire):
    model = serve([paris(), Reply("done")], every_wire)
    usage = model.agent(tools=[get_weather]).run("Go. " * 1000).usage
    billed = [Usage(c.prompt, c.output, c.read, c.written) for c in model.bill.charges]
    assert usage == billed[0] + billed[1]


@pytest.mark.parametrize("other", EVERY_WIRE)
def test_a_session_moves_to_another_wire_without_its_thinking(serve, every_wire, other):
    calls = [Call("get_weather", {"city": "Paris"}, "functions.get_weather:0")]
    first = serve([Reply("Checking.", calls, thinking="Private."), Reply("done")], every_wire)
    second = serve([Reply("again")], other)
    session = first.agent(tools=[get_weather]).run("Go.").session
    assert second.agent(tools=[get_weather]).run("Go on.", session=session).text == "again"
    sent = json.dumps(second.requests[0].body)
    assert "light rain" in sent and ("Private." in sent) == (other == every_wire)


def test_one_agent_holds_many_conversations_at_once(serve, every_wire):
    def echo(request):
        return (
            Reply(texts(request)[0]) if request.results else Reply(calls=[Call("add", {"a": request.prompt, "b": 0})])
        )

    async def all_at_once(agent):
        return await asyncio.gather(*(agent.arun(str(n)) for n in range(30)))

    results = asyncio.run(all_at_once(serve(echo, every_wire).agent(tools=[add])))
    assert [result.text for result in results] == [str(n) for n in range(30)]


@pytest.mark.slow
@pytest.mark.parametrize("every_wire", ["anthropic", "openai", "openai-chat", "gemini"])
def test_the_sdk_knows_every_part_of_our_requests(serve, every_wire):
    calls = [Call("snapshot"), Call("add", {"a": 1, "b": 2}), Call("nothing", "{")]
    thinking = None if every_wire == "openai-chat" else "Hmm."  # OpenAI itself has no field for it.
    model = serve([Reply("Checking.", calls, thinking=thinking), Reply("done")], every_wire)
    agent = model.agent(tools=[snapshot, add], system="Be brief.", before_request=lambda ctx: "A note.")
    agent.run(["What is this?", PICTURE])
    body = model.requests[1].body
    assert as_the_sdk_types_it(every_wire, body) == body
    assert json.dumps(body).count(PICTURE.base64) == 2
    body["store" if every_wire == "gemini" else "input" if every_wire == "openai" else "messages"] = [{"role": 7}]
    with pytest.raises(ValidationError):
        as_the_sdk_types_it(every_wire, body)


def history(body):
    return body.get("messages") or body["input"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda body, headers: headers.update({"authorization": "", "x-goog-api-key": ""}), "no key"),
        (lambda body, headers: history(body).append(history(body)[1]), "must|have no tool|bad call_id"),
        (lambda body, headers: history(body).pop(), "has no tool|have no tool|must"),
        (lambda body, headers: body["tools"].append(body["tools"][0]), "unique"),
    ],
)
def test_the_scripted_server_is_strict(serve, every_wire, change, reason):
    model = serve([paris(), Reply("done")], every_wire)
    model.agent(tools=[get_weather]).run("Go.")
    body = model.requests[1].body
    headers = {"content-type": "application/json", "authorization": "Bearer k", "anthropic-version": "1"}
    headers["x-goog-api-key"] = "k"
    change(body, headers)
    answer = model.answer(model.form.ROUTE, headers, json.dumps(body).encode())
    assert answer.status == 400 and re.search(reason, model.faults.pop())


@pytest.mark.parametrize("every_wire", ["anthropic", "openai", "openai-chat", "gemini"])
def test_a_setting_that_is_none_is_left_out_even_if_it_has_a_default(serve, every_wire):
    model = serve([Reply("done")], every_wire)
    unset = dict.fromkeys(("max_tokens", "temperature", "stream_options", "prompt_cache_key", "server_tools"))
    model.agent(**unset).run("Go.")
    assert model.requests[0].body.keys() & unset.keys() == ({"max_tokens"} if every_wire == "anthropic" else set())
    assert None not in model.requests[0].body.values()


@pytest.mark.parametrize("tools", [[], [add]], ids=["alone", "with ours"])
@pytest.mark.parametrize(
    ("wire", "search"),
    [
        ("anthropic", {"type": "web_search_20250305", "name": "web_search"}),
        ("openai", {"type": "web_search"}),
        ("gemini", {"type": "google_search"}),
    ],
)
def test_server_tools_follow_ours(serve, wire, search, tools):
    model = serve([Reply("done")], wire)
    model.agent(tools=tools, server_tools=[search]).run("Go.")
    [request] = model.requests
    assert unmarked(request.body["tools"])[-1] == search and ("add" in request.tools) == bool(tools)
