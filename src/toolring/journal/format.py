"""Entries as stored text. docs/journal.md describes the format.

A new kind needs a name in `KINDS` and in docs/journal.md, and a sample in tests/support/sample_entries.py. A new field
needs a default. Any other change to a released format needs a new `VERSION`, with a step in each store's migrations.py.

Each format has a fixture in tests/fixtures that holds every kind, and is never edited once it is released. Until then,
`python tests/support/make_fixture.py` writes it afresh.
"""

import base64
import dataclasses
import json
import zlib
from collections.abc import Iterable
from functools import cache
from typing import Any

from .. import entries, messages
from .._util.forks import fork_safe_lock
from ..entries import ChildEntry, Entry, changes
from ..errors import SessionError

VERSION = 3
# The name under which each entry is stored. A class may be renamed, but a name here never changes.
KINDS: dict[str, Any] = {
    "Prompt": messages.Prompt,
    "Note": messages.Note,
    "Reply": messages.Reply,
    "ToolResult": messages.ToolResult,
    "ToolsChanged": messages.ToolsChanged,
    "Setup": entries.Setup,
    "ToolLoaded": entries.ToolLoaded,
    "Cut": entries.Cut,
    "Compacted": entries.Compacted,
    "Spent": entries.Spent,
    "Batched": entries.Batched,
    "BatchSent": entries.BatchSent,
    "BatchSettled": entries.BatchSettled,
    "ApprovalAsked": entries.ApprovalAsked,
    "Decided": entries.Decided,
    "CallStarted": entries.CallStarted,
    "CallRefused": entries.CallRefused,
    "ServerFailed": entries.ServerFailed,
    "CallDeferred": entries.CallDeferred,
    "Answered": entries.Answered,
    "LateResult": entries.LateResult,
    "CallRevised": entries.CallRevised,
    "StepClosed": entries.StepClosed,
    "Accepted": entries.Accepted,
    "Stopped": entries.Stopped,
    "Interrupted": entries.Interrupted,
    "Submitted": entries.Submitted,
    "Failed": entries.Failed,
    "Remembered": entries.Remembered,
    "Labelled": entries.Labelled,
    "Wiped": entries.Wiped,
    "ByHand": entries.ByHand,
    "Undone": entries.Undone,
    "Redone": entries.Redone,
    "RequestSeen": entries.RequestSeen,
    "Forked": entries.Forked,
    "ChildEntry": entries.ChildEntry,
    "TurnLimits": entries.TurnLimits,
    "Steered": entries.Steered,
    "Cleared": entries.Cleared,
    "FileChanged": changes.FileChanged,
    "DiskChanged": changes.DiskChanged,
    "DiskMoved": changes.DiskMoved,
}
# By kind: the fields that formats 1 and 2 stored under another name.
RENAMED = {"CallStarted": {"contained": "undoable"}, "Steered": {"letter": "inbox_id"}}
_NAMES = {kind: name for name, kind in KINDS.items()}
# pydantic imports parts of itself on first use, and a child that is forked during an import waits for it forever.
_building = fork_safe_lock()


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.urlsafe_b64encode(value).decode()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _tagged(entry: Entry) -> dict[str, Any]:
    fields = {"kind": _NAMES[type(entry)], **_plain(entry)}
    return fields | {"entry": _tagged(entry.entry)} if isinstance(entry, ChildEntry) else fields


def as_text(entry: Entry) -> str:
    # ASCII, so that a file name that is not valid Unicode survives.
    return json.dumps(_tagged(entry), default=_plain, separators=(",", ":"))


def checksum(session: str, position: int, text: str) -> int:
    """It covers the entry's place too, so that one out of place counts as damage."""
    return zlib.crc32(f"{session}\n{position}\n{text}".encode())


@cache
def _reader(kind: str) -> Any:
    # In a list, because pydantic takes no settings for a bare dataclass.
    listed: Any = list.__class_getitem__(KINDS[kind])
    with _building:
        import pydantic  # Here, because `import toolring` loads no dependency.

        return pydantic.TypeAdapter(listed, config={"val_json_bytes": "base64"})


def from_rows(session: str, start: int, rows: Iterable[tuple[str, int]], where: str) -> list[Entry]:
    """The entries from position `start` on, each from its text and checksum."""
    found = []
    for position, (text, expected) in enumerate(rows, start):
        if checksum(session, position, text) != expected:
            raise damaged(where, f"entry {position} does not match its checksum")
        try:
            found.append(from_fields(json.loads(text), where))
        except (ValueError, KeyError, TypeError):
            raise damaged(where, "an entry cannot be read") from None
    return found


def from_fields(fields: Any, where: str) -> Entry:
    if fields["kind"] not in KINDS:
        raise newer(where)
    if KINDS[fields["kind"]] is ChildEntry:
        return ChildEntry(str(fields["call_id"]), from_fields(fields["entry"], where), int(fields["number"]))
    if renamed := RENAMED.get(fields["kind"]):
        fields = {renamed.get(name, name): value for name, value in fields.items()}
    entry: Entry = _reader(fields["kind"]).validate_python([fields])[0]
    return entry


def newer(where: str) -> SessionError:
    return SessionError(f"{where} is in a newer format than this toolring reads. Upgrade toolring to open it.")


def damaged(where: str, how: str) -> SessionError:
    return SessionError(f"{where} is damaged: {how}. It was left as it is; restore a copy, or use another store.")
