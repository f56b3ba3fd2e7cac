"""One task queue in Temporal, with its store: connecting to it, and putting runs on it."""

import asyncio
import contextlib
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from .._util.jsontext import shorten
from ..entries import Submitted, TurnLimits
from ..errors import ConfigError, SessionBusy, ToolringError
from ..journal import inbox
from ..journal.masking import is_stored_form
from ..messages import Prompt
from ..session import Session, journal_of
from ..stores import Store
from . import flow
from .submission import Submission, find, heed_cancel, under_way, when_free

REACH = timedelta(seconds=10)  # How long Temporal may take to answer.


@dataclass(frozen=True)
class Queue:
    address: str
    client: Client
    name: str
    store: Store

    async def submit(
        self,
        prompt: Prompt | None,
        session: Session,
        id: str | None,
        limits: TurnLimits | None = None,
        again: bool = False,
    ) -> str:
        """Returns the run's id. With `again`, the run `id` goes on after an approval, within the same limits."""

        def earlier() -> Submission | None:
            return (find(session, id) if id and not again else None) or under_way(session)

        async def enter() -> Submission:
            journal = journal_of(session)
            await journal.catch_up()
            await heed_cancel(session)
            if found := earlier():
                return found
            async with journal.writing():
                if found := earlier():
                    return found
                if not journal.conversation.calls.open:  # Text that was sent before now goes before the prompt.
                    await inbox.deliver(journal, len(journal.entries) + 1)
                if prompt is None and not session.messages:
                    raise ConfigError(f"Session {session.id} has nothing to go on with. Give a prompt.")
                token = secrets.token_hex(6)
                await journal.append(Submitted(id or token, f"{session.id}/{token}", prompt, limits))
                return Submission(session, [len(journal.entries) - 1])

        found = await when_free(enter)
        if id not in (None, found.id) or (prompt and not is_stored_form(found.prompt, prompt)):
            if id == found.id:
                raise ConfigError(f"Run {id} was submitted before, with another prompt. Give this one its own id.")
            raise SessionBusy(f"Run {found.id} of session {session.id} has not ended. Follow or cancel it first.")
        if not found.ending:
            await self.start(found)
        return found.id

    async def start(self, found: Submission) -> None:
        kept = f" Run {found.id} is kept in session {found.session.id}: submit it again."
        with explained(self.address, kept), contextlib.suppress(WorkflowAlreadyStartedError):
            await self.client.start_workflow(
                flow.RunWorkflow.run,
                args=[found.session.id, found.id],
                id=found.workflow,
                task_queue=self.name,
                id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
                task_timeout=flow.SILENCE,
                rpc_timeout=REACH,
            )


async def connect(address: str, namespace: str | None) -> Client:
    with explained(address):
        config = ClientConfig.load_client_connect_config()
        config["target_host"] = address
        config["namespace"] = namespace or config.get("namespace") or "default"
        async with asyncio.timeout(REACH.total_seconds()):
            client = await Client.connect(**config)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
        return client


@contextlib.contextmanager
def explained(address: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (RPCError, RuntimeError, ValueError, OSError) as error:
        inner = re.findall(r'(?:message|error): "([^"]+)"', str(error))  # The SDK prints nested Rust values.
        reason = shorten(inner[-1] if inner else str(error), 300).rstrip(".") or "it does not answer"
        raise ToolringError(f"Cannot use Temporal at {address}: {reason}.{advice}") from None
