"""A file of cases. docs/evals.md describes its keys."""

import copy
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .. import toolbox
from .._util.jsontext import loads
from ..errors import ConfigError
from ..tools.tool import Tool, with_changes
from . import yamlfile
from .patterns import Test, members, pattern
from .yamlfile import Node

CHECKS = ("calls", "never", "answer", "files_after")
FILE_KEYS = ("tools", "writes", "system", "files", "results", "descriptions", "cases")
CASE_KEYS = ("name", "prompt", "tools", "system", "files", "results", "ordered", *CHECKS)
TOOL_KEYS = ("name", "description", "parameters", "input_schema", "writes")


class Expected(NamedTuple):
    test: Test
    shown: str
    tool: str = ""


class Canned(NamedTuple):
    when: Test
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Case:
    name: str
    prompt: str
    system: str | None
    tools: dict[str, Tool]
    files: dict[str, bytes]
    results: dict[str, list[Canned]]
    calls: list[Expected] | None  # None: any. Empty: no call at all.
    ordered: bool
    never: list[str]
    answer: list[Expected]
    files_after: dict[str, Expected] | None
    limits_tools: bool = False  # True if the case itself lists the tools to offer.


class Suite(NamedTuple):
    cases: list[Case]
    descriptions: dict[str, dict[str, Tool]]  # For each set, the tools that it rewords.


def harmless_tools() -> dict[str, Tool]:
    """The built-in tools that only compute, or touch virtual files."""
    return {t.name: t for t in (*toolbox.file_tools(), *toolbox.reckoning_tools(), *toolbox.reflection_tools())}


def declared_only(**arguments: Any) -> None:
    """The function of a tool that has nothing but canned results."""


def load(path: Path, more: Sequence[Tool] = (), load_file: Callable[[Path], list[Tool]] | None = None) -> Suite:
    """`more` are offered beside the file's own tools, and `load_file` reads those in a Python file."""
    root = yamlfile.read(path)
    return suite_of(root, root.fields(FILE_KEYS), [with_changes(tool, undoable=False) for tool in more], load_file)


def suite_of(
    root: Node, top: dict[str, Node], more: Sequence[Tool], load_file: Callable[[Path], list[Tool]] | None = None
) -> Suite:
    """`top` holds the keys at the top of the file."""
    harmless = harmless_tools()
    tools = {} if more or "tools" in top else harmless
    for node in _items(top, "tools"):
        for tool in _tools(node, harmless, load_file):
            if tools.setdefault(tool.name, tool) is not tool and tools[tool.name] is not harmless.get(tool.name):
                node.fail(f"two tools are called {tool.name!r:.80}. Rename one.")
            tools[tool.name] = tool
    tools |= {tool.name: tool for tool in more}
    tools |= {n.one_of(tools, "tool"): with_changes(tools[n.text()], writes=True) for n in _items(top, "writes")}
    cases: dict[str, Case] = {}
    for number, node in enumerate(_items(top, "cases"), 1):
        if cases.setdefault((case := _case(node, number, top, tools)).name, case) is not case:
            node.fail(f"two cases are called {case.name!r:.80}. Rename one.")
    if not cases:
        root.fail("there are no cases. Add `cases:`, and under it `- prompt: ...`.")
    sets = {name: _reworded(node, tools) for name, node in _fields(top, "descriptions").items()}
    return Suite(list(cases.values()), sets or {"": {}})


def _items(fields: dict[str, Node], key: str) -> list[Node]:
    return fields[key].items() if key in fields else []


def _fields(fields: dict[str, Node], key: str, tools: dict[str, Tool] | None = None) -> dict[str, Node]:
    return fields[key].fields(tools, "name" if tools is None else "tool") if key in fields else {}


def _tools(node: Node, harmless: dict[str, Tool], load_file: Callable[[Path], list[Tool]] | None) -> list[Tool]:
    if node.is_map:
        given = node.fields(TOOL_KEYS)
        values = {key: n.text() if key in ("name", "description") else loads(n.json()) for key, n in given.items()}
        schema = values.get("parameters") or values.get("input_schema") or {"type": "object", "properties": {}}
        if "name" not in given or not (isinstance(schema, dict) and schema.keys() & {"type", "properties"}):
            node.fail("a tool needs a `name`, and its `parameters` are JSON Schema, with `properties`.")
        writes, about = "writes" in given and given["writes"].flag(), values.get("description")
        try:
            return [Tool(function=declared_only, name=values["name"], description=about, schema=schema, writes=writes)]
        except ConfigError as error:
            node.fail(str(error))
    if load_file and node.text().lower().endswith(".py"):
        # Even a built-in tool from there is not harmless: it may have been given a real folder.
        return [with_changes(tool, undoable=False) for tool in load_file(node.path.parent / node.text())]
    known = harmless | {tool.name: with_changes(tool, undoable=False) for tool in toolbox.network_tools()}
    name = node.one_of(["builtin", *known], "built-in tool")
    return list(harmless.values()) if name == "builtin" else [known[name]]


