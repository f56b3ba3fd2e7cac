"""`toolring mcp`, through the official client."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from mcp import Client, StdioServerParameters, types
from mcp_driver import ENCODED, PNG, call

from toolring import Context, Image, Session, ToolError, tool
from toolring.mcp import MCPServer
from toolring.mcp.server import server_of
from toolring.toolbox import file_tools
from toolring.tools.tool import as_tool

COMMAND = [sys.executable, "-m", "toolring", "mcp"]
NOISY = '''
import os, subprocess, sys
print("loading", sys.stdin.read())

def shout(text: str) -> str:
    """Say it louder."""
    print("no line break", end="")
    os.write(1, b"{")
    subprocess.run([sys.executable, "-S", "-c", "import sys; print(sys.stdin.read())"])
    return text.upper() + sys.stdin.read()
'''

each_era = pytest.mark.parametrize("mode", ["auto", "legacy"])


def using(functions, work, yes=False, **options):
    async def main():
        async with Client(server_of(map(as_tool, functions), yes=yes), **options) as client:
            return await work(client)

    return asyncio.run(main())


def said(result):
    return result.is_error, result.content[0].text


def add(a: int, b: int) -> dict:
    """Add two numbers."""
    return {"sum": a + b}


def test_annotations_claim_only_what_was_declared():
    functions = [add, tool(add, name="put", writes=True, idempotent=True), tool(add, name="pay", approval=True)]
    built_in = [one for one in file_tools() if one.name in ("read_file", "write_file")]
    listed = using([*functions, tool(add, name="set", idempotent=True), *built_in], lambda c: c.list_tools()).tools
    assert {one.name: one.annotations.model_dump(by_alias=True, exclude_none=True) for one in listed} == {
        "add": {},
        "put": {"readOnlyHint": False, "idempotentHint": True},
        "pay": {"readOnlyHint": False},
        "set": {"idempotentHint": True},
        "read_file": {"readOnlyHint": True, "idempotentHint": True},
        "write_file": {"readOnlyHint": False},
    }
    assert (listed[0].description, listed[0].input_schema) == ("Add two numbers.", as_tool(add).schema)


@each_era
def test_results_are_the_loops(mode, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")

    def fail():
        raise ToolError("sk-very-secret was refused")

    def leave():
        sys.exit(2)

    def draw():
        return Image(PNG, "image/png")

    @tool(timeout=0.01)
    async def stall():
        await asyncio.Event().wait()

    async def work(client):
        assert said(await client.call_tool("add", {"a": "1", "b": 2})) == (False, '{"sum":3}')
        assert said(await client.call_tool("fail")) == (True, "[key hidden] was refused")
        assert said(await client.call_tool("leave")) == (True, "SystemExit: 2")
        assert (await client.call_tool("draw")).content == [types.ImageContent(data=ENCODED, mime_type="image/png")]
        for name, message in [
            ("add", "add was not run. a:"),
            ("ad", "Did you mean add?"),
            ("stall", "Outcome unknown"),
        ]:
            failed, text = said(await client.call_tool(name))
            assert failed and message in text

    using([add, fail, leave, draw, stall], work, mode=mode)


@each_era
def test_a_context_reports_progress(mode):
    heard = []

    def count(ctx: Context) -> int:
        ctx.progress("one")
        ctx.progress("two", 5, 10)
        return ctx.step

    async def hear(*report):
        heard.append(report)

    assert said(using([count], lambda c: c.call_tool("count", progress_callback=hear), mode=mode)) == (False, "1")
    assert heard == [(1, None, "one"), (5, 10, "two")]


def test_reads_overlap_and_a_write_keeps_its_place():
    log, pair = [], asyncio.Barrier(2)

    async def read(n: int):
        await pair.wait()
        await asyncio.sleep(0.01)
        log.append(n)

    @tool(writes=True)
    async def write(n: int):
        await asyncio.sleep(0.02 if n == 2 else 0)
        log.append(n)

    order = [("read", 1), ("read", 1), ("write", 2), ("write", 3), ("read", 4), ("read", 4)]
    using([read, write], lambda c: asyncio.gather(*(c.call_tool(name, {"n": n}) for name, n in order)), mode="legacy")
    assert log == [1, 1, 2, 3, 4, 4]


@pytest.mark.slow
def test_a_cache_works_and_nothing_else_is_kept(monkeypatch):
    monkeypatch.setattr("toolring.mcp.server.MOST_KEPT", 2)
    ran = []

    @tool(cache=60)
    def look(n: int):
        ran.append(n)

    def sessions():
        gc.collect()
        return sum(type(thing) is Session for thing in gc.get_objects())

    async def work(client):
        before = sessions()
        for n in [1, 1, 2, 3, 3, 1, *range(10, 30)]:
            await client.call_tool("look", {"n": n})
        assert sessions() <= before + 2

    using([look], work)
    assert ran[:5] == [1, 2, 3, 1, 10]


@each_era
@pytest.mark.parametrize("action", ["accept", "decline", "cancel"])
def test_approval_is_asked_through_the_client(tmp_path, mode, action):
    questions = []

    async def answer(context, params):
        questions.append(params.message)
        assert not (tmp_path / "a.txt").exists()
        return types.ElicitResult(action=action)

    def write(client):
        return client.call_tool("write_file", {"path": "a.txt", "content": "hello\n"})

    failed, text = said(using(file_tools(tmp_path), write, mode=mode, elicitation_callback=answer))
    assert (tmp_path / "a.txt").exists() == (not failed) == (action == "accept") == ("denied" not in text)
    assert len(questions) == 1 and "Allow write_file" in questions[0] and "+hello" in questions[0]


@each_era
def test_with_no_way_to_ask_a_call_needs_yes(mode):
    functions = [tool(add, approval=lambda a: a > 100)]

    def adding(a):
        return lambda client: client.call_tool("add", {"a": a, "b": 0})

    failed, text = said(using(functions, adding(500), mode=mode))
    assert failed and "needs approval" in text and "--yes" in text
    assert said(using(functions, adding(500), mode=mode, yes=True)) == (False, '{"sum":500}')
    assert said(using(functions, adding(5), mode=mode)) == (False, '{"sum":5}')


def test_a_yes_covers_one_call_with_the_arguments_that_were_shown():
    yes = {"approval": types.ElicitResult(action="accept")}

    async def work(client):
        def send(a, state=None):
            options = {"request_state": state, "input_responses": yes, "allow_input_required": True}
            return client.session.call_tool("add", {"a": a, "b": 0}, **options)

        changed = await send(2, (await send(1)).request_state)
        assert said(await send(2, changed.request_state)) == (False, '{"sum":2}')
        assert isinstance(await send(2, changed.request_state), types.InputRequiredResult)

    using([tool(add, approval=True)], work, elicitation_callback=print)


@pytest.mark.slow
def test_the_command_keeps_the_stream_clear(tmp_path, caplog):
    (tmp_path / "noisy.py").write_text(NOISY)
    flags = ["--tools", "noisy.py", "--dir", ".", "--without", "list_dir", "--yes"]

    async def main():
        command = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:] + flags, cwd=tmp_path, env=os.environ)
        async with Client(command) as client:
            names = {one.name for one in (await client.list_tools()).tools}
            assert {"shout", "read_file"} <= names and not {"list_dir", "read_result"} & names
            assert said(await client.call_tool("shout", {"text": "é"})) == (False, "É")
            assert not (await client.call_tool("write_file", {"path": "a.txt", "content": "hi"})).is_error
            assert (await client.call_tool("write_file", {"path": "noisy.py", "content": ""})).is_error

    asyncio.run(main())
    assert (tmp_path / "a.txt").read_text() == "hi"
    assert not caplog.records  # The client logs each line that it cannot read.


def test_an_unknown_tool_to_leave_out():
    done = subprocess.run([*COMMAND, "--without", "nothing"], input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and "there is no such tool" in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
def test_ctrl_c_ends_a_server_that_waits_for_input():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(COMMAND, text=True, bufsize=1, **pipes) as process:
        process.stdin.write('{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert '"id":1' in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130 and "Traceback" not in process.stderr.read()


@pytest.mark.slow
def test_http_needs_its_token():
    with subprocess.Popen([*COMMAND, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url, header = process.stdout.readline().strip(), process.stdout.readline().strip()
            with MCPServer(url, headers=dict([header.split(": ")])) as server:
                assert "42" in call(server, "calculator", expression="6 * 7")
            with pytest.raises(urllib.error.HTTPError, match="401"):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)
        finally:
            process.terminate()
