"""The smallest real model, by all three ways in. It is too small to be right, so these test the plumbing."""

import signal
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from real_servers import SMALLEST, llama_cpp_url, ollama_url, smallest_gguf  # noqa: F401

from toolring import Agent, ProviderError
from toolring.events import CallStarted, TextDelta, ToolResult
from toolring.providers.guided import prompt
from toolring.providers.local import engine as llama_engine

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("smallest_gguf")]


@pytest.fixture(params=["local", "ollama", "llama.cpp"])
def way(request):
    if request.param == "ollama":
        return {"model": "ollama:small", "base_url": request.getfixturevalue("ollama_url")}
    if request.param == "llama.cpp":
        return {"model": "openai-chat:small", "base_url": request.getfixturevalue("llama_cpp_url")}
    return {"model": f"local:{SMALLEST}"}


def test_a_tool_is_called_and_the_answer_streams(way, monkeypatch):
    """A model this small must be told which tool to call, and goes on calling, so the answer is to another prompt."""
    monkeypatch.setattr(prompt, "EXAMPLES", prompt.EXAMPLES[:3])  # Reading all of them takes this model minutes.
    cities = []

    def get_weather(city: str) -> str:
        """Current weather for one city."""
        cities.append(city)
        return "18°C, light rain"

    agent = Agent(**way, tools=[get_weather], max_steps=2, max_tokens=200)
    # Rounding decides whether this model ends its list of calls, or repeats the call until the reply is cut off and
    # nothing runs. So it has three tries.
    for city in ("Paris", "Oslo", "Madrid"):
        *events, result = agent.stream(f"Call get_weather for {city}.")
        if cities:
            break
    assert cities
    assert sorted(cities) == sorted(e.call.arguments["city"] for e in events if isinstance(e, CallStarted))
    assert ("get_weather", "18°C, light rain") in [(e.name, e.text) for e in events if isinstance(e, ToolResult)]
    assert result.usage.input_tokens > result.usage.output_tokens > 0
    again = Agent(**way, tools=[get_weather], max_steps=1, max_tokens=4).run("And in Rome?")
    assert again.usage.cache_read_tokens or way["model"].startswith("ollama:")  # Ollama does not count them.
    *events, result = Agent(**way, max_tokens=20).stream("Describe Paris.")
    deltas = [event.text for event in events if isinstance(event, TextDelta)]
    assert len(deltas) > 1
    assert "".join(deltas) == result.text


def test_a_prompt_is_never_cut(way):
    with pytest.raises(ProviderError) as caught:
        Agent(**way).run("word " * 9000)
    assert caught.value.kind == "overflow"


def test_the_embedded_model_needs_loading_only_until_its_first_request():
    agent = Agent(f"local:{SMALLEST}", max_tokens=1)
    assert agent.models[0].needs_loading
    agent.run("Hello")
    assert not agent.models[0].needs_loading


def test_threads_share_one_model_that_nobody_else_can_use():
    def chat(_):
        return Agent(f"local:{SMALLEST}", max_tokens=4).run("Hello").text

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(chat, range(3)))
    (engine,) = llama_engine._engines.values()
    assert engine.url.host == "127.0.0.1"
    stranger = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="401"):
        stranger.open(str(engine.url / "v1/chat/completions"), b"{}")


@pytest.mark.parametrize("name", ["SmolLM2-1.7B-Instruct-Q4_K_M.gguf", "a--smollm2-1.7b-instruct/model.gguf"])
def test_the_larger_smollm2_gets_a_template_that_shows_tools_calls_and_results(smallest_gguf, tmp_path, name):  # noqa: F811
    """The smallest model stands in for it, since the two come with the same template."""
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.symlink_to(smallest_gguf)
    made = {"id": "1", "type": "function", "function": {"name": "ring", "arguments": '{"bell": "front"}'}}
    messages = [
        {"role": "user", "content": "Ring"},
        {"role": "assistant", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "1", "content": "Rung."},
        {"role": "assistant", "tool_calls": [made | {"id": "2"}]},
        {"role": "tool", "tool_call_id": "2", "content": "Error: Not run."},
    ]
    tools = [{"type": "function", "function": {"name": "ring", "description": "Ring a bell.", "parameters": {}}}]
    engine = llama_engine.Engine(path, 1024, {})
    prompt = engine._call("/apply-template", {"messages": messages, "tools": tools})["prompt"]
    engine.server = None
    assert engine.served.takes_tools
    assert all(text in prompt for text in ("Ring a bell.", '"arguments": {"bell": "front"}', "Rung.", "Not run."))
    assert prompt.count("The tool ran") == 1


