"""A stored session as a file of cases, which expect what happened in it."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .. import toolbox
from .._util.jsontext import Json, shorten
from ..entries import ApprovalAsked, CallStarted, Decided, Entry, LateResult, Setup, Steered, Stopped, Wiped
from ..entries.changes import FileChanged
from ..errors import ConfigError
from ..messages import (
    RESULT_READER,
    Call,
    Image,
    Note,
    Part,
    Prompt,
    Reply,
    Text,
    ToolResult,
    ToolsChanged,
    ToolSpec,
    text_of,
)
from ..result import WAITS
from ..session import Session
from . import yamlfile
from .cases import harmless_tools
from .patterns import MATCHERS, with_defaults
from .running import USUAL_STEPS
from .typed_output import system_and_schema, value_of

ANY_ANSWER = {"matches": r"\S"}


@dataclass
class Record:
    """All that is known of one call."""

    written: Call  # As the model wrote it.
    asked: Call | None = None  # As it was first put to a reviewer.
    decision: Decided | None = None
    edit: Json | None = None
    started: Call | None = None
    result: ToolResult | None = None

    @property
    def valid(self) -> Call | None:
        """The call once it had passed the checks and the hooks. One that a cache answered was never started."""
        return self.asked or self.started or (self.written if self.result and not self.result.is_error else None)

    @property
    def name(self) -> str:
        return (self.valid or self.written).name

    @property
    def has_failed(self) -> bool:
        return bool(self.started and self.result and self.result.is_error)


@dataclass
class Turn:
    opening: Prompt | Steered | LateResult
    first: int  # The number of the earliest turn that the model could see. A wipe moves it.
    setup: Setup
    entries: list[Entry] = field(default_factory=list)

    @property
    def replies(self) -> list[Reply]:
        return [entry for entry in self.entries if isinstance(entry, Reply) and not entry.interrupted]


def cases_from(session: Session) -> str:
    """One case for each turn that the model replied in, with the turns before it as its history."""
    live = session.live_entries
    turns = _turns(live)
    if not (answered := [(number, turn) for number, turn in enumerate(turns, 1) if turn.replies]):
        raise ConfigError(f"Session {session.id} has no prompt with a reply to make a case of.")
    tools, latest = _tools(live), _stand_in(answered[-1][1])
    history = [message for turn in turns[: answered[-1][0] - 1] for message in _messages(turn)]
    positions = {id(entry): at for at, entry in enumerate(session.entries)}
    has_files = any(isinstance(entry, FileChanged) for entry in live)
    cases = []
    for number, turn in answered:
        # What the user sent while the turn went on is part of what was asked.
        said = [part for one in (turn.opening, *_sent_during(turn)) for part in _said(one)]
        files = session.as_of(positions[id(turn.opening)]).files if has_files else {}
        case = {"name": f"{number}. {shorten(text_of(said), 40)}".strip(), **_content("prompt", said)}
        if history:
            case["history"] = f"turns {turn.first}-{number - 1}" if turn.first < number else []
        if (own := _stand_in(turn)) != latest:
            case["agent"] = own
        records = _records(_until_it_waited(turn.entries))
        staged = {"files": {path: _file(content) for path, content in files.items()}, **_rules(records, tools)}
        cases.append(case | _filled(staged) | _checks(turn, records, tools))
    declared = [_declaration(spec) for spec in tools.values()]
    return yamlfile.written(_filled({"cases": cases, "history": history, "agent": latest}) | {"tools": declared})


def _turns(live: Sequence[Entry]) -> list[Turn]:
    """Text or a late result that follows a final answer sets the model going again, as a prompt does."""
    turns: list[Turn] = []
    first, setup, is_over = 1, Setup(), True
    for entry in live:
        if isinstance(entry, Prompt) or (is_over and isinstance(entry, Steered | LateResult)):
            turns.append(Turn(entry, first, setup))
            is_over = False
        elif isinstance(entry, Wiped):
            first, setup, is_over = len(turns) + 1, Setup(), True
        elif turns:
            turns[-1].entries.append(entry)
        if isinstance(entry, Stopped):
            is_over = entry.stop == "done"
        elif isinstance(entry, Setup):
            setup = entry
            if turns and not is_over:
                turns[-1].setup = setup
    return turns


def _until_it_waited(entries: list[Entry]) -> list[Entry]:
    """If the turn never went on from a wait, what then became of its calls was the next prompt's doing."""
    for at in reversed(range(len(entries))):
        if isinstance(entry := entries[at], Reply):
            break
        if isinstance(entry, Stopped) and entry.stop in WAITS:
            return entries[:at]
    return entries


