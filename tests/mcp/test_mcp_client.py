"""MCPServer on stdio, against a server that can break the rules."""

import asyncio
import gc
import json
import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp_driver import COMMAND, ENCODED, PNG, SECRET, Plain, call, results_of, tools_of, until
from scripted import Call, Reply

from toolring import ConfigError, Image, ToolError
from toolring.errors import OutcomeUnknown
from toolring.events import Progress
from toolring.mcp import MCPServer

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and ps")


@pytest.fixture
def plain(tmp_path, monkeypatch):
    monkeypatch.setattr("toolring.mcp.process.GRACE_SECONDS", 0.2)
    yield (plain := Plain(tmp_path))
    for server in plain.servers:
        server.close()
    assert plain.alive == []


def test_an_agent_calls_a_tool_and_streams_its_progress(plain, serve):
    model = serve([Reply(calls=[Call("echo", {"ctx": 1, "self": "é"})]), Reply("Done.")])
    events = list(model.agent(tools=[plain()]).stream("Go"))
    assert json.loads(model.requests[1].results[0].text) == {"ctx": 1, "self": "é"}
    assert [(e.message, e.done, e.total) for e in events if isinstance(e, Progress)] == [("half", 1, 2)]


@pytest.mark.parametrize("approval", [False, True])
def test_a_tool_not_marked_read_only_writes(plain, approval):
    tools = tools_of(plain(approval=approval))
    assert (tools["echo"].writes, tools["echo"].approval, tools["echo"].idempotent) == (False, False, True)
    assert (tools["pid"].writes, tools["pid"].approval, tools["pid"].idempotent) == (True, approval, False)


def test_only_and_without(plain, caplog):
    assert list(tools_of(plain(only=["echo", "pid", "ecko"], without="pid"))) == ["echo"]
    assert "it has no tool ecko" in caplog.text


def test_one_process_serves_every_thread_and_loop(plain):
    server = plain()
    with ThreadPoolExecutor(8) as pool:
        assert {*pool.map(lambda _: call(server, "pid"), range(32))} == {*plain.pids}
    assert len(plain.pids) == 1


def test_tools_are_the_same_objects_until_the_server_says_otherwise(plain):
    before = tools_of(server := plain())
    assert tools_of(server) == before
    call(server, "grow")
    assert tools_of(server) == before | {"new": tools_of(server)["new"]}


def test_each_kind_of_content(plain):
    server = plain()

    def given(*content, **more):
        return call(server, "raw", result={"content": content, **more})

    picture = {"type": "image", "data": ENCODED, "mimeType": "image/jpeg"}
    assert given({"type": "text", "text": "a"}, picture) == ["a", Image(PNG, "image/png")]
    assert given({"type": "resource", "resource": {"uri": "x:/a", "blob": ENCODED}}) == [Image(PNG, "image/png")]
    assert given({"type": "resource", "resource": {"uri": "x:/a", "text": "hi"}}) == "[Resource x:/a]\nhi"
    assert given({"type": "resource_link", "uri": "x:/a", "name": "notes"}) == "[Link to x:/a: notes]"
    assert "3 bytes of audio/wav" in given({"type": "audio", "data": "AAAA", "mimeType": "audio/wav"})
    assert "<svg/>" in given({"type": "image", "data": "PHN2Zy8+", "mimeType": "image/svg+xml"})
    assert "damaged" in given({"type": "image", "data": "A", "mimeType": "image/png"})
    assert given({"type": "hologram", "x": 1}) == '{"type": "hologram", "x": 1}'
    assert given(structuredContent={"n": 1}) == '{"n": 1}'
    assert given({"type": "text", "text": "x" * 3_000_000}) == "x" * 3_000_000
    with pytest.raises(ToolError, match=r"^Too cold$"):
        given({"type": "text", "text": "Too cold"}, isError=True)
    with pytest.raises(OutcomeUnknown, match="not valid"):
        call(server, "raw", result="fine")


