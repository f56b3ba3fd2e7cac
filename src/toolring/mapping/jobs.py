"""A map's jobs, and what the journal of each says of it. A job is the first turn of the session ID/KEY."""

import asyncio
import numbers
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from uuid import UUID

from ..entries import (
    ABANDONED,
    BatchSettled,
    Charge,
    Entry,
    Failed,
    Labelled,
    Remembered,
    Spent,
    Stopped,
    Submitted,
    Wiped,
)
from ..entries.stored_form import is_stored_form
from ..errors import ConfigError, SessionError, ToolError
from ..journal.journal import LONGEST_ID, Journal, is_valid_id
from ..journal.search import READ_AT_ONCE
from ..journal.stores.base import MOST_ROWS, Store
from ..messages import Prompt, Stop
from ..result import Result, result_of
from ..run_arguments import Asked, prompt_of
from ..session import Session, journal_of, session_of, unread_session

if TYPE_CHECKING:
    from ..loop.output import Output

KeyType = str | numbers.Integral | UUID | date | PurePath  # Each is written the same way in every process.


@dataclass(frozen=True, slots=True, eq=False)
class Job:
    key: Any
    session: str
    prompt: Prompt


def jobs_of(prompts: Mapping[Any, Asked], id: str) -> list[Job]:
    """Check every key and prompt, so that a bad one is found before anything is sent."""
    if not is_valid_id(id):
        raise ConfigError(f"A map's id is 1 to {LONGEST_ID} printable characters, not {id!r:.80}.")
    if not isinstance(prompts, Mapping):
        raise ConfigError(f"prompts is a dict from each job's key to its prompt, not a {type(prompts).__name__}.")
    jobs: dict[str, Job] = {}
    for key, asked in prompts.items():
        if not isinstance(key, KeyType):
            raise ConfigError(f"A job's key is text, a whole number, a UUID, a date or a path, not {key!r:.80}.")
        if not (str(key).strip() and is_valid_id(session := f"{id}/{key}")):
            most = max(LONGEST_ID - len(id) - 1, 0)
            raise ConfigError(f"In this map a job's key is 1 to {most} printable characters, not {key!r:.80}.")
        if session in jobs:
            raise ConfigError(f"The keys {jobs[session].key!r} and {key!r} both name the session {session}.")
        try:
            prompt = prompt_of("" if asked is None else asked)
        except ConfigError as error:
            raise ConfigError(f"Job {key!r}: {error}") from None
        assert prompt
        jobs[session] = Job(key, session, prompt)
    return list(jobs.values())


class Standing:
    """How far a job has come, as its session was last read."""

    def __init__(self, job: Job, session: Session) -> None:
        self.job, self.session, self.length = job, session, len(session.entries)
        live = journal_of(session).live
        wiped = max((at for at, entry in enumerate(live) if isinstance(entry, Wiped)), default=0)
        prompts = [at for at in range(wiped, len(live)) if isinstance(live[at], Prompt)]
        self.has_begun = bool(prompts)
        self.is_superseded = len(prompts) > 1  # Someone has gone on with the session, with a prompt of their own.
        self._end = prompts[1] if self.is_superseded else len(live)
        self.entries: Sequence[Entry] = live[prompts[0] : self._end] if prompts else ()
        submitted = next((entry.prompt for entry in live[wiped:] if isinstance(entry, Submitted)), None)
        stored = live[prompts[0]] if prompts else submitted
        self.has_other_prompt = isinstance(stored, Prompt) and not is_stored_form(stored, job.prompt)

    @property
    def ending(self) -> Stopped | Failed | None:
        """How its latest run ended, unless something has happened since, such as a decision."""
        last = next((entry for entry in reversed(self.entries) if not _is_aside(entry)), None)
        return last if isinstance(last, Stopped | Failed) else None

    @property
    def stop(self) -> Stop | None:
        """The stop of a job that has nothing to go on with. None: it has."""
        stops = [entry.stop for entry in self.entries if isinstance(entry, Stopped)]
        if self.is_superseded:
            return stops[-1] if stops else "cancelled"
        if isinstance(ending := self.ending, Stopped):
            return ending.stop
        # A call by hand, or a late result, adds entries to a turn that has its answer.
        return "done" if stops[-1:] == ["done"] else None

    @property
    def charges(self) -> list[Charge]:
        return [entry for entry in self.entries if isinstance(entry, Charge)]

    @property
    def had_limits(self) -> bool:
        """Whether it has stopped at a limit, or has been given one that no longer holds."""
        turn = journal_of(self.session).conversation.turn
        return self.has_begun and (len(turn.counted_charges) < len(turn.charges) or turn.limits.max_cost is not None)

    def result(self, stop: Stop, output: Any = None) -> Result:
        """Of the whole job, over all of its runs. It keeps no conversation, since a map returns thousands."""
        result = result_of(self._as_it_ended(), stop, self.entries, output)
        return replace(result, session=unread_session(self.session.store, self.session.id))

    def stored_result(self, stop: Stop, typed: "Output | None") -> Result | ConfigError:
        """For a job that another run ended."""
        if stop != "done":
            return self.result(stop)
        conversation = journal_of(self._as_it_ended()).conversation
        if not (typed and conversation.last_reply):
            return self.result(stop, conversation.turn.answer)
        try:
            return self.result(stop, typed.read(conversation.last_reply.text))
        except ToolError:
            return ConfigError(f"The stored answer of {self.session.id} does not fit output. Give the map a new id.")

    def _as_it_ended(self) -> Session:
        if not self.is_superseded:
            return self.session
        earlier = Journal(self.session.store, self.session.id)
        earlier.take_in(journal_of(self.session).live[: self._end])
        return session_of(earlier)


def _is_aside(entry: Entry) -> bool:
    is_late_bill = isinstance(entry, Spent) and entry.purpose == ABANDONED
    return is_late_bill or isinstance(entry, Labelled | Remembered | BatchSettled)


def reader_for(output: Any) -> "Output | None":
    if output in (None, str):
        return None
    from ..loop.output import Output

    return Output(output)


async def standings(store: Store, jobs: Sequence[Job]) -> AsyncIterator[tuple[Job, Standing | SessionError]]:
    """Read every job. At the end, raise ConfigError if any was stored with another prompt."""

    async def read(job: Job) -> Standing | SessionError:
        try:
            return Standing(job, await Session.aopen(store, job.session))
        except SessionError as error:  # One damaged session does not hold up the others.
            await store.read(job.session, MOST_ROWS)  # This reads no entry, so it raises only if the store is at fault.
            return error

    changed: list[Job] = []
    for start in range(0, len(jobs), READ_AT_ONCE):
        some = jobs[start : start + READ_AT_ONCE]
        for job, found in zip(some, await asyncio.gather(*map(read, some)), strict=True):
            if isinstance(found, Standing) and found.has_other_prompt:
                changed.append(job)
            else:
                yield job, found
    if changed:
        raise other_prompt(*changed)


def other_prompt(job: Job, *others: Job) -> ConfigError:
    more = f", as {'was' if len(others) == 1 else 'were'} {len(others):,} more" if others else ""
    return ConfigError(
        f"Job {job.key!r} was begun with another prompt{more}. Give the map a new id, or delete the session"
        f" {job.session} to run that job anew."
    )