def _sent_during(turn: Turn) -> list[Steered | LateResult]:
    last = max(at for at, entry in enumerate(turn.entries) if isinstance(entry, Reply))
    return [entry for entry in turn.entries[:last] if isinstance(entry, Steered | LateResult)]


def _said(entry: Prompt | Steered | LateResult | Note) -> tuple[Part, ...]:
    if isinstance(entry, LateResult):
        return (Text(entry.sent), *entry.result.attachments)
    return entry.prompt.parts if isinstance(entry, Steered) else entry.parts


def _records(entries: Sequence[Entry]) -> dict[str, Record]:
    """The turn's own calls by id, in order. A child agent's are part of the one call that it works on."""
    records = {call.id: Record(call) for entry in entries if isinstance(entry, Reply) for call in entry.calls}
    for entry in entries:
        match entry:
            case ApprovalAsked(call) if call.id in records:
                records[call.id].asked, records[call.id].decision = records[call.id].asked or call, None
            case Decided(call_id) if call_id in records:
                records[call_id].decision = entry
                records[call_id].edit = records[call_id].edit if entry.arguments is None else entry.arguments
            case CallStarted(call) if call.id in records:
                records[call.id].started = call
            case ToolResult(call_id) if call_id in records:
                records[call_id].result = entry
    return records


def _tools(live: Sequence[Entry]) -> dict[str, ToolSpec]:
    """Every tool that was offered. One that was called has its own name, where a wire needed another."""
    specs = {spec.name: spec for entry in live if isinstance(entry, Setup) for spec in entry.tools}
    specs |= {spec.name: spec for entry in live if isinstance(entry, ToolsChanged) for spec in entry.added}
    for record in _records(live).values():
        if not record.valid:
            continue
        # A loaded conversation may have calls and no list of tools, and a tool may since have lost a parameter.
        spec = specs.get(record.name) or specs.pop(record.written.name, ToolSpec("", "", {"type": "object"}))
        is_known = {*_as_asked(record)[1], *_as_run(record)[1]} <= spec.schema.get("properties", {}).keys()
        schema = spec.schema if is_known else spec.schema | {"additionalProperties": True}
        specs[record.name] = ToolSpec(record.name, spec.description, schema)
    specs.pop(RESULT_READER, None)
    return specs


def _declaration(spec: ToolSpec) -> Json | str:
    if (built_in := harmless_tools().get(spec.name)) and built_in.schema == spec.schema:
        return spec.name
    return {"name": spec.name, "description": spec.description, "parameters": spec.schema}


def _stand_in(turn: Turn) -> Json:
    system, schema = system_and_schema(turn.setup)
    steps = len(turn.replies)
    return _filled({"system": system, "output": schema, "max_steps": steps > USUAL_STEPS and steps + USUAL_STEPS})


def _messages(turn: Turn) -> Iterator[Json]:
    yield _content("user", _said(turn.opening))
    records = _records(turn.entries)
    for entry in turn.entries:
        if isinstance(entry, Steered | LateResult | Note):
            yield _content("note", _said(entry))
        elif isinstance(entry, Reply):
            calls = [
                {"id": call.id, "name": call.name, "arguments": call.arguments, **_outcome(result)}
                for call in entry.calls
                if (result := records[call.id].result)
            ]
            if message := _filled({"assistant": entry.text, "calls": calls}):
                yield message


