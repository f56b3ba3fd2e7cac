"""Every way in which a failed request is sent again. `RECOVERIES` lists them in the order in which they are tried.

Each recovery takes the error, and returns True if it has done something after which the request may succeed.
"""

from asyncio import sleep
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ..entries import Cut
from ..errors import ProviderError
from ..events import Emit, Retrying
from ..journal.journal import Journal
from ..messages import Reply
from ..providers.base import Attempts, Provider, Request
from ..wires.failures import Discarded, is_bad_request
from .models import Models

T = TypeVar("T")
State = TypeVar("State")
Send = Callable[[], Awaitable[Reply]]


class Sending(NamedTuple):
    """One request on its way to one model."""

    attempts: Attempts
    emit: Emit


@dataclass(slots=True)
class Step:
    """One step's search for a reply. The counts are for the current model."""

    journal: Journal
    models: Models
    compact: Callable[[ProviderError, int], Awaitable[bool]]  # This is told how often it has been tried.
    has_cut_thinking: bool = False
    compactions: int = 0


async def drop_format(sending: Sending, error: ProviderError) -> bool:
    """The host wrote a reply that did not fit the output format, and threw it away. Each such try is billed."""
    return isinstance(error, Discarded) and sending.attempts.change_form(error) and await _after(0, sending, error)


async def change_form(sending: Sending, error: ProviderError) -> bool:
    """The host refuses something that the request can do without, such as an output format. This uses no retry."""
    return sending.attempts.change_form(error)


async def renew_key(sending: Sending, error: ProviderError) -> bool:
    """A token can expire on its way, so a function or a login is asked once for a new one."""
    return await sending.attempts.renew_key(error) and await _after(0, sending, error)


async def wait_for_rate_limit(sending: Sending, error: ProviderError) -> bool:
    """The request waits, and then takes its turn among all others for this key and model."""
    return await _after(sending.attempts.rate_limit_wait(error), sending, error)


async def retry_after_pause(sending: Sending, error: ProviderError) -> bool:
    """The server is overloaded or out of reach, or its reply broke off."""
    return await _after(sending.attempts.retry_wait(error), sending, error)


async def cut_thinking(step: Step, error: ProviderError) -> bool:
    if error.kind != "stale_thinking" or step.has_cut_thinking:
        return False
    step.has_cut_thinking = True
    await step.journal.append(Cut("the provider rejected it"))
    return True


async def declare_tools_anew(step: Step, error: ProviderError) -> bool:
    """Any rejection may be due to appended tools, as llama.cpp names no cause. That guess binds only this session."""
    if not (step.journal.conversation.tool_changes and is_bad_request(error)):
        return False
    step.journal.conversation.lasting_memo[step.models.current, "whole tool lists"] = True
    await step.journal.append(Cut("the provider rejected it"))
    return True


async def drop_images(step: Step, error: ProviderError) -> bool:
    if error.kind != "images" or not step.journal.conversation.has_images:
        return False
    await step.journal.append(Cut("the model cannot read the images", images=True))
    return True


async def compact(step: Step, error: ProviderError) -> bool:
    if error.kind != "overflow":
        return False
    step.compactions += 1
    return await step.compact(error, step.compactions - 1)


async def next_model(step: Step, error: ProviderError) -> bool:
    step.models.fall_back(error)
    step.has_cut_thinking, step.compactions = False, 0
    return True


class Recoveries(NamedTuple):
    of_request: Sequence[Callable[[Sending, ProviderError], Awaitable[bool]]]
    of_step: Sequence[Callable[[Step, ProviderError], Awaitable[bool]]]


RECOVERIES = Recoveries(
    # These send the same conversation to the same model, so in a trace it is all one request.
    of_request=(
        drop_format,
        change_form,
        renew_key,
        wait_for_rate_limit,
        retry_after_pause,
    ),
    # These change the conversation or the model, so a new request follows, and the list starts again from the top.
    of_step=(
        cut_thinking,
        declare_tools_anew,
        drop_images,
        compact,
        next_model,
    ),
)


async def reply_to(
    request: Request, provider: Provider, emit: Emit, paying: Callable[[Send], Awaitable[Reply]]
) -> Reply:
    """Get a reply to this very request from this very model. Each attempt is made through `paying`."""
    with closing(await provider.attempts(request, emit)) as attempts:
        try:
            return await _recovering(lambda: paying(attempts.send), RECOVERIES.of_request, Sending(attempts, emit))
        except ProviderError as error:
            failed = attempts.explained(error)
    raise failed  # Out here it has no link to the server's own words, which may hold a key.


async def reply_for(step: Step, send: Callable[[], Awaitable[T]]) -> T:
    """Get the step's reply. `send` makes a request from the conversation and the model as they are at the time."""
    return await _recovering(send, RECOVERIES.of_step, step)


def appends_tools(provider: Provider, journal: Journal) -> bool:
    return provider.appends_tools and (provider, "whole tool lists") not in journal.conversation.lasting_memo


async def _recovering(
    send: Callable[[], Awaitable[T]],
    recoveries: Sequence[Callable[[State, ProviderError], Awaitable[bool]]],
    state: State,
) -> T:
    while True:
        try:
            return await send()
        except ProviderError as failed:
            error = failed
        for recovery in recoveries:
            try:
                if await recovery(state, error):
                    break
            except ProviderError as failed:  # A compaction asks the model too, and its failure goes down the list.
                error = failed
        else:
            raise error


async def _after(seconds: float | None, sending: Sending, error: ProviderError) -> bool:
    if seconds is None:
        return False
    sending.emit(Retrying(sending.attempts.describe(error), seconds))
    await sleep(seconds)
    return True