def test_leaving_a_stream_stops_the_model():
    endless = Agent(f"local:{SMALLEST}", ignore_eos=True, max_tokens=8000).stream("Count")
    next(event for event in endless if isinstance(event, TextDelta))
    endless.close()
    # The model serves one request at a time, and `timeout` bounds the wait for it.
    assert Agent(f"local:{SMALLEST}", max_tokens=4, timeout=20).run("Hello").text


ENDLESS = f"""
import sys, threading
from toolring import Agent
from toolring.events import TextDelta
def talk():
    for event in Agent("local:{SMALLEST}", ignore_eos=True).stream("Count"):
        if isinstance(event, TextDelta):
            print(flush=True)
try:
    if sys.argv[1] == "exit":
        threading.Thread(target=talk, daemon=True).start()
        input()
    else:
        talk()
except KeyboardInterrupt:
    pass
"""


@pytest.mark.parametrize("ending", ["exit", "interrupt"])
def test_the_process_ends_cleanly_in_the_middle_of_a_reply(ending):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", ENDLESS, ending], text=True, **pipes) as process:
        try:
            process.stdout.readline()
            if ending == "interrupt":
                process.send_signal(signal.SIGINT)
            _, errors = process.communicate("\n", timeout=60)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, "")


def test_the_cache_of_values_can_be_quantised():
    q8_0 = 8
    agent = Agent(f"local:{SMALLEST}", window=512, llama_cpp={"cache_type_v": q8_0}, max_tokens=4)
    assert agent.run("Hello").text


REREADS = f"""
from toolring import Agent
from toolring.providers.local.engine import Engine
def ring():
    "Ring a bell."
save = Engine.save_prompt
Engine.save_prompt = lambda engine: (print("read anew"), save(engine))
Agent("local:{SMALLEST}", tools=[ring], max_tokens=1).run("Hi")
"""


def test_a_later_process_does_not_read_the_examples_again():
    runs = [subprocess.run([sys.executable, "-c", REREADS], capture_output=True, check=True) for _ in range(2)]
    assert runs[1].stdout == b""


INTERRUPTED = """
import os, signal, sys
from toolring import Agent
from toolring.events import Progress
from toolring.providers.local import provider
from toolring.providers.local.engine import Engine
if sys.argv[2] == "kill":
    provider.SAVE_EVERY_SECONDS, save = 0.5, Engine.save_prompt
    Engine.save_prompt = lambda engine: (save(engine), reports[1:] and os.kill(os.getpid(), signal.SIGKILL))
def ring():
    "Ring a bell."
reports = []
try:
    agent = Agent("local:" + sys.argv[1], tools=[ring], system="Be brief. " * 300, llama_cpp={"n_threads": 1})
    for event in agent.stream("Hi"):
        if isinstance(event, Progress) and event.total:
            reports.append(event)
            print(event.done, event.total, event.seconds_left or 0, flush=True)
            if len(reports) == 2 and sys.argv[2] == "interrupt":
                signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    pass
"""


def test_reading_shows_the_time_left_and_goes_on_after_an_interrupt_or_a_kill(smallest_gguf, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("TOOLRING_CACHE", str(tmp_path))

    def reports(ending):
        run = subprocess.run([sys.executable, "-c", INTERRUPTED, smallest_gguf, ending], capture_output=True, text=True)
        assert (run.returncode, run.stderr) == (-signal.SIGKILL if ending == "kill" else 0, "")
        return [tuple(map(float, line.split())) for line in run.stdout.splitlines()]

    first, second, third = map(reports, ("interrupt", "kill", "interrupt"))
    done, total, seconds_left = first[-1]
    assert first[0][0] == 0 < done < total and seconds_left > 0
    assert done <= second[0][0] < second[-1][0] <= third[0][0] < total
