"""Find the tool definitions in whatever holds them, and leave them as they were written."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from .._util import jsontext
from ..errors import ConfigError
from ..mcp.client import MCPServer, list_definitions
from ..tools.tool import as_tool

Fault = tuple[str, str, str, str]  # The rule, the place, the reason and a better wording.
ROOT = "parameters"  # The place of a tool's schema.

# Keys are compared in lower case and without underscores, as SDKs spell them either way.
HOLDERS = ("tools", "functions", "function", "functiondeclarations", "result", "body", "params", "config")
SCHEMAS = ("inputschema", "parametersjsonschema", "parameters", "schema")
# The keys that a tool without a schema may have. Any other key may be a misspelling of the schema's key.
PLAIN = {"name", "description", "type", "title", "strict", "annotations", "format", "cachecontrol", "response"}
GOOGLE_HOSTED = {"googlesearch", "googlesearchretrieval", "googlemaps", "codeexecution", "urlcontext", "filesearch"}


@dataclass(frozen=True)
class Definition:
    label: str
    name: Any
    description: Any
    schema: Any
    strict: str = ""  # The provider whose strict mode the definition asks for, if any.
    python: bool = False  # True for a Python function, whose schema toolring writes and inlines for Ollama.
    server: str = ""
    refused: str = ""  # Why the MCP client could not read it.

    @property
    def text(self) -> str:
        return self.description.strip() if isinstance(self.description, str) else ""


def properties_of(schema: Any) -> jsontext.Json:
    return schema["properties"] if isinstance(schema, dict) and isinstance(schema.get("properties"), dict) else {}


def definitions(given: Any, at: str = "", depth: int = 0) -> Iterator[Definition]:
    if depth > jsontext.MAX_DEPTH:
        raise ConfigError(f"The tools are nested more than {jsontext.MAX_DEPTH} deep.")
    if isinstance(given, Definition):
        yield given
    elif isinstance(given, dict):
        yield from _in_object(given, at, depth)
    elif isinstance(given, MCPServer):
        yield from _from_server(given)
    elif callable(given):
        tool = as_tool(given)
        yield Definition(tool.name, tool.name, tool.description, tool.schema, python=True)
    elif isinstance(given, Iterable) and not isinstance(given, str | bytes):
        for index, item in enumerate(given):
            yield from definitions(item, f"{at}[{index}]", depth + 1)
    else:
        raise ConfigError(f"{at or 'This'} is not a tool definition: {jsontext.shorten(repr(given), 60)}.")


def _in_object(given: dict[Any, Any], at: str, depth: int) -> Iterator[Definition]:
    keys = {str(key).lower().replace("_", ""): key for key, value in given.items() if value is not None}
    part = {folded: given[key] for folded, key in keys.items()}
    schema = next((part[key] for key in SCHEMAS if key in part), None)
    holder = next((key for key in HOLDERS if isinstance(part.get(key), list | dict)), None)
    if holder and schema is None:
        yield from definitions(part[holder], f"{at}.{keys[holder]}".lstrip("."), depth + 1)
    elif schema is not None or (part.keys() <= PLAIN and part.get("type", "function") in ("function", "custom")):
        try:
            copied = jsontext.loads(jsontext.dumps([part.get("name"), part.get("description"), schema]))
        except (TypeError, ValueError, RecursionError) as error:
            raise ConfigError(f"{at or 'The tool'} is not JSON: {error}.") from None
        if jsontext.depth(copied) > jsontext.MAX_DEPTH:
            raise ConfigError(f"{at or 'The tool'} is nested more than {jsontext.MAX_DEPTH} deep.")
        name, description, schema = copied
        if name is description is schema is None:
            raise ConfigError(f"{at or 'This'} is not a tool definition: it has no name, description or schema.")
        label = name if isinstance(name, str) and name.strip() else at or "(no name)"
        strict = ("Anthropic" if "inputschema" in part else "OpenAI") if part.get("strict") is True else ""
        yield Definition(label, name, description, {} if schema is None else schema, strict)
    # What is left is a tool that the provider hosts, which has nothing to lint, or a mistake.
    elif not (part.keys() & GOOGLE_HOSTED or part.get("type") not in (None, "function", "custom", "object")):
        hint = "Give a file of servers with --mcp" if "mcpservers" in part else "A tool has a name and parameters"
        has = jsontext.shorten(", ".join(map(str, given)), 80)
        raise ConfigError(f"{at or 'This'} is not a tool definition, nor a list of them: it has {has}. {hint}.")


def _from_server(server: MCPServer) -> Iterator[Definition]:
    listed, problems = list_definitions(server)
    for tool in listed:
        yield Definition(tool["name"], tool["name"], tool["description"], tool["inputSchema"], server=server.name)
    for problem in problems:
        name, named, _ = problem.partition(" cannot be a tool")
        yield Definition(name if named else server.name, None, None, {}, refused=problem)
