"""Where a server is, what to call it, and which of its settings are secrets."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from ..errors import ConfigError

URL = re.compile(r"\s*[a-z][a-z0-9+]*://", re.IGNORECASE)
LAUNCHER = re.compile(r"python[\d.]*|py|uvx?|pipx|npx|node|bunx?|deno|run|-[muy]|--yes")
SECRET_NAME = re.compile(r"key|token|secret|pass|_pwd|credential|cookie|auth(?!or(?!iz))|_pat\b", re.IGNORECASE)
TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{20,}")
PASSWORD = re.compile(r"://[^/\s:]*:([^/\s]+)@")


@dataclass(frozen=True, repr=False)
class Target:
    """One of a URL, a command and a server in this process."""

    name: str
    secrets: list[str] = field(default_factory=list)
    url: str = ""
    sse: bool = False
    headers: dict[str, str] = field(default_factory=dict)
    command: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None
    server: Any = None

    @property
    def has_authorization(self) -> bool:
        return "authorization" in map(str.lower, self.headers) or "@" in urlsplit(self.url).netloc


@dataclass(frozen=True, repr=False)
class OAuth:
    """`auth="oauth"`, with what an MCP file may add to it."""

    client_id: str | None = None  # Of a client that was registered in advance.
    client_secret: str | None = None
    redirect_uri: str | None = None
    scopes: tuple[str, ...] | None = None
    named_by: tuple[str, ...] = ()  # The file that has these settings and the server's name, for `toolring login`.


def target_of(given: Any, headers: Mapping[str, str], env: Mapping[str, str], cwd: Any, sse: bool | None) -> Target:
    if isinstance(given, str) and URL.match(given):
        if env or cwd:
            raise ConfigError("env and cwd are for an MCP server that is a command. A URL takes headers.")
        return _remote(given.strip(), {name: str(value).strip() for name, value in headers.items()}, sse)
    if headers:
        raise ConfigError("headers are for an MCP server that is a URL. A command takes env.")
    if isinstance(given, str):
        return _local(_words(given), env, cwd)
    if isinstance(given, list | tuple | os.PathLike):
        return _local([given] if isinstance(given, os.PathLike) else given, env, cwd)
    if hasattr(given, "command") and hasattr(given, "args"):  # The SDK's StdioServerParameters.
        return _local([given.command, *given.args], {**(given.env or {}), **env}, cwd or given.cwd)
    if hasattr(given, "streamable_http_app"):  # Either of the SDK's server classes.
        return Target(given.name, server=given)
    raise ConfigError(f"An MCP server is a URL, a command or one of the SDK's servers, not a {type(given).__name__}.")


def _remote(url: str, headers: dict[str, str], sse: bool | None) -> Target:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise ConfigError("An MCP server's URL has the form http[s]://HOST[:PORT]/PATH.") from None
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise ConfigError(f"The header {name} holds a line break or a character that is not ASCII.")
    tokens = [word for value in headers.values() for word in (value, value.rpartition(" ")[2])]
    named = [*parse_qsl(parts.query), *(("", part) for part in url.split("/"))]
    sse = parts.path.rstrip("/").endswith("/sse") if sse is None else sse
    return Target(parts.hostname, [*tokens, *_secrets([("", url), *named])], url=url, sse=sse, headers=headers)


def _words(line: str) -> list[str]:
    try:
        words = [word.strip('"') for word in shlex.split(line, posix=False)] if os.name == "nt" else shlex.split(line)
    except ValueError as error:
        raise ConfigError(f"The MCP server's command cannot be read: {str(error).lower()}.") from None
    return [os.path.expanduser(word) for word in words]  # noqa: PTH111 - Path would also drop a leading "./".


def _local(given: Iterable[Any], variables: Mapping[str, str], cwd: Any) -> Target:
    words, env = [str(word) for word in given], {name: str(value) for name, value in variables.items()}
    while words and re.match(r"[A-Za-z_]\w*=", words[0]):
        name, _, env[name] = words.pop(0).partition("=")
    if not words or not words[0].strip():
        raise ConfigError("The MCP server's command is empty.")
    if any("\0" in text for text in (*words, *env, *env.values())) or any("=" in name for name in env):
        raise ConfigError("The MCP server's command or env holds a NUL, or a variable's name holds =.")
    flags = [(flag, value) for flag, value in pairwise(words) if re.fullmatch(r"-[\w-]+", flag)]
    joined = [found.groups() for word in words if (found := re.fullmatch(r"([\w-]+)[=:] ?(?:Bearer )?(.+)", word))]
    secrets = _secrets([*env.items(), *flags, *joined, *(("", word) for word in words if "://" in word)])
    return Target(_program(words), secrets, command=words, env=env, cwd=str(cwd) if cwd else None)


def _program(words: list[str]) -> str:
    """The script or package behind any launchers. It stops at an unknown flag, whose value may be a secret."""
    stems = [re.split(r"[.@=:\[ ]", re.split(r"[/\\]", word)[-1])[0] for word in words]
    stem = next((stem for stem in stems if not LAUNCHER.fullmatch(stem)), "")
    return stem if re.fullmatch(r"\w[\w-]*", stem) else stems[0] or "server"


def _secrets(settings: list[tuple[Any, ...]]) -> list[str]:
    """The values that look like secrets. Others, such as a folder or a time zone, must stay readable in results."""
    whole = [value.strip() for name, value in settings if SECRET_NAME.search(name) or TOKEN.fullmatch(value)]
    passwords = [found for _, value in settings for found in PASSWORD.findall(value)]
    return [*whole, *passwords, *map(unquote, passwords)]
