"""`Workers`: one queue in Temporal, with its store. Submit runs to it, or serve them."""

import asyncio
import contextlib
import os
import signal
import threading
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, TypeVar

from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from .. import submissions
from .._util.loops import wait_for
from .._util.threads import in_thread
from ..agent import Agent
from ..errors import ConfigError, ToolringError
from ..mapping import OnProgress
from ..result import Result
from ..run_arguments import Asked
from ..session import Session
from ..stores import Store, open_store
from . import flow
from .job import Job
from .mapping import map_on
from .queue import Queue, connect, explained
from .serving import Activities

Key = TypeVar("Key")

GRACE = timedelta(seconds=20)  # What a stopping worker gives the requests and calls in flight.


class Workers:
    """The workers of one queue.

    It connects at once, and is safe to share between threads and tasks.

    Args:
        temporal: HOST:PORT. TLS and an API key come from Temporal's own variables and profile.
        store: A postgresql:// URL or, on one machine, a SQLite path.
        queue: All of its workers serve the same agent.
        namespace: By default the profile's, else "default".
    """

    def __init__(
        self,
        temporal: str,
        store: str | os.PathLike[str] | Store,
        *,
        queue: str = "toolring",
        namespace: str | None = None,
    ) -> None:
        if not queue.strip():
            raise ConfigError("A queue needs a name.")
        if "://" in temporal or not temporal.strip():
            raise ConfigError("Write Temporal's address as HOST:PORT, such as localhost:7233.")
        self._queue = Queue(temporal, wait_for(connect(temporal, namespace)), queue, open_store(store))

    def submit(
        self,
        prompt: Asked = None,
        *,
        session: Session | str | None = None,
        id: str | None = None,
        max_steps: int | None = None,
        max_cost: float | None = None,
        tool_choice: str | None = None,
    ) -> Job:
        """Hand a turn to the workers. With no prompt, go on where the session stopped.

        A session runs each `id` once, however often it is submitted. With no session, `id` names that too.
        With no prompt and the `id` of a run whose calls have been decided or answered, that run goes on.
        The limits and `tool_choice` are the turn's, as those of `Agent.run` are.
        """
        return wait_for(
            self.asubmit(
                prompt, session=session, id=id, max_steps=max_steps, max_cost=max_cost, tool_choice=tool_choice
            )
        )

    async def asubmit(
        self,
        prompt: Asked = None,
        *,
        session: Session | str | None = None,
        id: str | None = None,
        max_steps: int | None = None,
        max_cost: float | None = None,
        tool_choice: str | None = None,
    ) -> Job:
        """Like `submit`."""
        if isinstance(session, Session):
            if session.store is not self._queue.store:
                raise ConfigError("That session is not in the workers' store. Open it there, or give its id.")
            session = session.id
        target = await Session.aopen(self._queue.store, id if session is None else session)
        run = await submissions.submit(
            target, prompt, id, max_steps=max_steps, max_cost=max_cost, tool_choice=tool_choice
        )
        if not run.ending:
            await self._queue.start(run)
        return Job(self._queue, target.id, run.id)

    def map(
        self,
        prompts: Mapping[Key, Asked],
        *,
        id: str,
        store: str | os.PathLike[str] | Store | None = None,
        output: Any = None,
        concurrency: int = 20,
        max_cost: float | None = None,
        progress: OnProgress | None = None,
    ) -> dict[Key, Result[Any] | ToolringError]:
        """Like `Agent.map`, with the workers' agent and context.

        If this process ends, the submitted jobs go on. Each job is handed a share of `max_cost`, which it can pass by
        one long reply, and callers that give `max_cost` for one map take turns.

        `concurrency` is how many jobs are with the workers at once. `output` is the type that their agent answers
        with. A `store` must be the workers' own.
        """
        return wait_for(
            self.amap(
                prompts,
                id=id,
                store=store,
                output=output,
                concurrency=concurrency,
                max_cost=max_cost,
                progress=progress,
            )
        )

    async def amap(
        self,
        prompts: Mapping[Key, Asked],
        *,
        id: str,
        store: str | os.PathLike[str] | Store | None = None,
        output: Any = None,
        concurrency: int = 20,
        max_cost: float | None = None,
        progress: OnProgress | None = None,
    ) -> dict[Key, Result[Any] | ToolringError]:
        """Like `map`."""
        if store is not None and (await Session.aopen(store)).store is not self._queue.store:
            raise ConfigError("That is not the workers' store. Leave store out.")
        return await map_on(self._queue, prompts, id, output, concurrency, max_cost, progress)

    def job(self, session: str, id: str) -> Job:
        """A run that any process submitted."""
        return Job(self._queue, session, id)

    def serve(
        self, agent: Agent, *, context: Any = None, concurrency: int = 100, default_max_steps: int | None = None
    ) -> None:
        """Serve runs, `concurrency` at a time, until Ctrl-C or SIGTERM. Then hand them over.

        `default_max_steps` is for a turn that was submitted with no `max_steps`. Unlike the agent's, it caps no other.
        """

        async def until_told() -> None:
            serving = asyncio.create_task(
                self.aserve(agent, context=context, concurrency=concurrency, default_max_steps=default_max_steps)
            )
            if threading.current_thread() is threading.main_thread():
                with contextlib.suppress(NotImplementedError):  # Windows has no SIGTERM.
                    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
            with contextlib.suppress(asyncio.CancelledError):
                await serving

        asyncio.run(until_told())

    async def aserve(
        self, agent: Agent, *, context: Any = None, concurrency: int = 100, default_max_steps: int | None = None
    ) -> None:
        """Like `serve`, until the task is cancelled."""
        if type(concurrency) is not int or concurrency < 1:
            raise ConfigError(f"concurrency must be a whole number of 1 or more, not {concurrency!r}.")
        if default_max_steps is not None and (type(default_max_steps) is not int or default_max_steps < 1):
            raise ConfigError(f"default_max_steps must be a whole number of 1 or more, not {default_max_steps!r}.")
        # A worker that cannot ask its model would take runs from the others, only to fail them.
        await in_thread(agent.require_ready)
        activities = Activities(agent, self._queue.store, context, default_max_steps)
        worker = Worker(
            self._queue.client,
            task_queue=self._queue.name,
            workflows=[flow.RunWorkflow],
            activities=[activities.take_turn, activities.mark_cancelled],
            max_concurrent_activities=concurrency,
            # Temporal goes on answering a frozen worker's open polls, and each costs some run a whole SILENCE.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            max_cached_workflows=0,  # With a cache, a workflow first waits for the worker that had it, dead or not.
            max_heartbeat_throttle_interval=flow.HEARTBEAT,
            graceful_shutdown_timeout=GRACE,
        )
        with explained(self._queue.address):
            await worker.run()