def _case(node: Node, number: int, top: dict[str, Node], known: dict[str, Tool]) -> Case:
    own = node.fields(CASE_KEYS)
    if "prompt" not in own or not own["prompt"].text().strip():
        node.fail("this case has no prompt. Add `prompt: ...`.")
    for key in own.keys() & CHECKS:
        if own[key].raw.value == "" or (key in ("never", "answer") and not own[key].raw.value):
            own[key].fail(f"`{key}` is empty. Fill it in or remove it. For no call at all, write `calls: none`.")
    if not own.keys() & CHECKS:
        node.fail(f"this case checks nothing. Add one of {', '.join(CHECKS)}.")
    tools = {n.one_of(known, "tool"): known[n.text()] for n in own["tools"].items()} if "tools" in own else known
    no_call = "calls" in own and str(own["calls"].raw.value).lower() == "none"
    results = _fields(top, "results", known) | _fields(own, "results", known)
    after = {path: Expected(pattern(one), one.json()) for path, one in _files(own, "files_after").items()}
    return Case(
        name=own["name"].text() if "name" in own else f"case {number}",
        prompt=own["prompt"].text(),
        system=system.text() if (system := own.get("system") or top.get("system")) else None,
        tools=tools,
        files={path: one.text().encode() for path, one in (_files(top, "files") | _files(own, "files")).items()},
        results={name: _canned(one, known[name]) for name, one in results.items()},
        calls=[] if no_call else [_call(one, tools) for one in own["calls"].items()] if "calls" in own else None,
        ordered="ordered" in own and own["ordered"].flag(),
        never=[one.one_of(tools, "tool") for one in _items(own, "never")],
        answer=[Expected(pattern(one, within=True), one.json()) for one in _items(own, "answer")],
        files_after=after if "files_after" in own else None,
        limits_tools="tools" in own,
    )


def _files(fields: dict[str, Node], key: str) -> dict[str, Node]:
    return {posixpath.normpath(path.replace("\\", "/")): node for path, node in _fields(fields, key).items()}


def _arguments(node: Node, tool: Tool) -> Test:
    if not tool.schema.get("additionalProperties"):
        node.fields(tool.schema["properties"], "parameter")
    return members(node)


def _call(node: Node, tools: dict[str, Tool]) -> Expected:
    if not node.is_map:
        return Expected(lambda arguments: True, node.text(), node.one_of(tools, "tool"))
    if len(given := node.fields(tools, "tool")) != 1:
        node.fail("write each call on its own line, as `- tool_name: {argument: value}`.")
    [(name, arguments)] = given.items()
    return Expected(_arguments(arguments, tools[name]), f"{name} {arguments.json()}".removesuffix(" null"), name)


def _canned(node: Node, tool: Tool) -> list[Canned]:
    def text(one: Node) -> str:
        return one.text() if isinstance(one.raw.value, str) else one.json()

    if node.is_map or not any(one.is_map and one.fields().keys() & {"when", "result", "error"} for one in node.items()):
        return [Canned(lambda arguments: True, text(node))]
    rules = []
    for rule in node.items():
        given = rule.fields(("when", "result", "error"))
        if ("result" in given) == ("error" in given):
            rule.fail("give this rule either a `result` or an `error`.")
        when: Test = _arguments(given["when"], tool) if "when" in given else lambda arguments: True
        rules.append(Canned(when, text(given.get("result") or given["error"]), "error" in given))
    return rules


def _reworded(node: Node, tools: dict[str, Tool]) -> dict[str, Tool]:
    places = {f"{t.name}.{name}": (t.name, name) for t in tools.values() for name in t.schema["properties"]}
    places |= {name: (name, "") for name in tools}
    changed: dict[str, Tool] = {}
    for place, words in node.fields(places, "tool or tool.parameter").items():
        name, parameter = places[place]
        tool = changed.setdefault(name, with_changes(tools[name], schema=copy.deepcopy(tools[name].schema)))
        if parameter:
            tool.schema["properties"][parameter]["description"] = words.text()
        else:
            tool.description = words.text()
    return changed