def test_a_refusal_is_an_error_with_a_known_outcome(plain):
    with pytest.raises(ToolError, match="No such city") as raised:
        call(plain(), "refuse")
    assert not isinstance(raised.value, OutcomeUnknown)


def test_a_broken_schema_costs_only_its_tool(plain, caplog):
    tools = tools_of(plain("broken"))
    assert {"no_schema", "untyped", "echo"} <= tools.keys() and not {"array", "invalid"} & tools.keys()
    assert tools["untyped"].schema == {"type": "object", "properties": {"x": {"type": "string"}}}
    assert "array cannot be a tool" in caplog.text and "invalid cannot be a tool" in caplog.text


def test_paging_ends(plain, caplog, monkeypatch):
    assert list(tools_of(plain("pages"))) == list(tools_of(plain()))
    monkeypatch.setattr("toolring.mcp.connection.MOST_PAGES", 20)
    assert len(tools_of(plain("endless"))) == 20
    assert "first 20 pages" in caplog.text


@pytest.mark.parametrize("fault", ["garbage", "flood"])
def test_noise_is_ignored(plain, fault, caplog, capfd):
    assert call(plain(fault), "echo", x=1) == '{"x": 1}'
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")


@pytest.mark.parametrize("faults", [(), ("parent",)])
def test_a_death_costs_one_result(plain, serve, faults):
    model = serve([Reply(calls=[Call("die", {})]), Reply(calls=[Call("pid", {})]), Reply("Done.")])
    died, again = results_of(model.agent(tools=[plain(*faults)]))
    assert died.is_error and died.unknown
    assert "exited with status 3. Its last output: fatal: bad token [key hidden]" in died.text
    assert not again.is_error and again.text != plain.pids[0]
    assert plain.alive == plain.pids[len(plain.pids) // 2 :]


def test_a_server_that_died_between_calls_costs_nothing(plain):
    server = plain()
    os.kill(int(call(server, "pid")), signal.SIGKILL)
    until(server._accounts.connection.task.done)
    assert call(server, "pid") == plain.pids[1]


def test_a_server_that_hangs_is_replaced(plain):
    server = plain("stubborn", timeout=0.5)
    with pytest.raises(OutcomeUnknown, match=r"did not answer within 0\.5 seconds"):
        call(server, "hang")
    assert [call(server, "pid")] == plain.alive == plain.pids[1:]


def test_a_cancelled_call_leaves_the_server_in_use(plain):
    nap = tools_of(server := plain())["nap"]
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(nap(seconds=600), 0.05))
    assert [call(server, "pid")] == plain.pids


def test_a_server_that_never_answers_is_tried_and_reported_once(plain, caplog):
    server = plain("deaf", "stubborn", start_timeout=0.5)
    assert [tools_of(server) for _ in range(3)] == [{}, {}, {}]
    assert len(plain.pids) == len(caplog.records) == 1
    assert "did not answer within 0.5 seconds" in caplog.text


def test_a_server_that_failed_to_start_is_tried_again_later(plain, caplog, monkeypatch):
    monkeypatch.setattr("toolring.mcp.account.RETRY_SECONDS", 0)
    server = plain("crash")
    assert tools_of(server) == {}
    until(lambda: not tools_of(server) and len(plain.pids) > 2)
    (plain.folder / "mended").touch()
    until(lambda: tools_of(server))
    [warning] = caplog.messages
    assert "cannot log in with [key hidden]" in warning and "\x1b" not in warning


def test_an_old_server_that_dies_of_the_version_probe_gets_the_handshake(plain, caplog):
    server = plain("brittle")
    assert call(server, "pid") == plain.pids[1]
    server.close()
    assert call(server, "pid") == plain.pids[2]
    assert not caplog.records


def test_a_missing_program_never_costs_the_run(serve, caplog):
    assert serve([Reply("Hi.")]).agent(tools=[MCPServer("no-such-program --flag")]).run("Go").text == "Hi."
    assert "no-such-program: No such file or directory" in caplog.text


