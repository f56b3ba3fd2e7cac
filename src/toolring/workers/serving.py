"""A worker: Temporal's activities, which drive the ordinary Agent."""

import asyncio
import logging
from collections.abc import Coroutine
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from .. import submissions
from ..agent import Agent
from ..entries import Stopped
from ..errors import ProviderError, SessionError
from ..events import Event, StepStarted
from ..messages import Reply
from ..session import Session
from ..stores import Store
from . import flow

log = logging.getLogger("toolring")

PROVIDER_ATTEMPTS = 6  # With waits that double from 2 seconds, and the provider's own retries in each.
NOT_HERE = "The worker's store does not hold this run. Workers and submitters must use the same store."


class _ForTemporal(ApplicationError):
    """Its text goes into Temporal's history, so it is always our own words."""

    def __init__(self, text: str, final: bool = False, wait: timedelta | None = None) -> None:
        super().__init__(text, non_retryable=final, next_retry_delay=wait, category=ApplicationErrorCategory.BENIGN)


class Activities:
    def __init__(self, agent: Agent, store: Store, context: Any, default_max_steps: int | None) -> None:
        self.agent, self.store, self.context, self.default_max_steps = agent, store, context, default_max_steps

    @activity.defn(name=flow.TAKE_TURN)
    async def take_turn(self, session: str, run: str) -> None:
        await self._attempt(self._take_turn(session, run))

    @activity.defn(name=flow.MARK_CANCELLED)
    async def mark_cancelled(self, session: str, run: str) -> None:
        await self._attempt(self._mark_cancelled(session, run))

    async def _attempt(self, work: Coroutine[Any, Any, None]) -> None:
        async def beat() -> None:
            while True:
                await asyncio.sleep(flow.HEARTBEAT.total_seconds())
                activity.heartbeat()

        beating = asyncio.create_task(beat())
        try:
            await work
        except _ForTemporal as error:
            raise error from None  # Temporal would keep its causes too.
        except asyncio.CancelledError:
            if (why := activity.cancellation_details()) and why.cancel_requested:
                raise asyncio.CancelledError from None
            log.warning("%s was cut short here, and is left to another attempt.", activity.info().workflow_id)
            raise _ForTemporal("Its worker was stopped, or was silent for too long.") from None
        except Exception as error:
            failure = submissions.failure(self.agent, error)
            log.warning("%s will be tried again: %s", activity.info().workflow_id, failure.message)
            raise _ForTemporal(f"The last attempt ended in a {type(error).__name__}.") from None
        finally:
            beating.cancel()

    async def _mark_cancelled(self, session_id: str, id: str) -> None:
        await submissions.end(await Session.aopen(self.store, session_id), id, Stopped("cancelled"))

    async def _take_turn(self, session_id: str, id: str) -> None:
        session = await Session.aopen(self.store, session_id)
        try:
            if not await submissions.attempt(
                self.agent, session, id, self.context, self.default_max_steps, _hand_over_if_stopping
            ):
                raise _ForTemporal(NOT_HERE, final=True)
        except (SessionError, _ForTemporal):
            raise
        except Exception as error:
            attempt, name = activity.info().attempt, type(error).__name__
            log.warning("Session %s: %s", session.id, (failure := submissions.failure(self.agent, error)).message)
            curable = isinstance(error, ProviderError) and error.kind in ("transient", "unreachable")
            if curable and attempt < PROVIDER_ATTEMPTS:
                raise _ForTemporal("The model did not answer.", wait=timedelta(seconds=2**attempt)) from None
            await submissions.end(session, id, failure)
            raise _ForTemporal(f"The run ended in a {name}. Its journal says more.", final=True) from None


def _hand_over_if_stopping(event: Event) -> None:
    """Before a request or before its calls nothing is in flight, so no call is left with an unknown outcome."""
    before_calls = isinstance(event, Reply) and event.calls and event.finish == "complete"
    if (before_calls or isinstance(event, StepStarted)) and activity.is_worker_shutdown():
        raise _ForTemporal("Its worker was stopped.", wait=timedelta(milliseconds=100))
