"""`Workers`: one queue in Temporal, with its store. Submit runs to it, or serve them."""

import asyncio
import contextlib
import os
import re
import secrets
import signal
import threading
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from .._util.jsontext import shorten
from .._util.threads import in_thread, wait_for
from ..agent import Agent, Asked, _prompt
from ..entries import Submitted
from ..errors import ConfigError, SessionBusy, ToolringError
from ..journal.stores import open_store
from ..journal.stores.base import Store
from ..messages import Prompt
from ..session import LONGEST_ID, Session
from . import flow
from .job import Job
from .serving import Activities, require_ready
from .submission import Submission, find, under_way, when_free

REACH = timedelta(seconds=10)
GRACE = timedelta(seconds=20)  # What a stopping worker gives the requests and calls in flight.


class Workers:
    """The workers of one queue. It connects at once, and is safe to share between threads and tasks.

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
        self._address, self._queue = temporal, queue
        self._client = wait_for(self._connect(namespace))
        self._store = open_store(store)

    def submit(self, prompt: Asked = None, *, session: Session | str | None = None, id: str | None = None) -> Job:
        """Hand a turn to the workers. With no prompt, go on where the session stopped.

        A session runs each `id` once, however often it is submitted. With no session, `id` names that too.
        """
        return wait_for(self.asubmit(prompt, session=session, id=id))

    async def asubmit(
        self, prompt: Asked = None, *, session: Session | str | None = None, id: str | None = None
    ) -> Job:
        """Like `submit`."""
        if not (id is None or (isinstance(id, str) and id.strip() and id.isprintable() and len(id) <= LONGEST_ID)):
            raise ConfigError(f"A run's id is 1 to {LONGEST_ID} printable characters, not {id!r:.80}.")
        if isinstance(session, Session):
            if session._journal.store is not self._store:
                raise ConfigError("That session is not in the workers' store. Open it there, or give its id.")
            session = session.id
        return await self._submit(_prompt(prompt), Session._in(self._store, id if session is None else session), id)

    def job(self, session: str, id: str) -> Job:
        """A run that any process submitted."""
        return Job(self, session, id)

    def serve(self, agent: Agent, *, context: Any = None, concurrency: int = 100) -> None:
        """Serve runs, `concurrency` at a time, until Ctrl-C or SIGTERM. Then hand them over."""

        async def until_told() -> None:
            serving = asyncio.create_task(self.aserve(agent, context=context, concurrency=concurrency))
            if threading.current_thread() is threading.main_thread():
                with contextlib.suppress(NotImplementedError):  # Windows has no SIGTERM.
                    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
            with contextlib.suppress(asyncio.CancelledError):
                await serving

        asyncio.run(until_told())

    async def aserve(self, agent: Agent, *, context: Any = None, concurrency: int = 100) -> None:
        """Like `serve`, until the task is cancelled."""
        if type(concurrency) is not int or concurrency < 1:
            raise ConfigError(f"concurrency must be a whole number of 1 or more, not {concurrency!r}.")
        await in_thread(lambda: require_ready(agent))
        activities = Activities(agent, self._store, context)
        worker = Worker(
            self._client,
            task_queue=self._queue,
            workflows=[flow.RunWorkflow],
            activities=[activities.take_turn, activities.mark_cancelled],
            max_concurrent_activities=concurrency,
            # Temporal goes on answering a frozen worker's open polls, and each costs some run a whole SILENCE.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            max_cached_workflows=0,  # With a cache, a workflow first waits for the worker that had it, dead or not.
            max_heartbeat_throttle_interval=flow.HEARTBEAT,
            graceful_shutdown_timeout=GRACE,
        )
        with self._explained():
            await worker.run()

    async def _submit(self, prompt: Prompt | None, session: Session, id: str | None, again: bool = False) -> Job:
        """`again`: the run `id` goes on after an approval, within the same limits."""

        def earlier() -> Submission | None:
            return (find(session, id) if id and not again else None) or under_way(session)

        async def enter() -> Submission:
            await session._journal.catch_up()
            if found := earlier():
                return found
            async with session._journal.writing():
                if found := earlier():
                    return found
                if prompt is None and not session.messages:
                    raise ConfigError(f"Session {session.id} has nothing to go on with. Give a prompt.")
                token = secrets.token_hex(6)
                await session._journal.append(Submitted(id or token, f"{session.id}/{token}", prompt))
                return Submission(session, [len(session._journal.entries) - 1])

        found = await when_free(enter)
        if id not in (None, found.id) or prompt not in (None, found.prompt):
            if id == found.id:
                raise ConfigError(f"Run {id} was submitted before, with another prompt. Give this one its own id.")
            raise SessionBusy(f"Run {found.id} of session {session.id} has not ended. Follow or cancel it first.")
        if not found.ending:
            await self._start(found)
        return Job(self, session.id, found.id)

    async def _start(self, found: Submission) -> None:
        kept = f" Run {found.id} is kept in session {found.session.id}: submit it again."
        with self._explained(kept), contextlib.suppress(WorkflowAlreadyStartedError):
            await self._client.start_workflow(
                flow.RunWorkflow.run,
                args=[found.session.id, found.id],
                id=found.workflow,
                task_queue=self._queue,
                id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
                task_timeout=flow.SILENCE,
                rpc_timeout=REACH,
            )

    async def _connect(self, namespace: str | None) -> Client:
        with self._explained():
            config = ClientConfig.load_client_connect_config()
            config["target_host"] = self._address
            config["namespace"] = namespace or config.get("namespace") or "default"
            async with asyncio.timeout(REACH.total_seconds()):
                client = await Client.connect(**config)
                await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
            return client

    @contextlib.contextmanager
    def _explained(self, advice: str = "") -> Iterator[None]:
        try:
            yield
        except (RPCError, RuntimeError, ValueError, OSError) as error:
            inner = re.findall(r'(?:message|error): "([^"]+)"', str(error))  # The SDK prints nested Rust values.
            reason = shorten(inner[-1] if inner else str(error), 300).rstrip(".") or "it does not answer"
            raise ToolringError(f"Cannot use Temporal at {self._address}: {reason}.{advice}") from None
