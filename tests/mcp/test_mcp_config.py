"""What --mcp takes."""

import json
import sys

import pytest

from toolring import ConfigError
from toolring.mcp import servers_from

DESKTOP = {"mcpServers": {"time": {"command": "uvx", "args": ["mcp-server-time"], "env": {"PORT": 80}}}}
EDITOR = """{
  // VS Code's form.
  "servers": {
    "web": {"type": "sse", "url": "https://example.com//a", "headers": {"X-Key": "${input:web-key}"},}, /* Old. */
    "own": {"command": "node", "args": ["${workspaceFolder}/a.js", "${env:MODE}", "${UNSET:-x, ]}"], "envFile": ".env"},
  },
}"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="mcp.json", encoding="utf-8", **options):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(encoding))
        return servers_from(str(path), **options)

    return read


def test_a_command_or_a_url():
    [command], [url] = servers_from(f"{sys.executable} 'a b.py' c.json"), servers_from("HTTPS://example.com/a.json")
    assert command._options.target.command == [sys.executable, "a b.py", "c.json"]
    assert url.name == "example.com"


@pytest.mark.parametrize("name", ["mcp.json", "My Servers.JSON", "servers"])
@pytest.mark.parametrize("key", ["mcpServers", "MCPSERVERS", "servers"])
def test_a_file_as_windows_saves_it(read, name, key):
    text = json.dumps({key: DESKTOP["mcpServers"]}, indent=2).replace("\n", "\r\n")
    [server] = read(text, name, "utf-8-sig", approval=True)
    assert (server.name, server._approval) == ("time", True)
    assert (server._options.target.command, server._options.target.env) == (["uvx", "mcp-server-time"], {"PORT": "80"})


def test_an_editors_file(read, tmp_path, monkeypatch):
    monkeypatch.setenv("WEB_KEY", "key")
    monkeypatch.setenv("MODE", "fast")
    (tmp_path / ".env").write_text("A=b\n")
    web, own = read(EDITOR, ".vscode/mcp.json")
    assert (web._options.target.url, web._options.target.headers, web._options.target.sse) == (
        "https://example.com//a",
        {"X-Key": "key"},
        True,
    )
    assert (own._options.target.command, own._options.target.env) == (
        ["node", f"{tmp_path}/a.js", "fast", "x, ]"],
        {"A": "b"},
    )


def test_one_bad_entry_does_not_cost_the_others(read, caplog):
    entries = {"off": {"command": "${UNSET}", "disabled": True}, "bad": {"command": "a", "env": {"A": "${UNSET}"}}}
    [server] = read({"mcpServers": entries | {"line": {"command": "npx -y thing", "disabledTools": ["rm"]}}})
    assert (server._options.target.command, server._options.without) == (["npx", "-y", "thing"], {"rm"})
    [warning] = caplog.messages
    assert "'bad' cannot be used. Set the environment variable UNSET." in warning


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: it is not JSON"),
        ('/*\n*/{\n"a" 1}', "line 3: it is not JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ([], 'no "mcpServers"'),
        ({"mcpServers": {"a": "uvx a"}}, 'needs a "command" or a "url"'),
        ({"mcpServers": {"a": {"command": "a", "args": "b c"}}}, '"args" must be a list'),
        ({"mcpServers": {"a": {"url": "example.com"}}}, "must begin with http"),
        ({"mcpServers": {"a": {"type": "ws", "url": "ws://example.com"}}}, "must be stdio, http or sse"),
        ({"mcpServers": {"a": {"command": "a", "envFile": "none"}}}, "is missing"),
    ],
)
def test_a_bad_file(read, content, message):
    with pytest.raises(ConfigError, match=message):
        read(content)


def test_a_file_that_is_missing_or_of_another_kind(read):
    with pytest.raises(ConfigError, match="There is no file"):
        servers_from("no such folder/mcp.json")
    with pytest.raises(ConfigError, match="not saved as UTF-8"):
        read(DESKTOP, encoding="utf-16")
    with pytest.raises(ConfigError, match="name its program"):
        read("import mcp", "server.py")
