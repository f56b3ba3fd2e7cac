"""`toolring watch` as a process, with the official SDKs as its clients."""

import json
import shutil
import signal
import sqlite3
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from cli_driver import everything_stored, posix, process, stored, toolring
from real_servers import llama_cpp_url, program, smallest_gguf, unavailable  # noqa: F401
from scripted import Call, Failure, Reply
from yarl import URL

from toolring._util.home import default_store
from toolring.cli.watch import record
from toolring.journal.stores import open_store
from toolring.watch.capture import Body, Capture
from toolring.watch.recorder import Recorder
from toolring.web.passed import Passed

NPM_CLIENT = "@anthropic-ai/sdk"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
SCRIPT = [Reply(calls=[Call("get_weather", {"city": "Oslo"})]), Reply("Take an umbrella.")]
PROMPT = {"role": "user", "content": "Umbrella in Oslo?"}


@contextmanager
def watching(to, stop=signal.SIGINT):
    with process("watch", "--to", to, "--no-open") as child:
        watch = SimpleNamespace(url=child.stdout.readline().strip(), page=URL(child.stdout.readline().strip()))
        assert watch.url, child.stderr.read()
        yield watch
        child.send_signal(stop)
        watch.log = child.communicate()[1]
        assert child.returncode == 130
        assert "Traceback" not in watch.log


def with_anthropic(url, model):
    import anthropic

    messages, tools = [PROMPT], [{"name": "get_weather", "input_schema": SCHEMA}]
    settings = {"model": model.form.MODEL, "max_tokens": 100, "tools": tools}
    with anthropic.Anthropic(base_url=url, api_key=model.key, max_retries=0) as client:
        reply = client.messages.create(messages=messages, **settings)
        result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": f"Rain. {model.key}"}
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
        with client.messages.stream(messages=messages, **settings) as stream:
            return stream.get_final_text()


def with_chat(url, model):
    import openai

    tools = [{"type": "function", "function": {"name": "get_weather", "parameters": SCHEMA}}]
    settings = {"model": model.form.MODEL, "tools": tools}
    with openai.OpenAI(base_url=url, api_key=model.key, max_retries=0) as client:
        reply = client.chat.completions.create(messages=[PROMPT], **settings).choices[0].message
        result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "Rain."}
        settings |= {"stream": True, "stream_options": {"include_usage": True}}
        stream = client.chat.completions.create(messages=[PROMPT, reply, result], **settings)
        return "".join(choice.delta.content or "" for chunk in stream for choice in chunk.choices)


def with_responses(url, model):
    import openai

    tools = [{"type": "function", "name": "get_weather", "parameters": SCHEMA, "strict": False}]
    settings = {"model": model.form.MODEL, "tools": tools, "store": False}
    prompt = {"type": "message", "role": "user", "content": PROMPT["content"]}
    with openai.OpenAI(base_url=url, api_key=model.key, max_retries=0) as client:
        output = client.responses.create(input=[prompt], **settings).output
        result = {"type": "function_call_output", "call_id": output[-1].call_id, "output": "Rain."}
        *_, last = client.responses.create(input=[prompt, *output, result], stream=True, **settings)
        return last.response.output_text


def check_recorded(model, watch):
    [listed] = toolring("sessions", "--json").json
    messages = stored(listed["id"]).messages
    assert (len(messages), messages[-1].text) == (4, "Take an umbrella.")
    first, second = [line for line in watch.log.splitlines() if listed["id"] in line]
    assert "calls get_weather" in first
    assert " cached), " in second
    assert model.key not in watch.log
    assert model.key.encode() not in everything_stored()


@posix
@pytest.mark.slow
@pytest.mark.parametrize(
    ("wire", "client"), [("anthropic", with_anthropic), ("openai-chat", with_chat), ("openai", with_responses)]
)
def test_an_official_sdk_runs_through_it_and_ctrl_c_keeps_the_conversation(wire, client, serve):
    model = serve(SCRIPT, wire)
    with watching(model.url) as watch:
        assert client(watch.url, model) == "Take an umbrella."
        token = {"Authorization": f"Bearer {watch.page.query['token']}"}
        for route, key in (("find", "sessions"), ("sessions/new/agent", "watching_since")):
            request = urllib.request.Request(f"{watch.page.origin()}/api/{route}", headers=token)
            with urllib.request.urlopen(request) as page:
                assert key in json.load(page)
    check_recorded(model, watch)


@posix
@pytest.mark.slow
def test_the_javascript_sdk_runs_through_it_and_sigterm_keeps_the_conversation(serve, tmp_path):
    install = [program("npm"), "install", "--prefix", tmp_path, "--ignore-scripts", "--no-audit", NPM_CLIENT]
    if (done := subprocess.run(install, capture_output=True, text=True, check=False)).returncode:
        unavailable(f"{NPM_CLIENT} could not be installed: {done.stderr}")
    script, model = shutil.copy(Path(__file__).with_name("npm_client.mjs"), tmp_path), serve(SCRIPT)
    with watching(model.url, signal.SIGTERM) as watch:
        env = model.env | {"ANTHROPIC_BASE_URL": watch.url}
        answer = subprocess.check_output([program("node"), script, model.form.MODEL], env=env, text=True)
        assert answer == "Take an umbrella.\n"
    check_recorded(model, watch)


