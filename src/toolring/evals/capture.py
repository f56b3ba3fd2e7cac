"""A stored session as a file of cases, which expect what happened in it."""

from itertools import pairwise

import yaml

from .._util.jsontext import Json, shorten
from ..entries import Remembered
from ..errors import ConfigError
from ..journal.journal import conversation_of
from ..messages import RESULT_READER, Prompt
from ..session import Session, journal_of
from .cases import harmless_tools
from .grading import calls_in


def cases_from(session: Session) -> str:
    """One case for each turn. Results are canned unless a built-in tool can make them again."""
    live, built_in = journal_of(session).live, harmless_tools()
    if not (prompts := {at: entry.text for at, entry in enumerate(live) if isinstance(entry, Prompt)}):
        raise ConfigError(f"Session {session.id} has no prompt to make a case of.")
    on_disk = any(isinstance(entry, Remembered) and entry.settings.get("folder") for entry in live)
    tools: dict[str, Json | str] = {}
    cases = []
    for number, (start, end) in enumerate(pairwise([*prompts, len(live)]), 1):
        before, after = conversation_of(live[: start + 1]), conversation_of(live[:end])
        for name, spec in after.offered.items():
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
            "system": after.setup.system,
            "files": {path: content.decode(errors="replace") for path, content in before.files.items()},
            "results": results,
            "calls": [{made.name: made.arguments} for made in expected] or "none",
        }
        cases.append({key: value for key, value in case.items() if value})
    return yaml.safe_dump({"tools": list(tools.values()), "cases": cases}, sort_keys=False, allow_unicode=True)
