"""What `--mcp` takes: a command, a URL, or a file of another MCP client. file_entry.py reads one server of a file."""

import json
import logging
import os
import re
import shutil
import tomllib
from pathlib import Path
from typing import Any

from .._util.jsontext import Json
from ..errors import ConfigError
from .client import MCPServer
from .file_entry import URL_KEYS, Place, folded, server_for
from .targets import URL, target_of

log = logging.getLogger("toolring")

# Editors allow comments and trailing commas. Strings are matched first, so that they are kept.
COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*")|,(?=\s*[\]}])')
SUFFIXES = (".json", ".jsonc", ".toml")


def servers_from(x: str, *, approval: bool = False) -> list[MCPServer]:
    """The servers that a command, a URL or another client's MCP file names. None is started yet.

    A URL that has no Authorization header gets `auth="oauth"`.

    A file is TOML, or JSON that may have comments and trailing commas. Its servers stand in `mcpServers`, `servers`,
    `mcp.servers`, `mcp_servers`, `context_servers` or `mcp`. An entry that cannot be used is skipped with a warning,
    unless none can be. These keys are read, in any client's spelling, and others are ignored:
        command, args, env, env_vars, envFile, cwd: A command. Paths are relative to the workspace, which is the
            file's folder, or the one above .vscode and the like.
        url, headers, env_http_headers, bearer_token_env_var: A URL.
        oauth: clientId, clientSecret, scopes, and callbackPort or redirectUri, for a client registered in advance.
            Log in with `toolring login FILE NAME`. false turns logins off.
        type: stdio, http or sse.
        disabled, enabled: Whether to skip the server.
        includeTools, excludeTools, tool_timeout_sec, startup_timeout_sec: As only, without, timeout and start_timeout.

    ${VAR}, ${env:VAR}, {env:VAR} and ${VAR:-default} come from the environment, and ${input:api-key} and
    ${user_config.api_key} from API_KEY. ${workspaceFolder}, ${CLAUDE_PLUGIN_ROOT} and ${extensionPath} are the
    workspace.
    """
    if URL.match(x):
        has_password = target_of(x, {}, {}, None, None).has_authorization
        return [MCPServer(x, auth=None if has_password else "oauth", approval=approval)]
    path, has_suffix = Path(x.strip()).expanduser(), x.strip().lower().endswith(SUFFIXES)
    if os.path.isfile(path) and (has_suffix or not shutil.which(path.absolute())):  # noqa: PTH113 - It never raises.
        return _from_file(path, approval)
    if has_suffix and not any(shutil.which(word.strip("\"'")) for word in x.split()[:-1]):
        raise ConfigError(f"There is no file {path}.")
    return [MCPServer(x, approval=approval)]


def _from_file(path: Path, approval: bool) -> list[MCPServer]:
    whole = _read(path)
    place = Place(path.absolute(), folded(whole))
    servers, problems = [], []
    for name, given in _entries(whole, path, place).items():
        if _is_on(name, entry := folded(given), folded(place.top.get("mcp"))):
            try:
                servers.append(server_for(name, entry, place, approval))
            except ConfigError as error:
                problems.append(f"{path}: the MCP server {name!r} cannot be used. {error}")
    if problems and not servers:
        raise ConfigError("\n".join(problems))
    for problem in problems:
        log.warning("%s", problem)
    return servers


def _entries(whole: Any, path: Path, place: Place) -> Json:
    """A plugin's manifest may name other files in place of its servers, and by default has them in .mcp.json."""
    listed = _servers_in(whole)
    if listed is None and path.name == "plugin.json":
        listed = ".mcp.json"
    entries: Json = {}
    for part in listed if isinstance(listed, list) else [listed]:
        found = _servers_in(_read(place.root / place.text(part))) if isinstance(part, str) else part
        if not isinstance(found, dict):
            raise ConfigError(f'{path} has no "mcpServers" or "servers" object.')
        entries |= {str(found.get("name", path.stem)): found} if _is_server(found) else found
    return entries


def _servers_in(whole: Any) -> Any:
    top = folded(whole)
    # Claude Code keeps the servers of each project in the user's one file.
    if own := folded(folded(top.get("projects"), str).get(str(Path.cwd()))).get("mcpservers"):
        return folded(top.get("mcpservers"), str) | folded(own, str)
    for key in ("mcpservers", "servers", "contextservers"):
        if key in top:
            return top[key]
    if "servers" in (mcp := folded(top.get("mcp"))):  # VS Code's settings.
        return mcp["servers"]
    if bundled := folded(top.get("server")).get("mcpconfig"):  # An extension of Claude Desktop.
        return {str(top.get("name", "extension")): bundled}
    # OpenCode lists them under "mcp", and many a plugin under no key at all.
    bare = folded(top.get("mcp", whole), str)
    bare.pop("$schema", None)
    are_servers = all(isinstance(entry, dict) for entry in bare.values()) and any(map(_is_server, bare.values()))
    return bare if are_servers else None


def _is_server(given: object) -> bool:
    return any(isinstance(folded(given).get(key), str | list) for key in ("command", *URL_KEYS))


def _is_on(name: str, entry: Json, settings: Json) -> bool:
    """`settings` are Gemini CLI's, which turn servers off by name."""
    allowed, excluded = settings.get("allowed"), settings.get("excluded")
    if (isinstance(allowed, list) and name not in allowed) or (isinstance(excluded, list) and name in excluded):
        return False
    return str(entry.get("disabled")).lower() != "true" and str(entry.get("enabled")).lower() != "false"


def _read(path: Path) -> Any:
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text)
        text = COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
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
    except ValueError as error:  # TOML's errors say where they are. Also a NUL in a path, or a number too long.
        raise ConfigError(f"{path} cannot be read: {error}.") from None
