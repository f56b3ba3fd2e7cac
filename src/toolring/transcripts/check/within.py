"""The repairs for a form in which results are blocks within messages, and may be spread over several of them."""

from abc import abstractmethod
from collections import defaultdict
from itertools import groupby

from ..._util.jsontext import Json
from ...wires.forms import Piece, Record
from ..document import require
from ..steps import text_in
from .rules import Rules


class ResultsWithin(Rules):
    blocks_key = "content"

    @abstractmethod
    def stand_in(self, call: Piece) -> Json: ...

    @abstractmethod
    def results_message(self, blocks: list[Json]) -> Json: ...

    @abstractmethod
    def user_message(self, text: str) -> Json: ...

    def takes_output(self, output: object) -> bool:
        return True

    def scan(self) -> None:
        for call in self.calls:
            require(isinstance(call.name, str), call.position, "a call needs the name of its tool")

    def arrange(self) -> None:
        # The last record of each reply and of the results that directly follow it.
        ends: dict[int, Record] = {}
        last_lines = {item.receipt: item.record for item in self.document.items if item.receipt}
        line_of = {item.record: last_lines[item.receipt] for item in self.document.items if item.receipt}
        for piece in (*self.calls, *(result for result in self.results if result.in_place)):
            record = line_of.get(piece.record, piece.record)
            ends[piece.reply] = max(record, ends.get(piece.reply, record), key=lambda one: one.index)
        arriving: dict[Record, list[Json]] = {}
        leaving = [one for one in self.results if not (one.partner and self.is_placed(one, one.partner))]
        for reply, calls in groupby(self.calls, key=lambda call: call.reply):
            lacking = [call for call in calls if not (call.partner and self.is_placed(call.partner, call))]
            if blocks := [call.partner.node if call.partner else self.stand_in(call) for call in lacking]:
                arriving[ends[reply]] = blocks
        taken: dict[Record, set[int]] = defaultdict(set)
        for result in leaving:
            taken[result.record].add(id(result.node))
        for record, nodes in taken.items():
            blocks = record.message[self.blocks_key]
            kept = [block for block in blocks if id(block) not in nodes] if isinstance(blocks, list) else []
            record.message[self.blocks_key] = kept
            if not kept:
                self.document.dropped.add(record)
        self._add_results(arriving)
        for result in leaving:
            if not result.partner and (text := self._as_text(result)):
                place = ends[result.reply] if result.in_place else result.record
                self.document.add_after(place, place, self.user_message(text))

    def _add_results(self, arriving: dict[Record, list[Json]]) -> None:
        """They join the last result of their reply, since its message may go on with the user's text."""
        last = {one.record: one.node for one in self.results if one.partner and self.is_placed(one, one.partner)}
        for record, blocks in arriving.items():
            if record in last and not self.document.is_log:  # In a log, each has a line.
                held = record.message[self.blocks_key]
                at = next(at for at, block in enumerate(held, 1) if block is last[record])
                held[at:at] = blocks
            else:
                self.document.add_after(record, record, self.results_message(blocks))

    def _as_text(self, result: Piece) -> str:
        blocks = self.as_user_content(result)
        if len(blocks) > 1:  # A label, and then blocks that only a result may hold.
            return f"{blocks[0]['text']}\n{text_in(getattr(result, 'content', ()))}"
        return blocks[0]["text"] if blocks else ""