def _rules(records: dict[str, Record], tools: dict[str, ToolSpec]) -> Json:
    """The `results` and the `approvals` that give each call what it got."""
    # These give the same answer again, and get_tool_help has to run in order to load a tool.
    computed = {tool.name for tool in (*toolbox.reckoning_tools(), *toolbox.reflection_tools())} - {"current_time"}
    results: Json = {}
    approvals: Json = {}
    for name, spec in tools.items():
        its = [record for record in records.values() if record.valid and record.name == name]
        if any(record.asked and _verdict(record) != {"approve": True} for record in its):
            approvals[name] = _in_order([(*_as_asked(record), _verdict(record)) for record in its], spec)
        ran = [record for record in its if record.started or not record.asked]
        if ran and not (name in computed and _declaration(spec) == name):
            outcomes = [(*_as_run(r), _tools_outcome(r)) for r in ran]
            results[name] = _in_order(outcomes, spec)
    return {"approvals": approvals, "results": results}


def _as_asked(record: Record) -> tuple[Json, Json]:
    """The arguments before and after the hooks."""
    return record.written.arguments, (record.valid or record.written).arguments


def _as_run(record: Record) -> tuple[Json, Json]:
    given = record.written.arguments if record.edit is None else record.edit
    return given, record.started.arguments if record.started else given


def _verdict(record: Record) -> Json:
    if record.asked and not record.decision:
        return {"wait": True}
    if record.decision and not record.decision.approved:
        return {"deny": record.decision.reason}
    return {"approve": True} if record.edit is None else {"edit": record.edit}


def _in_order(calls: list[tuple[Json, Json, Json]], spec: ToolSpec) -> list[Json]:
    """A rule for each call. Each names the arguments that any of them has, so that none takes another's call."""
    names = list(dict.fromkeys(name for _, hooked, _ in calls for name in hooked))
    once = {"once": True} if len(calls) > 1 else {}
    return [{"when": _pattern(given, hooked, names, spec), **once, **what} for given, hooked, what in calls]


def _pattern(given: Json, hooked: Json, names: Sequence[str], spec: ToolSpec) -> Json:
    """It fits the arguments both with and without the agent's hooks, since the file runs either way."""
    given, hooked = (with_defaults(one, spec.schema) for one in (given, hooked))
    pairs = {name: (_literal(given.get(name)), _literal(hooked.get(name))) for name in names}
    return {name: new if old == new else {"any_of": [old, new]} for name, (old, new) in pairs.items()}


def _literal(value: Any) -> Any:
    """The value as a pattern. An object that looks like a matcher is marked as meant literally."""
    if isinstance(value, list):
        return [_literal(item) for item in value]
    if not isinstance(value, dict):
        return value
    members = {name: _literal(inner) for name, inner in value.items()}
    return {"is": members} if len(value) == 1 and value.keys() <= set(MATCHERS) else members


def _checks(turn: Turn, records: dict[str, Record], tools: dict[str, ToolSpec]) -> Json:
    """A failed call that the model then put right is allowed, and not asked for."""
    made = [record for record in records.values() if record.name != RESULT_READER]
    valid = [record for record in made if record.valid and record.name in tools]
    last_success = {record.name: at for at, record in enumerate(valid) if not record.has_failed}
    calls = [
        {record.name: _pattern(*_as_asked(record), list(_as_asked(record)[1]), tools[record.name])}
        for at, record in enumerate(valid)
        if not (record.has_failed and at < last_success.get(record.name, at))
    ]
    checks: Json = {"calls": calls or "none"} if calls or not made else {}
    stops = [entry.stop for entry in turn.entries if isinstance(entry, Stopped)]
    if system_and_schema(turn.setup)[1] is not None and "done" in stops:
        checks["output"] = _literal(value_of(turn.replies[-1].text))
    return checks or {"answer": ANY_ANSWER}


def _tools_outcome(record: Record) -> Json:
    """The result of an edited call begins with a notice, which the loop will add again."""
    if (result := record.result) is None:
        return {"wait": True}
    return _outcome(result if record.edit is None else replace(result, parts=result.parts[1:]))


def _outcome(result: ToolResult) -> Json:
    return _content("error" if result.is_error else "result", result.parts)


def _content(key: str, parts: Sequence[Part]) -> Json:
    attachments = [
        {"image": part.base64} if isinstance(part, Image) else {"document": part.base64, "name": part.name}
        for part in parts
        if not isinstance(part, Text)
    ]
    return {key: text_of(parts)} | _filled({"attachments": attachments})


def _file(content: bytes) -> Json | str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(content).decode()}


def _filled(members: Json) -> Json:
    return {key: value for key, value in members.items() if value}
