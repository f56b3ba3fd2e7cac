"""Running blocking functions on threads, for async code. The threads are daemons, so none holds up an exit.

- `in_thread` is for work that may take long or wait for other work, such as a user's tool. Each call gets a thread.
- `in_pool` is for short work of our own. However many calls there are, they share a few threads.
- A `Batcher` does its jobs on one thread, and sees all that have piled up at once.

When the system allows no more threads, work queues for those that there are. Long work, short work and batches each
have their own threads and always keep one, so tools that have taken all the rest cannot shut out the store.
"""

import asyncio
import collections
import contextlib
import contextvars
import functools
import inspect
import math
import queue
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar

from ..errors import ToolringError
from .forks import PerProcess, fork_safe_lock

T = TypeVar("T")
J = TypeVar("J", bound="Job[Any]")

IDLE_SECONDS = 5  # How long a thread waits for more work. Starting a thread takes longer than most tools do.
FIRST_THREAD_SECONDS = 60  # How long work waits when there is not even one thread to queue for.
POOL_THREADS = 4
LARGEST_BATCH = 500
WOKEN_IN_A_TURN = 50

_to_wake: dict[asyncio.AbstractEventLoop, collections.deque[asyncio.Future[None]]] = {}


class Job(Generic[T]):
    """An outcome that a thread sets, and that an event loop awaits once it has been announced."""

    def __init__(self) -> None:
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        # The outcome is kept outside the future, because a future cannot hold a StopIteration.
        self.values: list[T] = []
        self.errors: list[BaseException] = []

    def attempt(self, function: Callable[[], T]) -> None:
        """Take the outcome from `function`, which is not called if the job was cancelled while it queued."""
        try:
            if not self.finished.cancelled():
                self.values.append(function())
        except BaseException as error:
            self.errors.append(error)

    async def outcome(self) -> T:
        await self.finished
        if self.errors:
            raise self.errors.pop()
        return self.values.pop()


def announce(jobs: Iterable[Job[Any]]) -> None:
    """Wake those who await these jobs, from any thread."""
    by_loop = collections.defaultdict(list)
    for job in jobs:
        by_loop[job.finished.get_loop()].append(job.finished)
    for loop, futures in by_loop.items():
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(_finish, futures)


def _finish(futures: list[asyncio.Future[None]]) -> None:
    loop = asyncio.get_running_loop()
    if loop not in _to_wake:
        _to_wake[loop] = collections.deque(futures)
        _wake_some(loop)
    else:
        _to_wake[loop] += futures


def _wake_some(loop: asyncio.AbstractEventLoop) -> None:
    """Waking thousands of runs in one turn of the loop would keep its timers and sockets waiting for seconds."""
    futures = _to_wake[loop]
    for _ in range(min(len(futures), WOKEN_IN_A_TURN)):
        if not (future := futures.popleft()).done():
            future.set_result(None)
    if futures:
        loop.call_soon(_wake_some, loop)
    else:
        del _to_wake[loop]


_Work = Callable[[], Iterable[Job[Any]]]  # It returns the jobs that are left to announce.


