"""A worker: Temporal's activities, which drive the ordinary Agent."""

import asyncio
import contextlib
import logging
from collections.abc import Coroutine
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from .._util.jsontext import shorten
from .._util.keys import known_keys, mask
from ..agent import Agent
from ..billing.budget import require_price
from ..entries import Failed, Stopped
from ..errors import ProviderError, SessionError, ToolringError
from ..events import Event, StepStarted
from ..journal.stores.base import Store
from ..loop.run import Run
from ..messages import Prompt, Reply
from ..providers.transport.remote import Remote
from ..session import Session
from ..tools.outcomes import describe_error
from . import flow
from .submission import find, finish, under_way, when_free

log = logging.getLogger("toolring")

PROVIDER_ATTEMPTS = 6  # With waits that double from 2 seconds, and the provider's own retries in each.
NOT_HERE = "The worker's store does not hold this run. Workers and submitters must use the same store."


class _Ended(Exception):
    """An earlier attempt finished the run."""


class _ForTemporal(ApplicationError):
    """Its text goes into Temporal's history, so it is always our own words."""

    def __init__(self, text: str, final: bool = False, wait: timedelta | None = None) -> None:
        super().__init__(text, non_retryable=final, next_retry_delay=wait, category=ApplicationErrorCategory.BENIGN)


def require_ready(agent: Agent) -> None:
    """A worker that cannot ask its model would take runs from the others, only to fail them."""
    config = agent._config
    for provider in config.providers:
        if isinstance(provider, Remote):
            provider.require_key()
        if config.max_cost is not None and not getattr(provider, "free", False):
            require_price(provider.name, config.prices.get(provider.name))


class Activities:
    def __init__(self, agent: Agent, store: Store, context: Any) -> None:
        self.agent, self.store, self.context = agent, store, context

    @activity.defn(name=flow.TAKE_TURN)
    async def take_turn(self, session: str, run: str) -> None:
        await self._attempt(self._take_turn(Session._in(self.store, session), run))

    @activity.defn(name=flow.MARK_CANCELLED)
    async def mark_cancelled(self, session: str, run: str) -> None:
        await self._attempt(finish(Session._in(self.store, session), run, Stopped("cancelled")))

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
            log.warning("%s will be tried again: %s", activity.info().workflow_id, self._told(error))
            raise _ForTemporal(f"The last attempt ended in a {type(error).__name__}.") from None
        finally:
            beating.cancel()

    async def _take_turn(self, session: Session, id: str) -> None:
        def take_over(run: Run) -> Prompt | None:
            if (found := under_way(session, id)) is None:
                raise _Ended
            for charge in found.charges:  # The limits are the run's, not the attempt's.
                run.count(charge, run.conversation.next_tokens)
            return found.unsent

        def drive() -> Coroutine[Any, Any, object]:
            return self.agent._drive(None, session, self.context, _hand_over_if_stopping, take_over=take_over)

        try:
            with contextlib.suppress(_Ended):
                await when_free(drive)
        except (SessionError, _ForTemporal):
            raise
        except Exception as error:
            attempt, name = activity.info().attempt, type(error).__name__
            log.warning("Session %s: %s", session.id, told := self._told(error))
            curable = isinstance(error, ProviderError) and error.kind in ("transient", "unreachable")
            if curable and attempt < PROVIDER_ATTEMPTS:
                raise _ForTemporal("The model did not answer.", wait=timedelta(seconds=2**attempt)) from None
            await finish(session, id, Failed(name, told, error.status if isinstance(error, ProviderError) else None))
            raise _ForTemporal(f"The run ended in a {name}. Its journal says more.", final=True) from None
        if find(session, id) is None:
            raise _ForTemporal(NOT_HERE, final=True)

    def _told(self, error: Exception) -> str:
        keys = (*known_keys(), *(key for provider in self.agent._config.providers for key in provider.secrets))
        return shorten(mask(str(error) if isinstance(error, ToolringError) else describe_error(error), keys), 2000)


def _hand_over_if_stopping(event: Event) -> None:
    """Before a request or before its calls nothing is in flight, so the next worker has nothing to doubt."""
    before_calls = isinstance(event, Reply) and event.calls and event.finish == "complete"
    if (before_calls or isinstance(event, StepStarted)) and activity.is_worker_shutdown():
        raise _ForTemporal("Its worker was stopped.", wait=timedelta(milliseconds=100))
