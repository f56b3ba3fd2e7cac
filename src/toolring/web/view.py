"""Journal entries as the page shows them. Long texts are cut here, and fetched whole on request."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from .._util import jsontext
from .._util.jsontext import Json, counted, time_left
from ..entries import (
    Accepted,
    Answered,
    ApprovalAsked,
    ByHand,
    CallDeferred,
    CallRefused,
    CallStarted,
    ChildEntry,
    Cleared,
    Compacted,
    Cut,
    Decided,
    Entry,
    Failed,
    LateResult,
    Steered,
    StepClosed,
    Stopped,
    Wiped,
    unwrapped,
)
from ..entries.changes import Change, DiskChanged, DiskMoved, FileChanged
from ..entries.shown import shown, was_changed
from ..errors import ConfigError
from ..events import Progress
from ..messages import Call, Document, Image, Note, Prompt, Reply, Thinking, ToolResult, ToolsChanged, text_of
from ..messages.sizes import parts_size
from . import changes

PREVIEW, LONG_TEXT, WHOLE = 500, 100_000, 2**31


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… [{counted(len(text) - most, 'more character')} not shown]"


def _argument_texts(arguments: Json, most: int) -> list[tuple[str, str]]:
    """Arguments go to the page as text, since JavaScript would round large numbers."""
    return [(name, cut(v if isinstance(v, str) else jsontext.dumps(v), most)) for name, v in arguments.items()]


def call(made: Call, most: int) -> Json:
    return {"id": made.id, "name": made.name, "arguments": _argument_texts(made.arguments, most)}


def _attachments(parts: Sequence[Any]) -> Json:
    return {
        "images": [f"data:{p.media_type};base64,{p.base64}" for p in parts if isinstance(p, Image) and not p.problem],
        "documents": [{"name": p.name, "bytes": len(p.data)} for p in parts if isinstance(p, Document)],
    }


def items(live: Sequence[Entry], start: int) -> Iterator[Json]:
    """The items for the entries from `start` on. Their calls may have been asked for in the reply before that."""
    step = next((at for at in reversed(range(start)) if isinstance(live[at], Reply)), start)
    asked: dict[str, Call] = {}
    for index, entry in enumerate(live[step:], step):
        if isinstance(inner := unwrapped(entry), Reply):
            asked |= {made.id: made for made in inner.calls}
        if index >= start and (found := item(shown(entry))):
            if isinstance(inner, CallStarted):
                found["changed"] = was_changed(asked[inner.call.id], inner.call)
            yield found | {"index": index}


def item(entry: Entry) -> Json | None:
    match entry:
        case Prompt():
            return {"kind": "prompt", "text": cut(entry.text, LONG_TEXT), **_attachments(entry.parts)}
        case Steered():
            return {"kind": "steered", "text": cut(entry.prompt.text, LONG_TEXT)}
        case Reply():
            thinking = "\n\n".join(part.thinking for part in entry.parts if isinstance(part, Thinking))
            return {
                "kind": "reply",
                "text": cut(entry.text, LONG_TEXT),
                "thinking": cut(thinking.strip(), LONG_TEXT),
                "calls": [call(made, PREVIEW) for made in entry.calls],
                "held": entry.held,
                "model": entry.model,
                "at": entry.at,
                "usage": entry.usage and asdict(entry.usage),
            }
        case Accepted():
            return {"kind": "accepted", "text": cut(entry.text, LONG_TEXT)}
        case ToolResult(under_way=True):
            return {"kind": "under-way", "id": entry.call_id}
        case ToolResult():
            return {"kind": "result", **result(entry, PREVIEW)}
        case CallStarted():
            return {"kind": "started", **call(entry.call, PREVIEW)}
        case CallRefused():
            return {"kind": "refused", "id": entry.call_id}
        case ApprovalAsked():
            return {"kind": "asked", **_question(entry)}
        case Decided():
            return {"kind": "decided", **_decision(entry)}
        case CallDeferred():
            return {"kind": "deferred", **call(entry.call, LONG_TEXT), "note": cut(entry.note, LONG_TEXT)}
        case Answered():
            given = cut(text_of(entry.parts), PREVIEW)
            return {"kind": "answered", "id": entry.call_id, "text": given, "error": entry.is_error, "at": entry.at}
        case LateResult():
            return {"kind": "late", **result(entry.result, PREVIEW)}
        case StepClosed() if entry.trimmed:
            return {"kind": "trimmed", "sizes": {id: len(text) for id, text in entry.trimmed.items()}}
        case Stopped():
            return {"kind": "stopped", "stop": entry.stop}
        case ChildEntry(entry=Prompt() | Accepted() | Stopped()):  # The call's card shows the task, and how it ended.
            return None
        case ChildEntry():
            return (inner := item(entry.entry)) and inner | {"parent": entry.call_id}
        case Cleared() | Compacted():
            return {"kind": "note", "text": _notice(entry), "cleared": list(entry.stubs)}
        case Failed():
            return {"kind": "failed", "text": entry.message}
        case Wiped():
            return {"kind": "wiped"}
        case ByHand():
            return {"kind": "by-hand", "text": entry.what}
        case DiskMoved():
            return {"kind": "file", "path": entry.path, "gone": True, "moved_to": entry.destination}
    if isinstance(entry, FileChanged | DiskChanged):
        gone = (entry.content if isinstance(entry, FileChanged) else entry.after) is None
        folder = isinstance(entry, DiskChanged) and "folder" in (entry.before, entry.after)
        return None if folder else {"kind": "file", "path": entry.path, "gone": gone}
    return {"kind": "note", "text": text} if (text := _notice(entry)) else None


def _editable(arguments: Json | None) -> str | None:
    return None if arguments is None else json.dumps(arguments, indent=2, ensure_ascii=False)


def _question(asked: ApprovalAsked) -> Json:
    return call(asked.call, PREVIEW if asked.preview else WHOLE) | {
        "question": asked.id,
        "preview": asked.preview,
        "folder": asked.folder,
        "repeat": asked.repeat,
        "again": asked.round > 1,
        "note": asked.note,
        "edit": _editable(asked.edit),
    }


def _decision(decided: Decided) -> Json:
    return {
        "id": decided.call_id,
        "approved": decided.approved,
        "reason": cut(decided.reason, PREVIEW),
        "always": decided.always,
        "by": decided.by,
        "at": decided.at,
        "edit": _editable(decided.arguments),
        "arguments": _argument_texts(decided.arguments or {}, PREVIEW),
    }


def _notice(entry: Entry) -> str | None:
    match entry:
        case Note():
            return f"The model is told: {cut(entry.text, PREVIEW)}"
        case Cut():
            return f"Earlier {'images are' if entry.images else 'thinking is'} left out: {entry.reason}."
        case Compacted():
            return _compaction(entry)
        case Cleared():
            return f"To cost less, {counted(len(entry.stubs), 'old result')} gave way to stubs that the model can open."
        case ToolsChanged():
            added = ", ".join(tool.name for tool in entry.added)
            return f"Tools added: {added or 'none'}. Removed: {', '.join(entry.removed) or 'none'}."
    return None


def _compaction(entry: Compacted) -> str:
    """It gives no reason, since another program's edit of its history is stored as a compaction too."""
    told = ["The history was cut."]
    if entry.stubs:
        told.append(f"{counted(len(entry.stubs), 'old result')} gave way to shorter text.")
    if entry.summary:
        told.append(f"Older steps became this summary: {cut(entry.summary, LONG_TEXT)}")
    elif entry.dropped:
        told.append("Earlier messages were dropped or changed.")
    return " ".join(told)


