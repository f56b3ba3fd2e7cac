"""A session, as users hold it."""

import os
import secrets
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._util.jsontext import clean
from ._util.threads import in_thread, wait_for
from .entries import ByHand, CallStarted, Decided, Entry, Forked, Undone, Wiped
from .entries.changes import Change
from .errors import ConfigError
from .journal.journal import Journal
from .journal.stores import open_store
from .journal.stores.base import Store
from .journal.stores.memory import MemoryStore
from .journal.turns import latest_turn
from .messages import Call, Message, Prompt

if TYPE_CHECKING:
    from .billing.bill import Bill

LONGEST_ID = 200


@dataclass(frozen=True)
class Undo:
    """What `Session.undo` took back, and what it could not."""

    prompt: str | None  # The turn's. None: it was a wipe.
    restored: list[str]  # Files that are as they were.
    kept: dict[str, str]  # Files that were left alone, each with the reason.
    effects: list[Call]  # Calls that ran, and whose effects toolring cannot see.


class Session:
    """A conversation and all that happened in it. `Session()` lives in memory."""

    def __init__(self) -> None:
        self._journal = Journal(MemoryStore(), secrets.token_hex(6))

    @classmethod
    def _in(cls, store: Store, id: str | None) -> "Session":
        """Before it has been read."""
        if not (id is None or (isinstance(id, str) and id.strip() and id.isprintable() and len(id) <= LONGEST_ID)):
            raise ConfigError(f"A session's id is 1 to {LONGEST_ID} printable characters, not {id!r:.80}.")
        session = cls()
        session._journal = Journal(store, id or session.id)
        return session

    @classmethod
    def open(cls, store: str | os.PathLike[str] | Store, id: str | None = None) -> "Session":
        """The session `id` in a SQLite file or at a postgresql:// URL. A new one begins with its first entry."""
        session = cls._in(open_store(store), id)
        wait_for(session._journal.catch_up())
        return session

    @property
    def id(self) -> str:
        return self._journal.id

    @property
    def messages(self) -> list[Message]:
        """The conversation as the model sees it."""
        return self._journal.conversation.visible_messages

    @property
    def pending(self) -> list[Call]:
        """The calls that wait for approval."""
        return self._journal.conversation.pending

    @property
    def files(self) -> dict[str, bytes]:
        """The virtual files, by path."""
        return {path: bytes(content) for path, content in self._journal.conversation.files.copy().items()}

    def __repr__(self) -> str:
        return f"Session({self.id!r})"

    def approve(self, call_id: str) -> None:
        """Let this call run, with the arguments in `pending`, when the session next goes on."""
        wait_for(self._decide(Decided(call_id, True)))

    def deny(self, call_id: str, reason: str = "") -> None:
        """Refuse this call. The model is told the reason."""
        wait_for(self._decide(Decided(call_id, False, clean(reason or ""))))

    def cancel(self) -> None:
        """From any thread or task, end the run that is using this object. Its stop is `cancelled`."""
        if interrupt := self._journal.interrupt:
            interrupt()

    def undo(self) -> Undo | None:
        """Take back the latest turn or wipe, files and conversation together. None: there is none."""
        return wait_for(self._undo())

    def wipe(self) -> None:
        """Clear the conversation and the virtual files, never a real folder. `undo` brings them back."""
        self._write(Wiped())

    def fork(self, id: str | None = None) -> "Session":
        """A new session in the same store, which starts as a copy of this one."""
        branch = Session._in(self._journal.store, id)
        wait_for(self._copy_to(branch._journal))
        return branch

    def copy_to(self, store: str | os.PathLike[str] | Store) -> "Session":
        """This session in another store, entry for entry. One that has its id there is never overwritten."""
        copy = Session._in(open_store(store), self.id)
        wait_for(_begin(copy._journal, wait_for(self._journal.store.read(self.id))))
        return copy

    def load(self, messages: list[Any] | dict[str, Any] | str | bytes) -> "Session":
        """Begin this empty session with a list of messages or with any export but Markdown, and return it."""
        from .transcripts.loading import entries_to_load

        if entries := wait_for(entries_to_load(messages)):
            wait_for(_begin(self._journal, entries))
        return self

    def export(self, format: str = "anthropic") -> Any:
        """A request body for "anthropic" or "openai-chat"; text for "markdown" or "journal"."""
        from .transcripts.export import export

        return export(self._journal, format)

    def bill(self) -> "Bill":
        """What each request and each tool result has cost. Undone turns count; a fork's parent does not."""
        from .billing.ledger import bill_of

        return bill_of(list(self._journal.entries))

    def delete(self) -> None:
        """Remove the session from its store for good."""
        wait_for(self._journal.delete())

    def _write(self, *entries: Entry) -> None:
        wait_for(self._append(*entries))

    async def _append(self, *entries: Entry) -> None:
        async with self._journal.writing():
            await self._journal.append(*entries)

    async def _decide(self, decision: Decided) -> None:
        async with self._journal.writing():
            state = self._journal.conversation.open.get(decision.call_id)
            if state is None or state.asked is None or state.result or (state.started and state.decision):
                waiting = ", ".join(f"{call.id} ({call.name})" for call in self.pending)
                hint = f"These do: {waiting}." if waiting else "No call does."
                raise ConfigError(f"{decision.call_id!r} does not wait for approval. {hint}")
            await self._journal.append(decision)

    async def _undo(self) -> Undo | None:
        from .journal.restore import take_back

        async with self._journal.writing():
            if not (pieces := latest_turn(self._journal.live)):
                return None
            first, *turn = (entry for piece in pieces for entry in piece)
            # Files first: if the process dies in between, another undo finishes the job.
            files = await in_thread(lambda: take_back([e for e in turn if isinstance(e, Change)]))
            await self._journal.append(*(Undone() for _ in pieces))
        effects = [entry.call for entry in turn if isinstance(entry, CallStarted) and not entry.contained]
        what = first.text if isinstance(first, Prompt) else first.what if isinstance(first, ByHand) else None
        return Undo(what, files.restored, files.kept, effects)

    async def _copy_to(self, branch: Journal, entries: list[Entry] | None = None) -> None:
        entries = await self._journal.store.read(self.id) if entries is None else entries
        await _begin(branch, [*entries, Forked(self.id)])


async def _begin(journal: Journal, entries: list[Entry]) -> None:
    async with journal.writing():
        if journal.entries:
            raise ConfigError(f"There is already a session called {journal.id}.")
        if entries:
            await journal.append(*entries)
