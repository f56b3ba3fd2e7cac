"""The routes of docs/service.md in a uvicorn process that is told to stop."""

import asyncio
import contextlib
import http.client
import json
import re
import signal
import socket
import subprocess
import sys
import time

import pytest
from agui_client import answers, body, frames, in_loop, post, reloaded
from paths import ROOT

from toolring import Agent, Session
from toolring.testing import ScriptedModel

AGENT = """
import asyncio, time
from toolring import tool
from toolring.testing import ScriptedModel, call

def note(text):
    with open("notes", "a") as notes:
        print(text, file=notes)

@tool(approval=True, writes=True)
def blocking(name: str) -> str:
    "Write."
    note(f"began {name}")
    time.sleep(2)
    note(f"ended {name}")
    return "Written."

@tool(approval=True, writes=True)
async def awaiting(name: str) -> str:
    "Write."
    note(f"began {name}")
    await asyncio.sleep(2)
    note(f"ended {name}")
    return "Written."

model = ScriptedModel([[call(TOOL, name="A"), call(TOOL, name="B")], "Done."])
agent = Agent(model, tools=[blocking, awaiting], before_request=lambda ctx: note("request"))
"""


@contextlib.contextmanager
def uvicorn(folder, tool_name, more=""):
    routes = re.search(r"```python\n(.*?)```", (ROOT / "docs/service.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    (folder / "app.py").write_text(f"{routes}\nTOOL = {tool_name!r}\n{AGENT}\n{more}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "--fd", str(listener.fileno()), "app:app"]
        with subprocess.Popen(command, cwd=folder, pass_fds=[listener.fileno()]) as process:
            try:
                yield process, listener.getsockname()[1]
            finally:
                process.kill()


@contextlib.contextmanager
def sending(port, chat, request):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", f"/chats/{chat}", json.dumps(request))
        with connection.getresponse() as response:
            yield response


@contextlib.contextmanager
def reading_the_first_write(port, notes):
    with sending(port, "chat", body("Write.")) as response:
        *_, (_, last) = frames(response.read())
    with sending(port, "chat", body(resume=answers(last["outcome"]["interrupts"]))) as response:
        deadline = time.monotonic() + 60
        while "began A" not in notes.read_text():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        yield response


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM.")
@pytest.mark.parametrize(
    ("tool_name", "told"), [("blocking", signal.SIGTERM), ("awaiting", signal.SIGTERM), ("awaiting", signal.SIGINT)]
)
def test_a_write_gets_its_time_and_nothing_else_starts(tmp_path, tool_name, told):
    with uvicorn(tmp_path, tool_name) as (process, port):
        with reading_the_first_write(port, tmp_path / "notes"):
            pass
        process.send_signal(told)
        with sending(port, "other", body("Hello.")) as response:
            assert response.status == 409 and b"shutting down" in response.read()
        assert process.wait(30) == (-told if told == signal.SIGTERM else 0)
    assert (tmp_path / "notes").read_text().splitlines() == ["request", "began A", "ended A"]
    page = asyncio.run(reloaded(Session.open(tmp_path / "chats.db", "chat")))
    assert page.said[-1] == ("tool", "Written.") and page.last["code"] == "unfinished"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM.")
@pytest.mark.parametrize(
    ("browser", "seconds", "writes", "code"),
    [("stays", 10, 2, None), ("stays", 0.1, 1, "unfinished"), ("leaves", 10, 1, "unfinished")],
)
def test_a_run_goes_on_for_a_while_if_a_browser_reads_it(tmp_path, browser, seconds, writes, code):
    limit = f"from toolring._util import shutdown\nshutdown.READER_SECONDS = {seconds}"
    with uvicorn(tmp_path, "awaiting", limit) as (process, port):
        with reading_the_first_write(port, tmp_path / "notes") as response:
            process.terminate()
            with sending(port, "other", body("Hello.")) as refused:
                assert refused.status == 409
            if browser == "stays":
                *_, (_, last) = frames(response.read())
                assert last.get("code") == code
        assert process.wait(30) == -signal.SIGTERM
    notes = (tmp_path / "notes").read_text()
    assert notes.count("began") == notes.count("ended") == writes
    assert asyncio.run(reloaded(Session.open(tmp_path / "chats.db", "chat"))).last.get("code") == code


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM.")
def test_a_request_that_the_signal_overtakes_starts_no_run(tmp_path):
    overtake = """
import signal

@app.middleware("http")
async def overtake(request, go_on):
    signal.raise_signal(signal.SIGTERM)
    return await go_on(request)
"""
    with uvicorn(tmp_path, "awaiting", overtake) as (process, port):
        with sending(port, "chat", body("Write.")) as response:
            assert response.status == 409 and b"shutting down" in response.read()
        assert process.wait(30) == -signal.SIGTERM
    assert not (tmp_path / "notes").exists()


PROGRAM = """
import asyncio, multiprocessing, os, signal, sys, time
from toolring import Agent, tool
from toolring.testing import ScriptedModel, call

@tool(writes=True)
async def write() -> str:
    "Write."
    if sys.argv[1] == "fork":
        (child := multiprocessing.get_context("fork").Process(target=signal.raise_signal, args=[15])).start()
        child.join()
        print("child", child.exitcode, flush=True)
    for _ in range(2 if sys.argv[1] == "twice" else 1):
        signal.raise_signal(signal.SIGTERM)
        await asyncio.sleep(0.2)
    print("written", flush=True)
    return "Written."

async def main():
    await Agent(ScriptedModel([call("write"), "Done."]), tools=[write]).astart("Write.")
    await asyncio.sleep(30)

asyncio.run(main())
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM.")
@pytest.mark.parametrize(("how", "printed"), [("once", "written\n"), ("twice", ""), ("fork", "child -15\nwritten\n")])
def test_a_program_with_no_handler_still_dies_of_the_signal(how, printed):
    done = subprocess.run([sys.executable, "-c", PROGRAM, how], capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, printed)


@in_loop
async def test_the_programs_handlers_are_put_back_when_no_run_is_left():
    before = [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)]
    await post(Agent(ScriptedModel(["Hello."])), Session(), body("Hi"))
    assert [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)] == before
