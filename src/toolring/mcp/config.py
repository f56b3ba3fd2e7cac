"""What `--mcp` takes: a command, a URL, or the JSON file of another MCP client."""

import json
import logging
import os
import re
import shutil
from pathlib import Path
from typing import Any

from .._util.jsontext import Json
from ..errors import ConfigError
from .client import MCPServer
from .targets import URL

log = logging.getLogger("toolring")

# Editors allow comments and trailing commas. Strings are matched first, so that they are kept.
COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*")|,(?=\s*[\]}])')
VARIABLE = re.compile(r"\$\{(?:(env|input):)?([\w/-]+)(?::-([^}]*))?\}")
KINDS = {"args": list, "env": dict, "headers": dict, "includetools": list, "excludetools": list, "disabledtools": list}


def servers_from(x: str, *, approval: bool = False) -> list[MCPServer]:
    """The servers that a command, a URL or an `mcpServers` file names. None is started yet."""
    if not URL.match(x):
        path, is_json = Path(x.strip()).expanduser(), x.strip().lower().endswith((".json", ".jsonc"))
        if os.path.isfile(path) and (is_json or not shutil.which(path.absolute())):  # noqa: PTH113 - It never raises.
            return _from_file(path, approval)
        if is_json and not any(shutil.which(word.strip("\"'")) for word in x.split()[:-1]):
            raise ConfigError(f"There is no file {path}.")
    return [MCPServer(x, approval=approval)]


def _from_file(path: Path, approval: bool) -> list[MCPServer]:
    top = _folded(_read(path))
    entries = top.get("mcpservers", top.get("servers", _folded(top.get("mcp")).get("servers")))
    if not isinstance(entries, dict):
        raise ConfigError(f'{path} has no "mcpServers" or "servers" object.')
    servers, problems = [], []
    for name, given in entries.items():
        entry = _folded(given)
        if str(entry.get("disabled")).lower() != "true" and str(entry.get("enabled")).lower() != "false":
            try:
                servers.append(_server(name, entry, path.absolute().parent, approval))
            except ConfigError as error:
                problems.append(f"{path}: the MCP server {name!r} cannot be used. {error}")
    if problems and not servers:
        raise ConfigError("\n".join(problems))
    for problem in problems:
        log.warning("%s", problem)
    return servers


def _read(path: Path) -> Any:
    try:
        text = COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), path.read_text("utf-8-sig"))
        return json.loads(TRAILING_COMMA.sub(r"\1", text))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ConfigError(f"{path} is not saved as UTF-8.") from None
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply.") from None
    except json.JSONDecodeError as error:
        hint = "" if "json" in path.suffix.lower() else f' To run it, name its program, as in "python {path}".'
        raise ConfigError(f"{path}, line {error.lineno}: it is not JSON ({error.msg}).{hint}") from None


def _folded(value: object) -> Json:
    return {key.lower(): item for key, item in value.items() if item is not None} if isinstance(value, dict) else {}


def _server(name: str, entry: Json, folder: Path, approval: bool) -> MCPServer:
    workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder
    known = {"workspaceFolder": str(workspace), "workspaceFolderBasename": workspace.name, "userHome": str(Path.home())}
    known |= {"pathSeparator": os.sep, "/": os.sep, **os.environ}

    def look_up(found: re.Match[str]) -> str:
        variable = found[2].upper().replace("-", "_") if found[1] == "input" else found[2]
        if variable not in known and found[3] is None:
            raise ConfigError(f"Set the environment variable {variable}.")
        return known.get(variable) or found[3] or ""

    def text(value: object) -> str:
        return VARIABLE.sub(look_up, value) if isinstance(value, str) else json.dumps(value)

    def table(key: str) -> dict[str, str]:
        return {name: text(value) for name, value in entry.get(key, {}).items() if value is not None}

    for key, kind in KINDS.items():
        if not isinstance(entry.get(key, kind()), kind):
            raise ConfigError(f'Its "{key}" must be {"a list" if kind is list else "an object"}.')
    without = [*entry.get("excludetools", ()), *entry.get("disabledtools", ())]
    options: Json = {"name": name, "approval": approval, "only": entry.get("includetools"), "without": without}
    transport = re.sub("[-_ ]", "", str(entry.get("type", ""))).lower()
    if transport not in ("", "stdio", "http", "streamablehttp", "sse"):
        raise ConfigError('Its "type" must be stdio, http or sse.')
    if url := entry.get("url") or entry.get("serverurl") or entry.get("httpurl"):
        if not URL.match(url := text(url)):
            raise ConfigError('Its "url" must begin with http:// or https://.')
        return MCPServer(url, headers=table("headers"), sse=transport == "sse" if transport else None, **options)
    if not isinstance(entry.get("command"), str):
        raise ConfigError('It needs a "command" or a "url", as text.')
    env = table("env")
    if "envfile" in entry:
        env = _env_file(workspace / text(entry["envfile"])) | env
    command, args = text(entry["command"]).strip(), [text(word) for word in entry.get("args", ())]
    whole_line = not args and not shutil.which(command)
    cwd = workspace / Path(text(entry["cwd"])).expanduser() if entry.get("cwd") else None
    return MCPServer(command if whole_line else [command, *args], env=env, cwd=cwd, **options)


def _env_file(path: Path) -> dict[str, str]:
    import dotenv

    try:
        with path.open(encoding="utf-8-sig") as stream:
            return {name: value or "" for name, value in dotenv.dotenv_values(stream=stream).items()}
    except (OSError, UnicodeError):
        raise ConfigError(f'Its "envFile", {path}, is missing or is not saved as UTF-8.') from None
