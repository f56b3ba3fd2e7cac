"""Join the fragments of streamed calls, from servers that drop, repeat or reuse an index or an id."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from ..._util import jsontext
from ..._util.jsontext import Json

MOST_CHECKS = 200  # A call is checked for completeness at most this often, since each check parses all its arguments.


@dataclass(slots=True)
class _Draft:
    follows: "_Draft | None"  # This is the earlier call that had the same index, if any.
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)  # These are the fragments of the arguments' JSON text.
    others: Json = field(default_factory=dict)
    checks: int = 0

    def is_whole(self) -> bool:
        if not self.pieces or self.pieces[-1].rstrip()[-1:] not in "}":
            return False
        self.checks += 1
        return self.checks <= MOST_CHECKS and _is_json("".join(self.pieces))

    @property
    def arguments(self) -> str:
        joined = "".join(self.pieces)
        if len(self.pieces) < 2 or _is_json(joined):
            return joined
        *before, last = self.pieces
        repeats = "".join(before) == last or all(b.startswith(a) for a, b in pairwise(self.pieces))
        readings = (
            # Some servers send "{}" before the real arguments.
            "".join(self.pieces[1:]) if self.pieces[0] == "{}" else "",
            "".join(before) if last == "{}" else "",  # Some send it after them.
            last if repeats else "",  # Some repeat all the earlier fragments in each new one.
        )
        return next(filter(_is_json, readings), joined)

    @property
    def is_echo(self) -> bool:
        """Tell whether this is empty or repeats the call before it, which is how some servers close a call."""
        if (earlier := self.follows) is None:
            return not (self.id or self.name or self.pieces)
        if not self.pieces:
            return not self.name or (self.name == earlier.name and self.id in ("", earlier.id))
        if not self.id or (self.id, self.name) != (earlier.id, earlier.name):
            return False
        both = self.arguments, earlier.arguments
        return all(map(_is_json, both)) and jsontext.loads(both[0]) == jsontext.loads(both[1])


def join_calls(fragments: Iterable[Json], offered: Collection[str]) -> list[Json]:
    drafts: list[_Draft] = []
    # The newest draft is kept for each index and id, either of which may be missing.
    latest: dict[tuple[object, str], _Draft] = {}
    for fragment in fragments:
        function = fragment.get("function") or {}
        index, call_id = fragment.get("index"), str(fragment.get("id") or "")
        name, piece = function.get("name") or "", function.get("arguments")
        if not isinstance(piece, str):
            piece = "" if piece is None else json.dumps(piece, ensure_ascii=False)
        draft = latest.get((index, call_id)) or latest.get((index, ""))
        if draft is None and not name and piece:  # Some servers continue a call under a new index.
            draft = latest.get((None, call_id))
            draft = None if draft and draft.is_whole() else draft
        if draft is None or _begins_another(draft, index, call_id, name, piece, offered):
            drafts.append(draft := _Draft(draft))
        for key in (index, call_id), (index, ""), (None, call_id), (None, ""):
            latest[key] = draft
        draft.id = draft.id or call_id
        draft.name += name if name != draft.name else ""
        draft.pieces += [piece] if piece else []
        draft.others |= {k: v for k, v in fragment.items() if k not in ("index", "id", "function") and v is not None}
    return [
        {"id": draft.id, **draft.others, "function": {"name": draft.name, "arguments": draft.arguments}}
        for draft in drafts
        if not draft.is_echo
    ]


def _begins_another(
    draft: _Draft, index: object, call_id: str, name: str, piece: str, offered: Collection[str]
) -> bool:
    if not draft.name:
        return False
    if call_id and draft.id and call_id != draft.id:
        return bool(name) or (not piece and draft.is_whole())  # Some servers give each fragment a new id.
    if name and name != draft.name:  # A different name starts a new call, unless it is the rest of a streamed name.
        return bool(draft.pieces) or not any(tool.startswith(draft.name + name) for tool in offered)
    if draft.pieces == ["{}"] and call_id and index is not None:
        return False  # The arguments so far may be only a placeholder.
    return bool(name) and piece.lstrip()[:1] in "{" and draft.is_whole()


def _is_json(text: str) -> bool:
    try:
        jsontext.loads(text)
    except ValueError:
        return False
    return True