def progress(event: Progress) -> Json:
    share = min(max((event.done or 0) / event.total, 0), 1) if event.total else None
    left = None if event.seconds_left is None else time_left(event.seconds_left)
    return {"message": event.message[:300], "share": share, "left": left, "note": event.note}


def result(entry: ToolResult, most: int) -> Json:
    return {
        "id": entry.call_id,
        "text": cut(entry.text, most),
        "characters": len(entry.text),
        "tokens": parts_size(entry.parts),
        "seconds": entry.seconds,
        "error": entry.is_error,
        "unknown": entry.unknown,
        **_attachments(entry.parts),
    }


def detail(live: Sequence[Entry], index: int) -> Json:
    """Return what the page shows on request: a whole result with its shorter forms, arguments to edit, or a diff."""
    entry = unwrapped(live[index])
    if isinstance(entry, ToolResult):
        closed = (later for later in map(unwrapped, live[index:]) if isinstance(later, StepClosed))
        sent = next((step.trimmed[entry.call_id] for step in closed if entry.call_id in step.trimmed), None)
        clearings = (later for later in map(unwrapped, live[index:]) if isinstance(later, Cleared | Compacted))
        stubs = [one.stubs[entry.call_id] for one in clearings if entry.call_id in one.stubs]
        return {"text": entry.text, "sent": sent, "stub": stubs[-1] if stubs else None}
    if isinstance(entry, LateResult):
        return {"text": entry.result.text, "sent": entry.sent, "stub": None}
    if isinstance(entry, ApprovalAsked):
        return {"arguments": _editable(entry.call.arguments)}
    if isinstance(entry, Change):
        return changes.describe(live, index, index)
    raise ConfigError("There is no more to show of that.")
