"""MCPServer over HTTP and in process, against the SDK's own server, and the real servers from PyPI."""

import asyncio
import json
import logging
import subprocess
import sys

import pytest
from mcp_driver import SECRET, call, results_of, tools_of, until
from mcp_sdk_server import host as host
from mcp_sdk_server import sdk_server
from scripted import Call, Reply

from toolring import LoginRequired, ToolError
from toolring.errors import OutcomeUnknown
from toolring.mcp import MCPServer


@pytest.mark.parametrize("kind", [{}, {"legacy": True}, {"sse": True}], ids=str)
@pytest.mark.slow
def test_calls_carry_the_headers_and_leak_no_secret(host, kind, caplog):
    caplog.set_level(logging.DEBUG, "httpx2")
    _, server = host(**kind)
    assert call(server, "add", a=2, b=3) == "5"
    assert call(server, "repeat", text=f"You are {SECRET}") == "You are [key hidden]"
    assert len(call(server, "repeat", text="x", times=1_100_000)) == 1_100_000
    assert SECRET not in caplog.text


def test_a_change_of_tools_is_heard(host):
    _, remote = host()
    with MCPServer(sdk_server()) as in_process:
        assert in_process.name == "sums"
        for server in (remote, in_process):
            call(server, "grow")
            until(lambda server=server: "new" in tools_of(server))
            assert call(server, "new") == "hello"


def test_wrong_headers(host, caplog):
    hosted, _ = host()
    server = MCPServer(hosted.url, headers={"Authorization": "Bearer wrong-wrong"})
    with server, pytest.raises(LoginRequired, match=r"HTTP 401 Unauthorized\. Check its headers"):
        tools_of(server)
    assert "wrong-wrong" not in caplog.text


@pytest.mark.parametrize("legacy", [False, True])
def test_only_a_call_that_may_have_run_has_an_unknown_outcome(host, legacy):
    hosted, server = host(legacy=legacy)
    call(server, "add", a=1, b=1)
    add = tools_of(server)["add"]
    for fault, kind in [(429, ToolError), (502, OutcomeUnknown), (200, OutcomeUnknown), ("drop", OutcomeUnknown)]:
        hosted.fault = fault
        with pytest.raises(ToolError) as raised:
            asyncio.run(add(a=1, b=1))
        assert type(raised.value) is kind, fault
        assert asyncio.run(add(a=1, b=1)) == "2"
    hosted.stop()
    with pytest.raises(ToolError, match="the connection failed") as raised:
        asyncio.run(add(a=1, b=1))
    assert type(raised.value) is ToolError and "add" in tools_of(server)


def test_a_forgotten_session_is_made_again(host):
    hosted, server = host(legacy=True)
    tools_of(server)
    hosted.fault = 404
    assert call(server, "add", a=2, b=3) == "5"


@pytest.mark.slow
def test_the_real_time_and_git_servers(serve, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "notes.txt").write_text("hello")
    repo = {"repo_path": str(tmp_path)}
    calls = [
        Call("convert_time", {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}),
        Call("get_current_time", {"timezone": "Mars/Olympus"}),
        Call("git_add", repo | {"files": ["notes.txt"]}),
        Call("git_status", repo),
    ]
    model = serve([Reply(calls=calls), Reply("Done.")])
    with (
        MCPServer([sys.executable, "-m", "mcp_server_time"]) as clock,
        MCPServer([sys.executable, "-m", "mcp_server_git", "--repository", tmp_path]) as git,
    ):
        results = {result.name: result for result in results_of(model.agent(tools=[clock, git]))}
        assert tools_of(git)["git_commit"].writes and not tools_of(git)["git_status"].writes
    assert "T21:00:00+09:00" in json.loads(results["convert_time"].text)["target"]["datetime"]
    assert results["get_current_time"].is_error and "Mars/Olympus" in results["get_current_time"].text
    assert "new file:   notes.txt" in results["git_status"].text
