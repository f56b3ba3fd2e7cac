"""`Session`, the public face of a journal. Each method that waits for the store is async, with a blocking twin."""

import copy
import functools
import os
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, Literal

from ._util import jsontext
from ._util.blocking import iterate
from ._util.jsontext import Json
from ._util.loops import wait_for
from .entries import Entry, Forked, Labelled, Remembered, labels_in
from .entries.pending import Decision, PendingCall
from .entries.undo import Undo
from .errors import ConfigError
from .journal import inbox, search
from .journal.answers import answer
from .journal.costs import CostGroup, costs
from .journal.decisions import audit_trail, decide
from .journal.following import Entries, follow
from .journal.journal import Journal
from .journal.labels import add_labels, checked
from .journal.stores import aopen_store, open_store
from .journal.stores.base import Listing, Store
from .journal.stores.queries import Wanted
from .journal.undo import redo_turn, undo_turn, wipe_session
from .messages import Message, Price
from .values import drained, parts_of

if TYPE_CHECKING:
    from .billing.bill import Bill

StoreLike = str | os.PathLike[str] | Store
Labels = Mapping[str, str]
Saved = list[Any] | dict[str, Any] | str | bytes


class Session:
    """A conversation and all that happened in it. `Session()` lives in memory."""

    def __init__(self) -> None:
        self._journal = Journal()

    @classmethod
    def open(cls, store: StoreLike, id: str | None = None, *, labels: Labels | None = None) -> "Session":
        """The session `id` in a SQLite file or at a postgresql:// URL.

        A new one begins with its first entry.

        Args:
            store: A path, a URL or a store object.
            id: Left out, the session is a new one with a random id.
            labels: Short texts by which to find, bill and delete it, such as {"user": "ann"}. They are stored at
                once, unless it has them already. Another value for one of its keys is a ConfigError.
        """
        return wait_for(cls.aopen(store, id, labels=labels))

    @classmethod
    async def aopen(cls, store: StoreLike, id: str | None = None, *, labels: Labels | None = None) -> "Session":
        """Like `open`."""
        session, labels = cls(), checked(labels)
        session._journal = Journal(await aopen_store(store), id)
        await session._journal.catch_up()
        await add_labels(session._journal, labels)
        return session

    @staticmethod
    def find(
        store: StoreLike,
        *,
        prefix: str = "",
        text: str = "",
        ids: Sequence[str] | None = None,
        labels: Labels | None = None,
        before: float | None = None,
        after: float | None = None,
        failed: str | None = None,
        order: Literal["updated", "cost"] = "updated",
        limit: int = 100,
        offset: int = 0,
    ) -> list[Listing]:
        """A page of the sessions that meet every condition given.

        Args:
            store: As for `open`.
            prefix: The start of the id.
            text: Words that its prompts hold, in any letter case.
            ids: It is one of these, of which there may be 500.
            labels: It has all of these.
            before: It was last written before this Unix time.
            after: It was last written after this Unix time.
            failed: A call of the tool of this name failed in it.
            order: The one written last comes first or, with "cost", the dearest.
            limit: The most rows, up to 10,000.
            offset: How many rows to pass over.
        """
        wanted = Wanted(
            prefix, search.words_of(text), limit, offset, ids, checked(labels), before, after, failed, order
        )
        return wait_for(search.find(open_store(store), wanted))

    @staticmethod
    async def afind(
        store: StoreLike,
        *,
        prefix: str = "",
        text: str = "",
        ids: Sequence[str] | None = None,
        labels: Labels | None = None,
        before: float | None = None,
        after: float | None = None,
        failed: str | None = None,
        order: Literal["updated", "cost"] = "updated",
        limit: int = 100,
        offset: int = 0,
    ) -> list[Listing]:
        """Like `find`."""
        wanted = Wanted(
            prefix, search.words_of(text), limit, offset, ids, checked(labels), before, after, failed, order
        )
        return await search.find(await aopen_store(store), wanted)

    @staticmethod
    def costs(
        store: StoreLike,
        *,
        by: str = "day",
        since: date | None = None,
        before: date | None = None,
        labels: Labels | None = None,
        price: Price | None = None,
        prefix: str = "",
    ) -> list[CostGroup]:
        """What a store's sessions have cost, the dearest group first.

        Undone turns count, and a fork's copy does not.

        Args:
            store: As for `open`.
            by: "day", "model", "tool", "session" or "label:KEY". Days are those of the local time zone.
            since: The first day whose requests count.
            before: The first day whose requests no longer count.
            labels: Count only the sessions that have all of these.
            price: For the requests whose price is unknown. If there are any, every journal is read.
            prefix: Count only the sessions whose id begins so, such as "ID/" for the jobs of a map.
        """
        return wait_for(costs(open_store(store), by, since, before, labels, price, prefix))

    @staticmethod
    async def acosts(
        store: StoreLike,
        *,
        by: str = "day",
        since: date | None = None,
        before: date | None = None,
        labels: Labels | None = None,
        price: Price | None = None,
        prefix: str = "",
    ) -> list[CostGroup]:
        """Like `costs`."""
        return await costs(await aopen_store(store), by, since, before, labels, price, prefix)

    @property
    def id(self) -> str:
        return self._journal.id

    @property
    def messages(self) -> list[Message]:
        """The conversation as the model sees it."""
        return self._journal.conversation.visible_messages

    @property
    def store(self) -> Store:
        return self._journal.store

    @property
    def entries(self) -> Sequence[Entry]:
        """The journal, read only, as this object last saw it.

        It holds undone turns and held answers too.
        """
        return Entries(self._journal.entries)

    @property
    def live_entries(self) -> list[Entry]:
        """The entries that were not undone."""
        return list(self._journal.live)

    @property
    def pending(self) -> list[PendingCall]:
        """The calls that wait for a decision or a result, those of child agents included."""
        return self._journal.conversation.calls.pending

    @property
    def decisions(self) -> list[Decision]:
        """Who approved or denied which call, and when.

        Decisions in undone turns are listed too.
        """
        return audit_trail(self.entries)

    @property
    def files(self) -> dict[str, bytes]:
        """The virtual files, by path."""
        return {path: bytes(content) for path, content in self._journal.conversation.files.copy().items()}

    @property
    def remembered(self) -> Json:
        """What was last given to `remember`.

        Undo and wipe leave it, a fork has it, and `load` leaves it out.
        """
        entries = reversed(self._journal.entries)
        return copy.deepcopy(next((entry.settings for entry in entries if isinstance(entry, Remembered)), {}))

    @property
    def labels(self) -> dict[str, str]:
        """Those given to `open`.

        Undo and wipe leave them, a fork and a copy have them, and `load` brings none.
        """
        return labels_in(self._journal.root.entries)

    @property
    def can_redo(self) -> bool:
        """Whether there is an undo that `redo` would take back."""
        return bool(self._journal.undone)

    def __repr__(self) -> str:
        return f"Session({self.id!r})"

    def relabel(self, labels: Labels) -> None:
        """Give it these labels, each in place of the one with its key.

        Raises SessionBusy while a run is going on.
        """
        wait_for(self.arelabel(labels))

    async def arelabel(self, labels: Labels) -> None:
        """Like `relabel`."""
        await self.arefresh()
        await add_labels(self._journal.root, checked(labels), may_replace=True)

    def remember(self, settings: Json) -> None:
        """Keep a program's settings with the session, in place of earlier ones.

        No model is sent them.
        """
        wait_for(self.aremember(settings))

    async def aremember(self, settings: Json) -> None:
        """Like `remember`."""
        if not isinstance(settings, dict):
            raise ConfigError(f"settings must be a dict, not a {type(settings).__name__}.")
        try:
            stored = jsontext.loads(jsontext.dumps(settings))
        except (TypeError, ValueError, RecursionError) as error:
            raise ConfigError(f"settings must be JSON data ({error}).") from None
        await self.arefresh()
        if stored != self.remembered:
            await self._journal.write(Remembered(stored))

    def approve(
        self, call_id: str, *, arguments: Json | None = None, always: bool = False, by: str | None = None
    ) -> None:
        """Let this pending call run when the session next goes on.

        Args:
            call_id: The `id` of a call in `pending`.
            arguments: All of the arguments to run it with, in place of those in `pending`. The model is told.
            always: Approve this tool for the rest of the session. That does not cover a fork, another agent's tool of
                the same name, or the repeat of a call whose outcome is unknown.
            by: Who decided, for `decisions`.
        """
        wait_for(self.aapprove(call_id, arguments=arguments, always=always, by=by))

    async def aapprove(
        self, call_id: str, *, arguments: Json | None = None, always: bool = False, by: str | None = None
    ) -> None:
        """Like `approve`."""
        await decide(self._journal.root, call_id, Decision(True, "", arguments, always, by))

    def deny(self, call_id: str, reason: str = "", *, by: str | None = None) -> None:
        """Refuse this pending call. The model is told the reason."""
        wait_for(self.adeny(call_id, reason, by=by))

    async def adeny(self, call_id: str, reason: str = "", *, by: str | None = None) -> None:
        """Like `deny`."""
        await decide(self._journal.root, call_id, Decision(False, reason, by=by))

    def answer(self, call_id: str, value: object, *, is_error: bool = False) -> None:
        """Give a deferred call its result, which is read like a tool's return value.

        A second one is refused. The value passes `after_tool`, and the journal also keeps it as it came. A call whose
        outcome is unknown is not in `pending`, but takes an answer too. On a store with no inbox, this raises
        SessionBusy while a run is going on.
        """
        wait_for(self.aanswer(call_id, value, is_error=is_error))

    async def aanswer(self, call_id: str, value: object, *, is_error: bool = False) -> None:
        """Like `answer`."""
        await answer(self._journal.root, str(call_id), parts_of(await drained(value)), bool(is_error))

    def refresh(self) -> bool:
        """Read what other objects and processes have written, and return whether a run is going on."""
        return wait_for(self.arefresh())

    async def arefresh(self) -> bool:
        """Like `refresh`."""
        return await inbox.is_running(self._journal.root)

    def as_of(self, position: int) -> "Session":
        """This session as of its first `position` entries, until `refresh`."""
        entries = self._journal.entries
        if type(position) is not int or not 0 <= position <= len(entries):
            raise ConfigError(f"A position in this journal is from 0 to {len(entries)}, not {position!r}.")
        if self._journal.root is not self._journal:
            raise ConfigError("A child agent's entries have no positions of their own.")
        journal = Journal(self.store, self.id)
        journal.take_in(entries[:position])
        return session_of(journal)

    def follow(self, start: int = 0) -> Generator[Entry, None, None]:
        """Yield the entries from the position `start` on, as any process writes them, until no run is going on."""
        return iterate(self.afollow(start))

    def afollow(self, start: int = 0) -> AsyncGenerator[Entry, None]:
        """Like `follow`, for `async for`."""
        return follow(self._journal.root, start)

    def unread(self) -> list[str]:
        """The texts from `send` that the model has not had yet."""
        return wait_for(self.aunread())

    async def aunread(self) -> list[str]:
        """Like `unread`."""
        return await inbox.unread_text(self._journal.root)

    def cancel(self) -> bool:
        """Stop the run in any process, without waiting. Returns whether there was one."""
        if interrupt := self._journal.interrupt:  # The run is using this very object, so the store is not needed.
            interrupt()
            return True
        return wait_for(self.acancel())

    async def acancel(self) -> bool:
        """Like `cancel`."""
        return await inbox.cancel(self._journal)

    def send(self, text: str) -> bool:
        """Give the model more text at its next step.

        Returns whether a run was going on; if not, the next gets it.
        """
        return wait_for(self.asend(text))

    async def asend(self, text: str) -> bool:
        """Like `send`."""
        return await inbox.send(self._journal, text)

    def unsend(self, text: str) -> bool:
        """Take back a text in `unread`, and return whether it was still there.

        A run in another process that is storing the text at that very moment keeps it, as `messages` then shows.
        """
        return wait_for(self.aunsend(text))

    async def aunsend(self, text: str) -> bool:
        """Like `unsend`."""
        return await inbox.unsend(self._journal.root, text)

    def undo(self) -> Undo | None:
        """Take back the latest turn or wipe, files and conversation together. Returns an `Undo`, or None."""
        return wait_for(self.aundo())

    async def aundo(self) -> Undo | None:
        """Like `undo`."""
        return await undo_turn(self._journal)

    def redo(self) -> Undo | None:
        """Take back the latest undo, files included.

        No tool runs. Returns None if there is no undo, or something came after it.
        """
        return wait_for(self.aredo())

    async def aredo(self) -> Undo | None:
        """Like `redo`."""
        return await redo_turn(self._journal)

    def rewind_folder(self) -> dict[str, str]:
        """Take back the model's changes to real files since the latest prompt.

        A fork can then run that prompt again. The conversation stays, and `undo` brings the files back. Returns the
        files left alone, each with the reason.
        """
        return wait_for(self.arewind_folder())

    async def arewind_folder(self) -> dict[str, str]:
        """Like `rewind_folder`."""
        from .journal.rewind import rewind_folder

        return await rewind_folder(self._journal)

    def wipe(self) -> None:
        """Clear the conversation and the virtual files, never a real folder. `undo` brings them back."""
        wait_for(self.awipe())

    async def awipe(self) -> None:
        """Like `wipe`."""
        await wipe_session(self._journal)

    def fork(self, id: str | None = None, *, at: int | None = None) -> "Session":
        """Branch into a new session in the same store, from now or from position `at`."""
        return wait_for(self.afork(id, at=at))

    async def afork(self, id: str | None = None, *, at: int | None = None) -> "Session":
        """Like `fork`."""
        branch = Journal(self._journal.store, id)
        if at is None:
            await inbox.copy_session(self._journal, branch, Forked(self.id))
            return session_of(branch)
        entries = await branch.store.read(self.id)
        if type(at) is not int or not 0 <= at <= len(entries):
            raise ConfigError(f"at is a position in the journal, from 0 to {len(entries)}, not {at!r}.")
        labels = labels_in(entries)  # The latest, even if they were given after the point of the fork.
        relabelled = [Labelled(labels)] if labels != labels_in(entries[:at]) else []
        await branch.begin([*entries[:at], *relabelled, Forked(self.id)])
        return session_of(branch)

    def copy_to(self, store: StoreLike) -> "Session":
        """This session in another store, entry for entry.

        One that has its id there is never overwritten.
        """
        return wait_for(self.acopy_to(store))

    async def acopy_to(self, store: StoreLike) -> "Session":
        """Like `copy_to`."""
        target = Journal(await aopen_store(store), self.id)
        await inbox.copy_session(self._journal, target)
        return session_of(target)

    def load(self, messages: Saved) -> "Session":
        """Begin this empty session with a message list or any export but Markdown."""
        return wait_for(self.aload(messages))

    async def aload(self, messages: Saved) -> "Session":
        """Like `load`."""
        from .transcripts.loading import entries_to_load

        if entries := await entries_to_load(messages):
            await self._journal.begin(entries, may_have_labels=True)
        return self

    def delete(self) -> None:
        """Remove the session from its store for good."""
        wait_for(self.adelete())

    async def adelete(self) -> None:
        """Like `delete`."""
        await self._journal.delete()

    def export(self, format: str = "anthropic") -> Any:
        """A request body for "anthropic" or "openai-chat"; text for "markdown" or "journal"."""
        from .transcripts.export import export

        return export(self._journal, format)

    def bill(self) -> "Bill":
        """What each request and each tool result has cost.

        Undone turns count; a fork's parent does not.
        """
        from .billing.ledger import bill_of

        return bill_of(list(self._journal.entries))


class _UnreadSession(Session):
    """It reads its journal when that is first needed."""

    def __init__(self, store: Store, id: str) -> None:
        self._store, self._id = store, id

    @property
    def id(self) -> str:
        return self._id

    @property
    def store(self) -> Store:
        return self._store

    @functools.cached_property
    def _journal(self) -> Journal:  # type: ignore[override]
        wait_for((journal := Journal(self._store, self._id)).catch_up())
        return journal


# These are for toolring's own modules. They are functions so that they stay out of `Session`'s public surface.


def journal_of(session: Session) -> Journal:
    return session._journal  # noqa: SLF001


def unread_session(store: Store, id: str) -> Session:
    return _UnreadSession(store, id)


def session_of(journal: Journal) -> Session:
    session = object.__new__(Session)
    session._journal = journal
    return session
