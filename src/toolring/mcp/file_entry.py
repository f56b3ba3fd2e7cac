"""One server of an MCP file. Each client has its own names for the same few settings."""

import json
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._util.jsontext import Json
from ..errors import ConfigError
from .client import MCPServer
from .targets import URL, OAuth, target_of

URL_KEYS = ("httpurl", "url", "serverurl")
TRANSPORTS = ("", "stdio", "local", "http", "streamablehttp", "remote", "sse")
# A client's or a plugin's own folder, which stands in the workspace.
SETTINGS_FOLDER = re.compile(r"\.(vscode|cursor|gemini|codex|zed|roo|\w+-plugin)")
VARIABLE = re.compile(
    r"\$\{(?P<kind>(?:env|input|command|config|file):(?!-)|user_config\.)?(?P<name>(?(kind)[^}:]|[\w/-])+)"
    r"(?::-(?P<default>[^}]*))?\}|\{env:(?P<opencode>\w+)\}|\$(?P<bare>[A-Za-z_]\w*)"
)
PLUGIN_ROOTS = ("CLAUDE_PLUGIN_ROOT", "CURSOR_PLUGIN_ROOT", "PLUGIN_ROOT", "extensionPath", "__dirname")


def _fold(key: str) -> str:
    return re.sub("[-_ ]", "", key).lower()


def folded(value: object, fold: Callable[[str], str] = _fold) -> Json:
    """An object without its nulls. By default its keys lose their case and separators: `env_file` is `envFile`."""
    return {fold(key): item for key, item in value.items() if item is not None} if isinstance(value, dict) else {}


@dataclass(frozen=True)
class Place:
    """The file, on which variables and relative paths depend."""

    path: Path
    top: Json

    @property
    def root(self) -> Path:
        folder = self.path.parent
        return folder.parent if SETTINGS_FOLDER.fullmatch(folder.name) else folder

    def text(self, value: object) -> str:
        return VARIABLE.sub(self._look_up, value) if isinstance(value, str) else json.dumps(value, default=str)

    def _look_up(self, found: re.Match[str]) -> str:
        kind, name, default = found["kind"], found["name"] or found["opencode"] or found["bare"], found["default"]
        if found["bare"] and not (self.path.name == "gemini-extension.json" or self.path.parent.name == ".gemini"):
            return found[0]  # For other clients it is plain text, as in a password.
        if kind in ("command:", "config:", "file:"):
            raise ConfigError(f"Only its own client can fill in {found[0]}. Use an environment variable.")
        if kind == "user_config.":
            declared = folded(folded(self.top.get("userconfig"), str).get(name))
            default = self._default(declared["default"]) if "default" in declared else default
        if kind in ("input:", "user_config."):
            name = re.sub(r"\W", "_", name).upper()
        known = self._variables()
        if name not in known and default is None:
            raise ConfigError(f"Set the environment variable {name}.")
        return known.get(name) or default or ""

    def _default(self, value: object) -> str:
        return Place(self.path, {}).text(value)  # Without the declarations, so that none can refer to itself.

    def _variables(self) -> dict[str, str]:
        root, here = str(self.root), str(Path.cwd())
        known = {"workspaceFolder": root, "workspaceFolderBasename": self.root.name, "userHome": str(Path.home())}
        known |= {"workspacePath": here, "CLAUDE_PROJECT_DIR": here, "pathSeparator": os.sep, "/": os.sep}
        return known | dict(os.environ) | dict.fromkeys(PLUGIN_ROOTS, root)


@dataclass(frozen=True)
class _Entry:
    given: Json
    place: Place

    def words(self, *keys: str) -> list[str]:
        return [self.place.text(word) for key in keys for word in self.typed(key, list, "a list")]

    def table(self, *keys: str) -> dict[str, str]:
        pairs = (pair for key in keys for pair in folded(self.typed(key, dict, "an object"), str).items())
        return {name: self.place.text(value) for name, value in pairs}

    def text(self, key: str) -> str:
        return self.place.text(self.given.get(key, "")).strip()

    def typed(self, key: str, kind: type, what: str) -> Any:
        if not isinstance(value := self.given.get(_fold(key), kind()), kind):
            raise ConfigError(f'Its "{key}" must be {what}.')
        return value


