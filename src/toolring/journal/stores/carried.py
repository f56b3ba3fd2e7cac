"""Which tools' results a session's next request carries, and where they lie in its prompt.

A store keeps this beside each journal, so that it can share out a request's cost without reading earlier entries.
It follows the rules of `billing/attribution.py`, but in bounded space: it lumps old results together, so in a long
session its estimate differs a little from the bill's.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...entries import (
    ByHand,
    Cleared,
    Compacted,
    Cut,
    Entry,
    LateResult,
    Redone,
    Setup,
    Steered,
    StepClosed,
    Undone,
    Wiped,
)
from ...messages import Note, Prompt, Reply, Text, ToolResult
from ...messages.sizes import message_size, parts_size, share_out, text_size, tool_size

KEPT_APART = 20  # So many of the latest pieces, and so many of the largest results before them, are not lumped.

Row = tuple[int, int, str | None, str | None, int | None, int | None]  # A piece's fields.


@dataclass(slots=True)
class Piece:
    """A stretch of the prompt."""

    size: int  # Our estimate of its tokens.
    message: int  # The index of its message. The tools and the system prompt have -1.
    tool: str | None = None  # None: it is no result.
    call_id: str | None = None
    written: int | None = None  # For a reply, the tokens that it took to write.
    tokens: int | None = None  # Its share of the provider's count, once a request has carried it.

    @property
    def row(self) -> Row:
        return self.size, self.message, self.tool, self.call_id, self.written, self.tokens


@dataclass(slots=True)
class Carried:
    pieces: list[Piece] = field(default_factory=lambda: [Piece(0, -1)])
    model: str = ""
    # The pieces at the start of each turn, and at the end of each undone one. These grow, so no store keeps them.
    for_undo: list[list[Row]] = field(default_factory=list)
    for_redo: list[list[Row]] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        return [piece.row for piece in self.pieces]

    def apply(self, entry: Entry) -> None:
        if isinstance(entry, Prompt | Wiped | ByHand):
            self.for_undo.append(self.rows)
        match entry:
            case Undone():
                self._go_to(self.for_undo, way_back=self.for_redo)
            case Redone():
                self._go_to(self.for_redo, way_back=self.for_undo)
            case Wiped():
                self.pieces = [Piece(0, -1)]
            case Prompt() | Note():
                self._add(message_size(entry))
            case Steered():
                self._add(message_size(entry.prompt))
            case LateResult():
                self._add(parts_size([Text(entry.sent), *entry.result.attachments]))
            case Reply():
                self._add(message_size(entry)).written = entry.usage.output_tokens if entry.usage else None
            case ToolResult():
                self._add(parts_size(entry.parts), entry)
            case StepClosed():
                self._replace_results(entry.trimmed)
            case Setup():
                self.pieces[0].size = sum(map(tool_size, entry.tools)) + text_size(entry.system or "")
            case Cleared():
                self._replace_results(entry.stubs)
            case Compacted():
                self._replace_results(entry.stubs)
                self._summarise(entry)
        if isinstance(entry, Setup | Cut | Cleared | Compacted):
            self._count_anew()

    def results_in(self, model: str, input_tokens: int | None) -> Iterator[tuple[str, int, int]]:
        """Take in a request's count. Yields each result's tool, and where it starts and ends in the prompt."""
        if input_tokens is None:
            yield from ((piece.tool, 0, 0) for piece in self.pieces if piece.tool is not None)
            return
        if model != self.model or input_tokens < self._counted():
            self.model = model
            self._count_anew()
        fresh = [piece for piece in self.pieces if piece.tokens is None]
        shares = share_out(input_tokens - self._counted(), [(piece.size, piece.written) for piece in fresh])
        for piece, tokens in zip(fresh, shares, strict=True):
            piece.tokens = tokens
        end = 0
        for piece in self.pieces:
            start, end = end, end + (piece.tokens or 0)
            if piece.tool is not None:
                yield piece.tool, start, end

    def _counted(self) -> int:
        return sum(piece.tokens or 0 for piece in self.pieces)

    def _count_anew(self) -> None:
        for piece in self.pieces:
            piece.tokens = piece.written = None

    def _go_to(self, saved: list[list[Row]], way_back: list[list[Row]]) -> None:
        way_back.append(self.rows)
        self.pieces = [Piece(*row) for row in saved.pop()] if saved else [Piece(0, -1)]

    def _add(self, size: int, result: ToolResult | None = None) -> Piece:
        piece = Piece(size, self.pieces[-1].message + 1)
        if result:
            piece.tool, piece.call_id = result.name, result.call_id
            piece.message -= self.pieces[-1].tool is not None  # A step's results are one message.
        self.pieces.append(piece)
        if len(self.pieces) % KEPT_APART == 0 and len(self.pieces) > 2 * KEPT_APART:
            self._lump()
        return piece

    def _replace_results(self, texts: dict[str, str]) -> None:
        for piece in self.pieces:
            if piece.call_id is not None and piece.call_id in texts:
                piece.size = parts_size([Text(texts[piece.call_id])])

    def _summarise(self, entry: Compacted) -> None:
        places = {message: place for place, message in enumerate(entry.kept)}
        setup, *pieces = self.pieces
        kept = [piece for piece in pieces if piece.message in places]
        later = [piece for piece in pieces if piece.message >= entry.dropped]
        summary = [Piece(text_size(entry.summary), len(places))] if entry.summary else []
        for piece in kept:
            piece.message = places[piece.message]
        for piece in later:
            piece.message += len(places) + len(summary) - entry.dropped
        self.pieces = [setup, *kept, *summary, *later]

    def _lump(self) -> None:
        """Join the old pieces of each tool. Large results are spared, since they are the ones that get cleared."""
        old = self.pieces[1:-KEPT_APART]
        results = sorted((piece for piece in old if piece.call_id is not None), key=lambda piece: -piece.size)
        spared = {piece.call_id for piece in results[:KEPT_APART]}
        lumps: dict[object, Piece] = {}
        for piece in old:
            if piece.call_id not in spared:
                piece.call_id = None
            lump = lumps.setdefault((piece.tool, piece.call_id, piece.tokens is None), piece)
            if lump is not piece:
                lump.size, lump.written = lump.size + piece.size, None
                lump.tokens = None if lump.tokens is None else lump.tokens + (piece.tokens or 0)
        self.pieces[1:-KEPT_APART] = lumps.values()
