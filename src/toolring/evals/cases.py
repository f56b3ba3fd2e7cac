"""A file of cases. cli/eval_help.py describes its keys, for `toolring eval --help`."""

import copy
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .. import toolbox
from .._util.jsontext import loads
from ..entries.pending import Decision
from ..errors import ConfigError
from ..messages import Attachment, Part, Text, text_of
from ..tools.tool import Tool, with_changes
from . import yamlfile
from .history import Turn, chosen, decoded, outcome_of, parts_of, result_text, turns_of
from .patterns import Test, members, pattern
from .typed_output import type_for
from .yamlfile import Node

CHECKS = ("calls", "never", "answer", "output", "files_after")
SHARED_KEYS = ("tools", "system", "agent", "history", "files", "results", "approvals")
FILE_KEYS = (*SHARED_KEYS, "writes", "descriptions", "cases")
CASE_KEYS = ("name", "prompt", "attachments", *SHARED_KEYS, "ordered", *CHECKS)
TOOL_KEYS = ("name", "description", "parameters", "input_schema", "writes")


class Expected(NamedTuple):
    test: Test
    shown: str
    tool: str = ""


class Canned(NamedTuple):
    when: Test
    parts: tuple[Part, ...]
    is_error: bool = False
    once: bool = False
    waits: bool = False  # The result never comes, so the run ends at this call.


class Verdict(NamedTuple):
    when: Test
    decision: Decision | None  # None: it never comes, so the run ends at this call.
    once: bool = False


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
    attachments: tuple[Attachment, ...] = ()
    history: Sequence[Turn] = ()
    approvals: dict[str, list[Verdict]] = field(default_factory=dict)
    output: Expected | None = None
    stand_in: dict[str, Any] = field(default_factory=dict)  # Arguments for the Agent, where the user gives none.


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
    turns = turns_of(top["history"]) if "history" in top else []
    for number, node in enumerate(_items(top, "cases"), 1):
        if cases.setdefault((case := _case(node, number, top, tools, turns)).name, case) is not case:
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


def _case(node: Node, number: int, top: dict[str, Node], known: dict[str, Tool], turns: list[Turn]) -> Case:
    own = node.fields(CASE_KEYS)
    if not (said := parts_of(own, "prompt")):
        node.fail("this case has no prompt. Add `prompt: ...`.")
    for key in own.keys() & CHECKS:
        if (own[key].raw.value == "" and not (key == "output" and own[key].is_quoted)) or (
            key in ("never", "answer") and not own[key].raw.value
        ):
            own[key].fail(f"`{key}` is empty. Fill it in or remove it. For no call at all, write `calls: none`.")
    if not own.keys() & CHECKS:
        node.fail(f"this case checks nothing. Add one of {', '.join(CHECKS)}.")
    tools = {n.one_of(known, "tool"): known[n.text()] for n in own["tools"].items()} if "tools" in own else known
    no_call = "calls" in own and str(own["calls"].raw.value).lower() == "none"
    results = _fields(top, "results", known) | _fields(own, "results", known)
    approvals = _fields(top, "approvals", known) | _fields(own, "approvals", known)
    after = {path: Expected(pattern(one), one.json()) for path, one in _files(own, "files_after").items()}
    return Case(
        name=own["name"].text() if "name" in own else f"case {number}",
        prompt=text_of(said),
        system=system.text() if (system := own.get("system") or top.get("system")) else None,
        tools=tools,
        files={path: _content(one) for path, one in (_files(top, "files") | _files(own, "files")).items()},
        results={name: _canned(one, known[name]) for name, one in results.items()},
        calls=[] if no_call else [_call(one, tools) for one in own["calls"].items()] if "calls" in own else None,
        ordered="ordered" in own and own["ordered"].flag(),
        never=[one.one_of(tools, "tool") for one in _items(own, "never")],
        answer=[Expected(pattern(one, within=True), one.json()) for one in _items(own, "answer")],
        files_after=after if "files_after" in own else None,
        limits_tools="tools" in own,
        attachments=tuple(part for part in said if not isinstance(part, Text)),
        history=chosen(own["history"], turns) if "history" in own else turns,
        approvals={name: [_verdict(rule, known[name]) for rule in one.items()] for name, one in approvals.items()},
        output=Expected(pattern(own["output"]), own["output"].json()) if "output" in own else None,
        stand_in=_stand_in(own.get("agent") or top.get("agent")),
    )


def _stand_in(node: Node | None) -> dict[str, Any]:
    given = node.fields(("system", "output", "max_steps")) if node else {}
    settings: dict[str, Any] = {"system": given["system"].text()} if "system" in given else {}
    if steps := given.get("max_steps"):
        if type(most := loads(steps.json())) is not int or most < 1:
            steps.fail("this must be a whole number from 1 up.")
        settings["max_steps"] = most
    if output := given.get("output"):
        output.fields()
        try:
            settings["output"] = type_for(loads(output.json()))
        except ValueError as error:
            output.fail(f"this is not JSON Schema: {error!s:.200}.")
    return settings


def _content(node: Node) -> bytes:
    if node.is_map and node.fields().keys() == {"base64"}:
        return decoded(node.fields()["base64"])
    return node.text().encode()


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
    marks = {"when", "result", "error"}
    if node.is_map or not any(one.is_map and one.fields().keys() & marks for one in node.items()):
        return [Canned(lambda arguments: True, (Text(result_text(node)),))]
    rules = []
    for rule in node.items():
        given = rule.fields(("when", "once", "result", "error", "attachments", "wait"))
        (when, once), waits = _condition(given, tool), "wait" in given and given["wait"].flag()
        if ("result" in given) + ("error" in given) + waits != 1:
            rule.fail("give this rule either a `result` or an `error`, or else `wait: true`.")
        parts, is_error = ((), False) if waits else outcome_of(given)
        rules.append(Canned(when, parts, is_error, once, waits))
    return rules


def _verdict(rule: Node, tool: Tool) -> Verdict:
    given = rule.fields(("when", "once", "approve", "edit", "deny", "wait"))
    when, once = _condition(given, tool)
    match [key for key in given if key not in ("when", "once")]:
        case ["approve"]:
            return Verdict(when, Decision(given["approve"].flag()), once)
        case ["edit"] if given["edit"].is_map:
            return Verdict(when, Decision(True, arguments=loads(given["edit"].json())), once)
        case ["deny"]:
            return Verdict(when, Decision(False, given["deny"].text()), once)
        case ["wait"] if given["wait"].flag():
            return Verdict(when, None, once)
    return rule.fail(
        "give this rule one of `approve: true`, `edit: {argument: value}`, `deny: REASON` and `wait: true`."
    )


def _condition(given: dict[str, Node], tool: Tool) -> tuple[Test, bool]:
    when: Test = _arguments(given["when"], tool) if "when" in given else lambda arguments: True
    return when, "once" in given and given["once"].flag()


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
