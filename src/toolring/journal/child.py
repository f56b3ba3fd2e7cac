"""A child agent's journal, which is kept inside its parent's."""

from ..entries import ApprovalAsked, CallDeferred, Charge, ChildEntry, Decided, Entry, Spent
from ..entries.changes import Change
from .journal import Journal
from .masking import without_keys

# These are the session's business whichever agent makes them. A `ChildEntry` comes from a deeper child.
STORED_AS_THEY_ARE = ApprovalAsked | Decided | CallDeferred | Change | ChildEntry


class ChildJournal(Journal):
    """It is written under the parent's claim, and its conversation is a branch of the parent's."""

    def __init__(self, parent: Journal, call_id: str, number: int) -> None:
        super().__init__(parent.store, parent.id)
        child = parent.conversation.child(call_id, number)
        self.conversation = child.conversation
        self.entries = self.live = list(child.entries)
        self.call_ids, self.windows, self.write_lock = parent.call_ids, parent.windows, parent.write_lock
        self.store_path, self.interrupt = parent.store_path, parent.interrupt
        self._parent, self._call_id, self._number = parent, call_id, number

    @property
    def root(self) -> Journal:
        return self._parent.root

    async def append(self, *entries: Entry) -> None:
        entries = tuple(map(without_keys, entries))
        await self._parent.append(*(stored for entry in entries for stored in self._for_parent(entry)))
        self.entries.extend(entries)
        self.announce(entries)

    def _for_parent(self, entry: Entry) -> list[Entry]:
        if isinstance(entry, STORED_AS_THEY_ARE):
            return [entry]
        stored: list[Entry] = [ChildEntry(self._call_id, entry, self._number)]
        if isinstance(entry, Charge):  # The parent's bill has a line for it, under the name of the parent's tool.
            tool = self.conversation.calls.callers[-1].call.name
            stored.append(Spent.of(tool, entry, self._call_id))
        return stored