def test_secrets_are_masked_and_keys_are_not_inherited(plain, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    plain.env["DATABASE"] = "postgresql://me:swordfish@db/main"
    server = plain()
    seen = [call(server, "env", name=name) for name in ("API_TOKEN", "DATABASE", "ZONE", "OPENAI_API_KEY")]
    assert seen == ["[key hidden]", "postgresql://me:[key hidden]@db/main", "Europe/Paris", "None"]


@pytest.mark.parametrize("faults", [("parent",), ("parent", "stubborn")])
def test_with_ends_every_process(plain, faults):
    with plain(*faults) as server:
        call(server, "pid")
        assert len(plain.alive) == 2
    assert plain.alive == []


def test_close_answers_a_call_under_way_and_a_later_call_starts_again(plain):
    server = plain()
    with ThreadPoolExecutor() as pool:
        hanging = pool.submit(call, server, "hang")
        until((plain.folder / "hanging").exists)
        server.close()
    assert isinstance(hanging.exception(), OutcomeUnknown)
    assert call(server, "pid") == plain.pids[1]


def test_a_server_that_nobody_holds_ends(plain):
    call(plain(), "pid")
    plain.servers.clear()
    until(lambda: gc.collect() >= 0 and not plain.alive)


@pytest.mark.slow
@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_program(plain, end):
    program = f"""
import asyncio, toolring.mcp.process
toolring.mcp.process.GRACE_SECONDS = 0.1
server = toolring.mcp.MCPServer({[*COMMAND, "stubborn", "parent"]!r}, env={plain.env!r}, only="hang")
asyncio.run(asyncio.run(server.list_tools())[0]())
"""
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as process:
        until(lambda: (plain.folder / "hanging").exists() or process.poll())
        assert len(plain.alive) == 2
        process.send_signal(end)
    if end == signal.SIGKILL:
        until(lambda: not plain.alive)
    assert plain.alive == []


def test_other_ways_to_give_a_command(plain):
    from mcp import StdioServerParameters

    line = f"ZONE=UTC {shlex.join(COMMAND)}"
    parameters = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:], env={"PIDS": "pids"}, cwd=plain.folder)
    with MCPServer(line, env=plain.env) as one, MCPServer(parameters) as other:
        assert call(one, "env", name="ZONE") == "UTC"
        assert call(other, "pid") == plain.pids[1]


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("uvx mcp-server-time --local-timezone UTC", "mcp-server-time"),
        ("npx -y @scope/server-files@1.2 /tmp", "server-files"),
        ("/usr/bin/python3.12 -m mcp_server_git", "mcp_server_git"),
        ("uv run ./tools/server.py", "server"),
        (f"npx --token {SECRET} server", "npx"),
        (f"https://me:{SECRET}@mcp.example.com:8443/{SECRET}?key={SECRET}", "mcp.example.com"),
    ],
)
def test_names(given, name):
    assert repr(MCPServer(given)) == f"MCPServer({name!r})"


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (" ", {}, "is empty"),
        ("server 'open", {}, "no closing quotation"),
        ("server", {"env": {"A=b": ""}}, "name holds ="),
        (5, {}, "not a int"),
        ("ws://example.com", {}, "has the form"),
        ("http://example.com:x", {}, "has the form"),
        ("http://example.com", {"headers": {"X-Key": f"{SECRET}\nx"}}, "X-Key holds a line break"),
        ("http://example.com", {"env": {"A": "b"}}, "A URL takes headers"),
        ("server", {"headers": {"A": "b"}}, "A command takes env"),
        ("server", {"timeout": 0}, "above 0"),
    ],
)
def test_bad_settings(given, options, message):
    with pytest.raises(ConfigError, match=message) as raised:
        MCPServer(given, **options)
    assert SECRET not in str(raised.value)


def test_the_sdk_is_not_imported_until_a_server_is_used():
    program = "import sys, toolring.mcp; toolring.mcp.servers_from('x'); sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
