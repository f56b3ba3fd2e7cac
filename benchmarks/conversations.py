"""From other people's logs to conversations that referee/recorded.py can play. The logs stay out of the project.

A conversation is a list of turns. A turn has a prompt and steps, the last of which makes no call. Each step lists its
`quotes`: the words and lines in it that the model can only have taken from an earlier result, with that call's number.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from referee.recorded import strings_in

from toolring import ToolringError
from toolring.entries import Compacted, Setup
from toolring.messages import Note, Prompt, Reply, ToolResult
from toolring.transcripts import files
from toolring.transcripts.reader import read
from toolring.transcripts.saved import entries_for_bill

FEWEST_STEPS = 5  # With calls. A shorter conversation is left out.
# The judge of what is quoted shares no code with the stubs, so that it cannot share their blind spots.
WORD = re.compile(r"\w[\w./-]{4,}\w", re.ASCII)
NOT_PROSE = re.compile(r"_|/|\d[a-zA-Z]|[a-zA-Z]\d|[a-z][A-Z]|[0-9]{5}")
SHORTEST_LINE = 30
MOST_PADDING = 50_000  # Tokens. A log that lacks more has begun in mid-conversation, and the rest is lost history.


def sets_in(folder: Path) -> dict[str, list[list[dict]]]:
    """The conversations of the Claude Code and Codex logs in a folder, and those of its tau-bench trajectories."""
    found = {"Coding": [], "Support": []}
    for path in sorted([*folder.glob("*.jsonl"), *folder.glob("*.json")]):
        try:
            for entries in _journals_in(path):
                found["Coding" if path.suffix == ".jsonl" else "Support"] += _conversations_in(entries)
        except ToolringError as error:
            print(f"{path} is left out: {error}", file=sys.stderr)
    return {f"{kind}: {folder.name}": conversations for kind, conversations in found.items() if conversations}


def _journals_in(path: Path) -> Iterator[list]:
    with path.open("rb") as stream:
        file = files.read(stream)
    runs = file.conversation
    if isinstance(runs, list) and all(isinstance(run, dict) and "traj" in run for run in runs):
        # tau-bench tries each task several times. Its system prompt is played as a part of the first prompt.
        yield from (entries_for_bill(read(run["traj"]))[0] for run in runs if run.get("trial", 0) == 0)
    else:
        yield entries_for_bill(read(runs, file.lines))[0]


def _conversations_in(entries: list) -> Iterator[list[dict]]:
    """A compaction begins a new conversation, with the summary as its prompt."""
    parts: list[list] = [[]]
    for entry in entries:
        if isinstance(entry, Compacted):
            parts.append([Note(entry.summary or "")])
        else:
            parts[-1].append(entry)
    for part in parts:
        if sum(isinstance(entry, Reply) and bool(entry.calls) for entry in part) >= FEWEST_STEPS:
            yield _with_quotes(_turns_in(part))


def _turns_in(entries: list) -> list[dict]:
    results = {entry.call_id: entry.text for entry in entries if isinstance(entry, ToolResult)}
    turns, asked = [], []
    for entry in entries:
        if isinstance(entry, Setup | Prompt | Note):
            asked.append((entry.system or "") if isinstance(entry, Setup) else entry.text)
        elif isinstance(entry, Reply) and (entry.calls or entry.text.strip()):
            if asked or not turns or not turns[-1]["steps"][-1]["calls"]:
                prompt = "\n".join(asked).strip() or "Go on."
                # No log holds the system prompt and the tools, so the first prompt is padded to the size it had.
                missing = entry.usage.input_tokens * 4 - len(prompt) if entry.usage and not turns else 0
                turns.append({"prompt": "pad " * min(missing // 4, MOST_PADDING) + prompt, "steps": []})
                asked = []
            calls = [
                {"name": _safe(call.name), "input": call.arguments, "result": results.get(call.id) or "No output."}
                for call in entry.calls
            ]
            turns[-1]["steps"].append({"text": entry.text.strip(), "calls": calls})
    for turn in turns:
        if turn["steps"][-1]["calls"]:  # The user broke in.
            turn["steps"].append({"text": "Stopped.", "calls": []})
    return turns


def _safe(tool: str) -> str:
    return re.sub(r"\W", "_", tool, flags=re.ASCII)[:64]


def _with_quotes(turns: list[dict]) -> list[dict]:
    results: list[str] = []
    told = ""
    for turn in turns:
        told += turn["prompt"]
        for step in turn["steps"]:
            arguments = "\n".join(strings_in([call["input"] for call in step["calls"]]))
            words = filter(NOT_PROSE.search, WORD.findall(f"{step['text']}\n{arguments}"))
            lines = (line for line in map(str.strip, arguments.splitlines()) if len(line) >= SHORTEST_LINE)
            step["quotes"] = []
            for quote in sorted({*words, *lines}):
                holders = (number for number in reversed(range(len(results))) if quote in results[number])
                if quote not in told and (latest := next(holders, None)) is not None:
                    step["quotes"].append([quote, latest])
            for call in step["calls"]:
                call["number"] = len(results)
                results.append(call["result"])
    return turns


def write(conversation: list[dict], path: Path) -> str:
    """For the referee and the client, which both read it. Returns the name by which they know it."""
    path.write_text(json.dumps(conversation), encoding="utf-8")
    return str(path)