@posix
@pytest.mark.slow
def test_a_real_server_streams_through_it(llama_cpp_url):  # noqa: F811
    import openai

    messages, tokens = [], 0
    settings = {"model": "small", "max_tokens": 8, "stream": True, "stream_options": {"include_usage": True}}
    with watching(llama_cpp_url) as watch, openai.OpenAI(base_url=watch.url, api_key="none") as client:
        for prompt in ("Name a colour.", "Name another."):
            messages.append({"role": "user", "content": prompt})
            chunks = list(client.chat.completions.create(messages=messages, **settings))
            text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
            messages.append({"role": "assistant", "content": text})
            tokens += chunks[-1].usage.prompt_tokens
    [listed] = toolring("sessions", "--json").json
    session = stored(listed["id"])
    assert [message.text for message in session.messages] == [message["content"] for message in messages]
    assert session.bill().usage.input_tokens == tokens


def post(url, model, messages, **more):
    body = json.dumps({"model": model.form.MODEL, "max_tokens": 100, "messages": messages, **more}).encode()
    headers = {"x-api-key": model.key, "anthropic-version": "2023-06-01", "content-type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(f"{url}/v1/messages", body, headers)) as response:
        return {"role": "assistant", "content": json.load(response)["content"]}


@posix
@pytest.mark.slow
def test_the_terminal_names_each_cache_miss_and_the_broken_rule(serve):
    model = serve([*(Reply(f"Answer {n}.") for n in range(5)), Failure(400)])
    with watching(model.url) as watch:
        messages = [{"role": "user", "content": "Read this. " * 3000}]
        for _ in range(3):
            messages += [post(watch.url, model, messages), PROMPT]
        messages = [{"role": "user", "content": "Read that. " * 3000}]
        for clock in ("09:00", "09:01"):
            marked = {"system": f"It is {clock}.", "cache_control": {"type": "ephemeral"}}
            messages += [post(watch.url, model, messages, **marked), PROMPT]
        messages[-1] = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_lost"}]}
        with pytest.raises(urllib.error.HTTPError, match="400"):
            post(watch.url, model, messages, **marked)
        model.faults.clear()
    no_marks, clock, rule = [line for line in watch.log.splitlines() if line.startswith("  ")]
    assert no_marks.startswith("  cache miss (no_marks, $")
    assert clock.startswith("  cache miss (system, $")
    assert "toolu_lost" in rule


@posix
@pytest.mark.slow
def test_a_broken_store_fails_no_request(serve):
    model = serve(lambda request: Reply("Hello."))
    with watching(model.url) as watch:
        with closing(sqlite3.connect(default_store())) as database:
            database.execute("DROP TABLE entries")
        for _ in range(2):
            assert post(watch.url, model, [PROMPT])["content"][0]["text"] == "Hello."
    assert watch.log.count("not recorded") == 2


@pytest.mark.parametrize("prices", [["2"], ["m=two,ten"], ["m="], ["2,10", "3,10"], ["m=-1,2"]])
def test_a_bad_price_is_refused(prices):
    ended = toolring("watch", "--to", "http://127.0.0.1:1", *(f"--price={one}" for one in prices))
    assert (ended.status != 0, ended.out, "price" in ended.err) == (True, "", True)


@pytest.mark.parametrize("to", ["api.example", "ftp://api.example", "http://[", "http://me:hunter2@api.example"])
def test_a_bad_address_is_refused_without_being_repeated(to):
    ended = toolring("watch", "--to", to)
    assert (ended.status, ended.out) == (1, "")
    assert ended.err.startswith("error: --to")
    assert "hunter2" not in ended.err


@posix
@pytest.mark.slow
def test_the_total_is_the_servers_own_bill_and_a_planted_clock_is_named(serve):
    import anthropic

    model = serve([Reply(calls=[Call("get_weather", {"city": str(number)})]) for number in range(6)])
    messages, tools = [PROMPT], [{"name": "get_weather", "input_schema": SCHEMA}]
    with watching(model.url) as watch, anthropic.Anthropic(base_url=watch.url, api_key=model.key) as client:
        for step in range(6):
            reply = client.messages.create(
                model=model.form.MODEL,
                max_tokens=100,
                system=f"It is 12:0{step // 3}. " + "Be careful. " * 1000,
                tools=tools,
                messages=messages,
                cache_control={"type": "ephemeral"},
            )
            result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": "Rain. " * 500 * (step + 1)}
            messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
    (session,) = toolring("sessions", "--json").json
    bill = toolring("cost", session["id"], "--json").json
    assert toolring("check", session["id"]).out == "The conversation is valid.\n"
    misses = [request["cache_miss"] for request in bill["requests"]]
    assert bill["total"] == pytest.approx(model.bill.dollars)
    assert [miss and miss["cause"] for miss in misses] == [None, None, None, "system", None, None]
    assert ("clock" in misses[3]["place"], misses[3]["dollars"] > 0) == (True, True)


def test_a_request_that_is_too_large_to_record_leaves_no_total_definite(monkeypatch):
    monkeypatch.setattr("toolring.watch.capture.LARGEST_BODY", 1000)
    store, messages = open_store(default_store()), []
    recorder, passed = Recorder(store), Passed()
    for number, padding in enumerate(("", "x" * 1000, "")):
        messages.append({"role": "user", "content": f"Question {number}"})
        reply = {"role": "assistant", "content": [{"type": "text", "text": f"Answer {number}"}]}
        capture = Capture("POST", "api.anthropic.com", "/v1/messages", (), Body(), Body(), 200, True, at=time.time())
        capture.request.add(json.dumps({"model": "claude-opus-5", "messages": messages, "user": padding}).encode())
        usage = {"input_tokens": 1000, "output_tokens": 0}
        capture.response.add(json.dumps({"type": "message", "usage": usage, **reply}).encode())
        record(recorder, passed, capture)
        messages.append(reply)
    whole = toolring("cost", "--json").json
    assert (whole["total"], whole["known_total"]) == (None, pytest.approx(0.01))
    assert [session["total"] for session in whole["sessions"]] == [None, None]
    assert all("unknown" in toolring("cost", session["id"]).out for session in whole["sessions"])
