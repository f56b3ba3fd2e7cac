"""One task queue in Temporal, with its store: connecting to it, and putting runs on it."""

import asyncio
import contextlib
import re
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
from ..errors import ToolringError
from ..stores import Store
from ..submissions import Submission
from . import flow

REACH = timedelta(seconds=10)  # How long Temporal may take to answer.


@dataclass(frozen=True)
class Queue:
    address: str
    client: Client
    name: str
    store: Store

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