class _Threads:
    """Threads that start as work comes and end when there is none, all but the last."""

    def __init__(self, most: float) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._count = 0
        self._idle: list[queue.SimpleQueue[_Work]] = []  # The inboxes of the threads that wait for work.
        self._backlog: collections.deque[_Work] = collections.deque()

    async def ready(self) -> None:
        """Return once there is a thread. From then on `submit` cannot fail."""
        began = time.monotonic()
        while not self._count:
            with self._lock:
                if self._count or self._start(lambda: ()):
                    return
            if time.monotonic() - began > FIRST_THREAD_SECONDS:
                raise ToolringError(
                    f"The system allowed no new thread for {FIRST_THREAD_SECONDS} seconds."
                    " Raise its limit on threads or memory, or run less at once."
                )
            await asyncio.sleep(0.05)

    def submit(self, work: _Work) -> None:
        with self._lock:
            if self._idle:
                self._idle.pop().put(work)
                return
            self._backlog.append(work)
            if self._count < self._most and self._start(self._backlog[0]):
                self._backlog.popleft()

    def _start(self, work: _Work) -> bool:
        inbox: queue.SimpleQueue[_Work] = queue.SimpleQueue()
        try:
            threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()
        except (RuntimeError, MemoryError):
            return False
        self._count += 1
        inbox.put(work)
        return True

    def _serve(self, inbox: "queue.SimpleQueue[_Work]") -> None:
        while True:
            try:
                self._do(inbox.get(timeout=IDLE_SECONDS), inbox)
            except queue.Empty:
                with self._lock:
                    if self._count > 1 and inbox in self._idle:  # If it is not there, work is on its way.
                        self._idle.remove(inbox)
                        self._count -= 1
                        return

    def _do(self, work: _Work, inbox: "queue.SimpleQueue[_Work]") -> None:
        jobs = work()
        with self._lock:  # This comes first, so that the caller's next work finds this thread free.
            if self._backlog:
                inbox.put(self._backlog.popleft())
            else:
                self._idle.append(inbox)
        announce(jobs)

    async def run(self, function: Callable[[], T]) -> T:
        await self.ready()
        job: Job[T] = Job()
        context = contextvars.copy_context()

        def work() -> list[Job[T]]:
            job.attempt(lambda: context.run(function))
            return [job]

        self.submit(work)
        return await job.outcome()


_FOR_LONG_WORK = PerProcess(lambda: _Threads(math.inf))
_FOR_SHORT_WORK = PerProcess(lambda: _Threads(POOL_THREADS))
_FOR_BATCHES = PerProcess(lambda: _Threads(math.inf))
_sharing = fork_safe_lock()
_under_way: PerProcess[dict[Hashable, list[Job[Any]]]] = PerProcess(dict)


async def in_thread(function: Callable[[], T]) -> T:
    """Run a blocking function at once, however many are running. Once begun, it finishes even if this is cancelled."""
    return await _FOR_LONG_WORK.get().run(function)


async def in_pool(function: Callable[[], T]) -> T:
    """Run a short blocking function in its turn. It must not wait for other work in the pool."""
    return await _FOR_SHORT_WORK.get().run(function)


async def once_at_a_time(key: Hashable, function: Callable[[], T]) -> T:
    """Like `in_thread`, but while a call with this key is under way, others share its outcome."""
    await _FOR_BATCHES.get().ready()
    under_way, job = _under_way.get(), Job[T]()

    def work() -> list[Job[T]]:
        values, errors = [], []
        try:
            values.append(function())
        except BaseException as error:
            errors.append(error)
        with _sharing:
            jobs = under_way.pop(key)
        for one in jobs:
            one.values, one.errors = values.copy(), errors.copy()
        return jobs

    with _sharing:
        jobs = under_way.setdefault(key, [])
        jobs.append(job)
        if len(jobs) == 1:
            _FOR_BATCHES.get().submit(work)
    return await job.outcome()


class Batcher(Generic[J]):
    """Hands jobs from any event loop to `serve`, one batch at a time. `serve` announces each job, and never raises."""

    def __init__(self, serve: Callable[[list[J]], None]) -> None:
        self._serve = serve
        # A job stays in the queue until it has been served.
        self._queue: PerProcess[tuple[threading.Lock, list[J]]] = PerProcess(lambda: (threading.Lock(), []))

    async def submit(self, job: J) -> None:
        await _FOR_BATCHES.get().ready()
        lock, jobs = self._queue.get()
        with lock:
            jobs.append(job)
            if len(jobs) == 1:
                _FOR_BATCHES.get().submit(functools.partial(self._serve_batch, lock, jobs))

    def _serve_batch(self, lock: threading.Lock, jobs: list[J]) -> tuple[()]:
        batch = jobs[:LARGEST_BATCH]
        self._serve([job for job in batch if not job.finished.cancelled()])
        with lock:
            del jobs[: len(batch)]
            if jobs:
                _FOR_BATCHES.get().submit(functools.partial(self._serve_batch, lock, jobs))
        return ()


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, sync or async, without blocking the loop."""
    if inspect.iscoroutinefunction(function):
        value = function(*args, **kwargs)
    else:
        value = await in_thread(lambda: function(*args, **kwargs))
    while inspect.isawaitable(value):
        value = await value
    return value
