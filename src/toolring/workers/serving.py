"""A worker: Temporal's activities, which drive the ordinary Agent."""

import asyncio
import logging
from collections.abc import Coroutine
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from ..agent import Agent, config_of
from ..entries import Failed, Stopped
from ..errors import ProviderError, SessionError
from ..events import Event, StepStarted
from ..handle import failure_of, run_to_end
from ..journal.journal import Journal
from ..loop.config import Attempt, RunOptions
from ..messages import Reply
from ..session import Session, journal_of, session_of
from ..stores import Store
from . import flow
from .submission import end_if_cancelled, find, finish, under_way, when_free

log = logging.getLogger("toolring")

PROVIDER_ATTEMPTS = 6  # With waits that double from 2 seconds, and the provider's own retries in each.
NOT_HERE = "The worker's store does not hold this run. Workers and submitters must use the same store."


class _ForTemporal(ApplicationError):
    """Its text goes into Temporal's history, so it is always our own words."""

    def __init__(self, text: str, final: bool = False, wait: timedelta | None = None) -> None:
        super().__init__(text, non_retryable=final, next_retry_delay=wait, category=ApplicationErrorCategory.BENIGN)


def require_ready(agent: Agent) -> None:
    """A worker that cannot ask its model would take runs from the others, only to fail them."""
    config = config_of(agent)
    for provider in config.providers:
        provider.require_ready()
    if config.max_cost is not None:
        config.require_prices()


class Activities:
    def __init__(self, agent: Agent, store: Store, context: Any) -> None:
        self.agent, self.store, self.context = agent, store, context

    @activity.defn(name=flow.TAKE_TURN)
    async def take_turn(self, session: str, run: str) -> None:
        await self._attempt(self._take_turn(session_of(Journal(self.store, session)), run))

    @activity.defn(name=flow.MARK_CANCELLED)
    async def mark_cancelled(self, session: str, run: str) -> None:
        await self._attempt(finish(session_of(Journal(self.store, session)), run, Stopped("cancelled")))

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
            log.warning("%s will be tried again: %s", activity.info().workflow_id, self._failure(error).message)
            raise _ForTemporal(f"The last attempt ended in a {type(error).__name__}.") from None
        finally:
            beating.cancel()

    async def _take_turn(self, session: Session, id: str) -> None:
        async def attempt_it() -> None:
            async with (journal := journal_of(session)).writing():
                await end_if_cancelled(session)  # Before the run can start a call that was approved.
                if not (found := under_way(session, id)):  # It was cancelled, or an earlier attempt finished it.
                    return
                prompt = found.unsent
                if prompt and not journal.conversation.calls.open:
                    # The loop would put the inbox first, but what is in it now was sent after this prompt.
                    await journal.append(prompt)
                    prompt = None
                attempt = Attempt(since=found.start + 1)
                options = RunOptions(
                    self.context, on_event=_hand_over_if_stopping, attempt=attempt, limits=found.limits
                )
                await run_to_end(config_of(self.agent), session, prompt, options)

        try:
            await when_free(attempt_it)
        except (SessionError, _ForTemporal):
            raise
        except Exception as error:
            attempt, name = activity.info().attempt, type(error).__name__
            log.warning("Session %s: %s", session.id, (failure := self._failure(error)).message)
            curable = isinstance(error, ProviderError) and error.kind in ("transient", "unreachable")
            if curable and attempt < PROVIDER_ATTEMPTS:
                raise _ForTemporal("The model did not answer.", wait=timedelta(seconds=2**attempt)) from None
            await finish(session, id, failure)
            raise _ForTemporal(f"The run ended in a {name}. Its journal says more.", final=True) from None
        if find(session, id) is None:
            raise _ForTemporal(NOT_HERE, final=True)

    def _failure(self, error: Exception) -> Failed:
        return failure_of(error, config_of(self.agent).secrets())


def _hand_over_if_stopping(event: Event) -> None:
    """Before a request or before its calls nothing is in flight, so the next worker has nothing to doubt."""
    before_calls = isinstance(event, Reply) and event.calls and event.finish == "complete"
    if (before_calls or isinstance(event, StepStarted)) and activity.is_worker_shutdown():
        raise _ForTemporal("Its worker was stopped.", wait=timedelta(milliseconds=100))
