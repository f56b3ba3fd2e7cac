"""A stored session as a file of cases, which expect what happened in it."""

from itertools import pairwise

import yaml

from .._util.jsontext import Json, shorten
from ..entries import Remembered, Setup
from ..errors import ConfigError
from ..messages import RESULT_READER, Prompt, ToolsChanged, ToolSpec
from ..session import Session
from ..stores import MemoryStore
from .cases import harmless_tools
from .grading import calls_in


def cases_from(session: Session) -> str:
    """One case for each turn. Results are canned unless a built-in tool can make them again."""
    live, built_in = session.live_entries, harmless_tools()
    if not (prompts := {at: entry.text for at, entry in enumerate(live) if isinstance(entry, Prompt)}):
        raise ConfigError(f"Session {session.id} has no prompt to make a case of.")
    on_disk = any(isinstance(entry, Remembered) and entry.settings.get("folder") for entry in live)
    tools: dict[str, Json | str] = {}
    cases = []
    scratch = session.copy_to(MemoryStore())  # A fork of it gives the files at a position, and is stored nowhere.
    positions = {id(entry): at for at, entry in enumerate(session.entries)}
    system: str | None = None
    offered: dict[str, ToolSpec] = {}
    for number, (start, end) in enumerate(pairwise([*prompts, len(live)]), 1):
        files = scratch.fork(at=positions[id(live[start])]).files
        for entry in live[start if number > 1 else 0 : end]:
            if isinstance(entry, Setup):
                system, offered = entry.system, {spec.name: spec for spec in entry.tools}
            elif isinstance(entry, ToolsChanged):
                offered |= {spec.name: spec for spec in entry.added}
        for name, spec in offered.items():
            declared = {"name": name, "description": spec.description, "parameters": spec.schema}
            tools[name] = name if name in built_in and built_in[name].schema == spec.schema else declared
        tools.pop(RESULT_READER, None)
        calls = [made for made in calls_in(live[start:end]) if made.ran and made.name in tools]
        results: Json = {}
        for made in calls:
            if on_disk or made.name == "current_time" or tools[made.name] != made.name:
                rule = {"when": dict(made.arguments), "error" if made.is_error else "result": made.result}
                results.setdefault(made.name, []).append(rule)
        expected = [made for made in calls if not made.is_error] or calls[:1]
        case = {
            "name": f"{number}. {shorten(prompts[start], 40)}",
            "prompt": prompts[start],
            "system": system,
            "files": {path: content.decode(errors="replace") for path, content in files.items()},
            "results": results,
            "calls": [{made.name: made.arguments} for made in expected] or "none",
        }
        cases.append({key: value for key, value in case.items() if value})
    return yaml.safe_dump({"tools": list(tools.values()), "cases": cases}, sort_keys=False, allow_unicode=True)
