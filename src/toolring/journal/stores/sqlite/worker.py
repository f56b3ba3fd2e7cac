"""The one thread that works on a SQLite file for all of a process's runs.

Writes that have piled up share a transaction, and so one sync to disk. None is acknowledged before that commit.
"""

import sqlite3
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ...._util.threads import Batcher, Job, announce

T = TypeVar("T")
R = TypeVar("R")
Work = Callable[[sqlite3.Connection], T]
Transaction = Callable[[Work[Any]], Any]  # Runs work in whole or not at all.
# Answers the first of some requests, at least one. After each statement this thread must win the interpreter's lock
# back from a busy event loop, so one statement for many requests is far quicker than one for each.
BulkWork = Callable[[sqlite3.Connection, Sequence[R]], Sequence[T]]

# A transaction is kept short, so that other processes get their turn at the file.
MOST_REQUESTS = 200
TRANSACTION_SECONDS = 0.05


class _FileJob(Job[T]):
    def __init__(self, way: tuple[Transaction, BulkWork[Any, T]] | None, request: Any) -> None:
        super().__init__()
        self.way, self.request = way, request


class Worker:
    def __init__(self) -> None:
        self._batcher = Batcher(_serve)

    async def in_bulk(self, transaction: Transaction, work: BulkWork[R, T], request: R) -> T:
        """Answer `request` together with others for the same `work`. If one of them fails, the rest run again."""
        await self._batcher.submit(job := _FileJob((transaction, work), request))
        return await job.outcome()

    async def together(self, transaction: Transaction, work: Work[T]) -> T:
        """Run `work` in a transaction that it may share. It may run more than once."""
        value: T = await self.in_bulk(transaction, _one_by_one, work)
        return value

    async def alone(self, work: Callable[[], T]) -> T:
        job: _FileJob[T] = _FileJob(None, work)
        await self._batcher.submit(job)
        return await job.outcome()


def _one_by_one(db: sqlite3.Connection, works: Sequence[Work[Any]]) -> list[Any]:
    values, deadline = [], time.monotonic() + TRANSACTION_SECONDS
    for work in works:
        values.append(work(db))
        if time.monotonic() > deadline:
            break
    return values


def _serve(jobs: list[_FileJob[Any]]) -> None:
    groups: dict[tuple[Transaction, BulkWork[Any, Any]], list[_FileJob[Any]]] = {}
    for job in jobs:
        if job.way:
            groups.setdefault(job.way, []).append(job)
        else:
            job.attempt(job.request)
            announce([job])
    for (transaction, work), group in groups.items():
        _settle(transaction, work, group)


def _settle(transaction: Transaction, work: BulkWork[Any, Any], jobs: list[_FileJob[Any]]) -> None:
    while jobs:
        jobs = jobs[_settle_first(transaction, work, jobs) :]


def _settle_first(transaction: Transaction, work: BulkWork[Any, Any], jobs: list[_FileJob[Any]]) -> int:
    """Give the first jobs their outcomes, and return how many."""
    tried: list[_FileJob[Any]] = []

    def answer(db: sqlite3.Connection) -> Sequence[Any]:
        tried[:] = jobs[:MOST_REQUESTS]
        return work(db, [job.request for job in tried])

    try:
        values = transaction(answer)
    except BaseException as error:
        if len(tried) > 1:  # All were rolled back. Halving finds the jobs at fault, and lets the others through.
            _settle(transaction, work, tried[: len(tried) // 2])
            _settle(transaction, work, tried[len(tried) // 2 :])
            return len(tried)
        settled = tried or jobs  # A transaction that could not even begin would fail for each of them.
        for job in settled:
            job.errors.append(error)
    else:
        settled = jobs[: len(values)]
        for job, value in zip(settled, values, strict=True):
            job.values.append(value)
    announce(settled)
    return len(settled)
