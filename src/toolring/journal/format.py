"""Entries as stored text. docs/journal.md describes the format."""

import base64
import dataclasses
import json
import typing
import zlib
from collections.abc import Iterable
from functools import cache
from typing import Any

import pydantic

from .._util.forks import fork_safe_lock
from ..entries import Entry
from ..errors import SessionError

VERSION = 2
KINDS: dict[str, Any] = {kind.__name__: kind for kind in typing.get_args(Entry)}
# pydantic imports parts of itself on first use, and a child that is forked during an import waits for it forever.
_building = fork_safe_lock()


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.urlsafe_b64encode(value).decode()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def as_text(entry: Entry) -> str:
    # ASCII, so that a file name that is not valid Unicode survives.
    return json.dumps({"kind": type(entry).__name__, **_plain(entry)}, default=_plain, separators=(",", ":"))


def checksum(session: str, position: int, text: str) -> int:
    """It covers the entry's place too, so that one out of place counts as damage."""
    return zlib.crc32(f"{session}\n{position}\n{text}".encode())


@cache
def _reader(kind: str) -> pydantic.TypeAdapter[Any]:
    # In a list, because pydantic takes no settings for a bare dataclass.
    listed: Any = list.__class_getitem__(KINDS[kind])
    with _building:
        return pydantic.TypeAdapter(listed, config={"val_json_bytes": "base64"})


def from_rows(session: str, start: int, rows: Iterable[tuple[str, int]], where: str) -> list[Entry]:
    """The entries from position `start` on, each from its text and checksum."""
    entries = []
    for position, (text, expected) in enumerate(rows, start):
        if checksum(session, position, text) != expected:
            raise damaged(where, f"entry {position} does not match its checksum")
        entries.append(_from_text(text, where))
    return entries


def _from_text(text: str, where: str) -> Entry:
    try:
        fields = json.loads(text)
        if fields["kind"] not in KINDS:
            raise newer(where)
        entry: Entry = _reader(fields["kind"]).validate_python([fields])[0]
    except (ValueError, KeyError, TypeError):
        raise damaged(where, "an entry cannot be read") from None
    return entry


def newer(where: str) -> SessionError:
    return SessionError(f"{where} is in a newer format than this toolring reads. Upgrade toolring to open it.")


def damaged(where: str, how: str) -> SessionError:
    return SessionError(f"{where} is damaged: {how}. It was left as it is; restore a copy, or use another store.")
