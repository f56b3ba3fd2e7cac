"""What --mcp takes."""

import json
import sys
from dataclasses import astuple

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
        ({"a": {"command": "${command:pick.it}"}}, "Only its own client"),
        ({"a": {"url": "http://a", "oauth": {"callbackPort": "x"}}}, "number of a port"),
        ({"name": "a", "repository": {"url": "https://example.com"}}, 'no "mcpServers"'),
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


URL = "https://example.com/mcp"
RUN = {"command": "run", "args": ["-x"], "env": {"A": "b"}}
CODEX = '[mcp_servers.a]\ncommand = "run"\nargs = ["-x"]\nenv_vars = ["A", "UNSET"]\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".mcp.json", {"a": RUN}),
        (".claude-plugin/plugin.json", {"name": "p", "mcpServers": {"a": RUN}}),
        (".claude-plugin/plugin.json", {"name": "p", "mcpServers": ["${CLAUDE_PLUGIN_ROOT}/.mcp.json"]}),
        (".codex-plugin/plugin.json", {"name": "p", "mcpServers": "./.mcp.json"}),
        (".claude-plugin/plugin.json", {"name": "p", "author": {"name": "p", "url": URL}}),
        (".vscode/settings.json", {"editor.tabSize": 2, "mcp": {"servers": {"a": RUN}}}),
        (
            ".gemini/settings.json",
            {"mcp": {"excluded": ["b"]}, "mcpServers": {"a": RUN | {"env": {"A": "$A"}}, "b": RUN}},
        ),
        (".codex/config.toml", CODEX),
        (".zed/settings.json", {"context_servers": {"a": RUN | {"source": "custom"}}}),
        (
            ".zed/settings.json",
            {"context_servers": {"a": {"command": {"path": "run", "args": ["-x"], "env": {"A": "b"}}}}},
        ),
        ("opencode.json", {"mcp": {"a": {"type": "local", "command": ["run", "-x"], "environment": {"A": "{env:A}"}}}}),
        ("mcp-config.json", {"mcpServers": {"a": RUN | {"type": "local", "tools": ["*"]}}}),
        ("list.json", {"mcpServers": [RUN | {"name": "a"}]}),
        (
            "manifest.json",
            {
                "name": "a",
                "server": {"type": "node", "mcp_config": RUN | {"env": {"A": "${user_config.letter}"}}},
                "user_config": {"letter": {"default": "b"}},
            },
        ),
    ],
)
def test_each_clients_shape_gives_the_same_server(read, tmp_path, monkeypatch, name, content):
    monkeypatch.setenv("A", "b")
    (tmp_path / ".mcp.json").write_text(json.dumps({"a": RUN}))
    [server] = read(content, name)
    options = server._options
    assert (server.name, options.target.command, options.target.env) == ("a", ["run", "-x"], {"A": "b"})
    assert options.only is None


def test_a_plugins_root_and_a_dollar_that_is_text(read, tmp_path):
    entry = {"command": "run", "args": ["${CLAUDE_PLUGIN_ROOT}/a", "pa$HOME"], "cwd": "."}
    [server] = read({"mcpServers": {"a": entry}}, ".claude-plugin/plugin.json")
    target = server._options.target
    assert (target.command, target.cwd) == (["run", f"{tmp_path}/a", "pa$HOME"], str(tmp_path))


def test_claude_codes_servers_for_this_project_only(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    projects = {str(tmp_path): {"mcpServers": {"here": RUN}}, "/other": {"mcpServers": {"there": RUN}}}
    servers = read({"mcpServers": {"always": RUN}, "projects": projects}, ".claude.json")
    assert [server.name for server in servers] == ["always", "here"]


def test_codexs_remote_server(read, monkeypatch):
    monkeypatch.setenv("PAT", "abc")
    settings = 'bearer_token_env_var = "PAT"\nenv_http_headers = {X-A = "PAT", X-B = "UNSET"}\nenabled_tools = ["one"]'
    [server] = read(f'[mcp_servers.a]\nurl = "{URL}"\ntool_timeout_sec = 900\n{settings}', "config.toml", "utf-8-sig")
    options = server._options
    assert options.target.headers == {"Authorization": "Bearer abc", "X-A": "abc"}
    assert (options.only, options.timeout, server._accounts.login.can_prompt) == ({"one"}, 900, False)
    with pytest.raises(ConfigError, match="toml cannot be read: Expected"):
        read("[mcp_servers", "config.toml")


@pytest.mark.parametrize(
    ("given", "settings"),
    [
        ({"headers": {"Authorization": "${UNSET:-}"}}, (None, None, None, None)),
        ({"oauth": {"clientId": "c", "callbackPort": 3118}}, ("c", None, "http://localhost:3118/callback", None)),
        ({"auth": {"CLIENT_ID": "c", "CLIENT_SECRET": "s", "scopes": ["a", "b"]}}, ("c", "s", None, ("a", "b"))),
        (
            {"oauth": {"scope": "a b", "redirectUri": "http://localhost:7/x"}},
            (None, None, "http://localhost:7/x", ("a", "b")),
        ),
    ],
)
def test_the_settings_of_a_login(read, given, settings):
    [server] = read({"a": {"url": URL, **given}})
    assert astuple(server._accounts.login._settings)[:4] == settings