def server_for(name: str, given: Json, place: Place, approval: bool) -> MCPServer:
    entry = _Entry(given, place)
    options: Json = {"name": name, "approval": approval, **_tool_options(entry)}
    transport = _fold(str(given.get("type", given.get("transport", ""))))
    if transport not in TRANSPORTS and ("type" in given or isinstance(given["transport"], str)):
        raise ConfigError('Its "type" must be stdio, http or sse.')
    if url := next(filter(None, map(entry.text, URL_KEYS)), None):
        if not URL.match(url):
            raise ConfigError('Its "url" must begin with http:// or https://.')
        headers, sse = _headers(entry), None if transport in ("", "remote") else transport == "sse"
        auth = None if target_of(url, headers, {}, None, sse).has_authorization else _oauth(name, entry)
        return MCPServer(url, headers=headers, auth=auth, sse=sse, **options)
    if isinstance(given.get("command"), dict):  # Zed's earlier form.
        inner = folded(given["command"])
        entry = _Entry(given | inner | {"command": inner.get("path")}, place)
    cwd = place.root / Path(entry.text("cwd")).expanduser() if given.get("cwd") else None
    return MCPServer(_command(entry), env=_env(entry), cwd=cwd, **options)


def _tool_options(entry: _Entry) -> Json:
    given, options = entry.given, {}
    for key, option in (("startuptimeoutsec", "start_timeout"), ("tooltimeoutsec", "timeout")):
        if key in given:
            options[option] = given[key]
    if "includetools" in given or "enabledtools" in given:
        options["only"] = entry.words("includeTools", "enabled_tools")
    elif isinstance(tools := given.get("tools"), list) and "*" not in tools:
        options["only"] = entry.words("tools")
    return options | {"without": entry.words("excludeTools", "disabledTools")}


def _command(entry: _Entry) -> str | list[str]:
    args = entry.words("args")
    if isinstance(entry.given.get("command"), list):
        return [*entry.words("command"), *args]
    if not isinstance(entry.given.get("command"), str):
        raise ConfigError('It needs a "command" or a "url", as text.')
    command = entry.text("command")
    is_whole_line = not args and not shutil.which(command)
    return command if is_whole_line else [command, *args]


def _env(entry: _Entry) -> dict[str, str]:
    passed_on = {name: os.environ[name] for name in entry.words("env_vars") if name in os.environ}
    from_file = _env_file(entry.place.root / entry.text("envfile")) if "envfile" in entry.given else {}
    return passed_on | from_file | entry.table("env", "environment")


def _headers(entry: _Entry) -> dict[str, str]:
    headers = entry.table("headers", "http_headers")
    headers |= {name: os.environ.get(variable, "") for name, variable in entry.table("env_http_headers").items()}
    if variable := entry.text("bearertokenenvvar"):
        if not os.environ.get(variable):
            raise ConfigError(f"Set the environment variable {variable}.")
        headers["Authorization"] = f"Bearer {os.environ[variable]}"
    # Plugins write "${KEY:-}" for a key that is optional.
    return {name: value for name, value in headers.items() if value.strip() not in ("", "Bearer")}


def _oauth(name: str, entry: _Entry) -> OAuth | None:
    given = entry.given.get("oauth", entry.given.get("auth"))
    if given is False or folded(given).get("enabled") is False:
        return None
    oauth = _Entry({"scopes": entry.given.get("scopes", "")} | folded(given), entry.place)
    key = "scope" if "scope" in oauth.given else "scopes"
    scopes = oauth.words(key) if isinstance(oauth.given[key], list) else oauth.text(key).split()
    port = oauth.text("callbackport")
    if port and not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 2**16):
        raise ConfigError('Its "callbackPort" must be the number of a port.')
    redirect_uri = oauth.text("redirecturi") or (port and f"http://localhost:{port}/callback")
    settings = oauth.text("clientid") or None, oauth.text("clientsecret") or None, redirect_uri or None
    named_by = (str(entry.place.path), name) if any(settings) or scopes else ()
    return OAuth(*settings, tuple(scopes) or None, named_by)


def _env_file(path: Path) -> dict[str, str]:
    import dotenv

    try:
        with path.open(encoding="utf-8-sig") as stream:
            return {name: value or "" for name, value in dotenv.dotenv_values(stream=stream).items()}
    except (OSError, ValueError):
        raise ConfigError(f'Its "envFile", {path}, is missing or is not saved as UTF-8.') from None
