"""Rate limits are shared. The crowds here run on a virtual clock, against a server that is only arithmetic."""

import asyncio
import math
import selectors
from concurrent.futures import ThreadPoolExecutor

import pytest
from scripted import Failure, Reply

from toolring import Agent, Model, ProviderError
from toolring.events import Retrying
from toolring.messages import Reply as Answer
from toolring.messages import Text, Usage
from toolring.providers.anthropic import Anthropic
from toolring.providers.transport import throttle


class VirtualLoop(asyncio.SelectorEventLoop):
    """Jumps to its next timer in place of waiting for it."""

    def __init__(loop):
        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                loop.now += timeout or 0
                return super().select(None if timeout is None else 0)

        loop.now = 0.0
        super().__init__(Selector())

    def time(self):
        return self.now


class Bucket:
    def __init__(self, rate, size):
        self.rate, self.size, self.tokens, self.at = rate, size, size, 0

    def wait(self, now, running):
        self.tokens, self.at = min(self.size, self.tokens + (now - self.at) * self.rate), now
        if self.tokens < 1:
            return (1 - self.tokens) / self.rate
        self.tokens -= 1
        return 0


class Window:
    def __init__(self, size, seconds):
        self.size, self.seconds, self.taken = size, seconds, {}

    def wait(self, now, running):
        number = now // self.seconds
        self.taken[number] = self.taken.get(number, 0) + 1
        return 0 if self.taken[number] <= self.size else self.seconds - now % self.seconds


@pytest.fixture
def world(monkeypatch):
    class World:
        wait = staticmethod(lambda now, running: 0)
        header, latency, running, requests = True, 0.2, 0, 0

        def agent(self, key="key-of-the-crowd", host="127.0.0.1:9", model="anthropic:m", **settings):
            return Agent(model, api_key=key, base_url=f"http://{host}", **settings)

        def gather(self, *work):
            async def together():
                return await asyncio.gather(*work, return_exceptions=True)

            return runner.run(together())

        def crowd(self, size, **settings):
            agents = [self.agent(**settings) for _ in range(2)]
            return self.gather(*(agents[number % 2].arun("Go.") for number in range(size)))

    async def attempt(provider, request, emit):
        world.requests += 1
        await asyncio.sleep(0.01)
        if wait := world.wait(world.loop.now, world.running):
            await asyncio.sleep(0.01)
            raise ProviderError(
                "Slow", kind="transient", status=429, retry_after=math.ceil(wait) * world.header or None
            )
        world.running += 1
        await asyncio.sleep(world.latency)
        world.running -= 1
        return Answer((Text("done"),), "complete", Usage(1, 1), provider.name)

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        world = World()
        world.loop = runner.get_loop()
        monkeypatch.setattr(Anthropic, "attempt", attempt)
        monkeypatch.setattr(throttle, "monotonic", world.loop.time)
        monkeypatch.setattr(throttle, "_limited", set())
        monkeypatch.setattr(throttle, "_throttles", type(throttle._throttles)())
        monkeypatch.setattr("toolring.journal.inbox.POLL_SECONDS", 1000)  # Minutes of polling would take real time.
        yield world


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    ("limit", "latency", "least"),
    [
        pytest.param(lambda: Bucket(50, 50).wait, 0.2, 9.2, id="bucket"),
        pytest.param(lambda: Bucket(20, 5).wait, 0.05, 24.8, id="small bucket"),
        pytest.param(lambda: Bucket(1, 60).wait, 8, 448, id="slow bucket"),
        pytest.param(lambda: Window(100, 2).wait, 0.05, 8.05, id="window"),
        pytest.param(lambda: Window(100, 60).wait, 3, 243, id="minute"),
        pytest.param(lambda: lambda now, running: running >= 10, 0.2, 10.5, id="cap"),
        pytest.param(lambda: lambda now, running: running >= 20, 15, 375, id="slow cap"),
    ],
)
@pytest.mark.slow
def test_a_crowd_finishes_near_the_limit(world, limit, latency, least, header):
    world.wait, world.latency, world.header = limit(), latency, header
    results = world.crowd(500)
    assert [getattr(result, "text", result) for result in results] == ["done"] * 500
    assert world.loop.now < 1.35 * least + 2
    assert world.requests < 1200  # The first 500 leave before any refusal has come back.


@pytest.mark.parametrize("header", [True, False])
def test_a_server_that_always_refuses_fails_a_crowd_as_soon_as_one_run(world, header):
    world.wait, world.header = lambda now, running: 1, header
    assert {(type(error), error.status) for error in world.crowd(100)} == {(ProviderError, 429)}
    assert world.loop.now < 9 and world.requests < 110


def test_a_server_that_stops_accepting_is_given_up_after_a_minute(world):
    world.wait = lambda now, running: int(world.requests > 100 or running >= 5)
    assert sum(isinstance(result, ProviderError) for result in world.crowd(100)) == 95
    assert 60 < world.loop.now < 80


def test_one_refusal_holds_back_that_key_at_that_host_and_nothing_else(world):
    world.wait = lambda now, running: 30 * (now < 0.015)
    assert world.crowd(1, retries=0)[0].status == 429

    async def ended(agent):
        events = [event async for event in agent.astream("Go.")]
        return round(world.loop.now), sum(isinstance(event, Retrying) for event in events)

    agents = world.agent(), world.agent(key="another-key"), world.agent(host="127.0.0.1:10"), world.agent(retries=0)
    assert world.gather(*map(ended, agents)) == [(30, 1), (0, 0), (0, 0), (0, 0)]
    assert "key-of-the-crowd" not in repr([(key, vars(one)) for key, one in throttle._throttles.items()])


def test_a_fallback_does_not_wait_out_the_first_models_pause(world):
    world.wait = lambda now, running: 30 * (world.requests == 1)
    agent = world.agent(model=[Model("anthropic:m", retries=0), "anthropic:other"])
    assert world.gather(agent.arun("Go."))[0].text == "done" and world.loop.now < 1


def test_one_stray_refusal_barely_slows_a_crowd_of_long_replies(world):
    world.wait, world.latency = lambda now, running: int(now < 0.015), 60
    world.crowd(1, retries=0)
    assert {result.text for result in world.crowd(100)} == {"done"} and world.loop.now < 66


def test_slow_refusals_with_short_waits_come_to_an_end(world, monkeypatch):
    async def attempt(provider, request, emit):
        await asyncio.sleep(3)
        raise ProviderError("Slow", kind="transient", status=429, retry_after=0.001)

    monkeypatch.setattr(Anthropic, "attempt", attempt)
    assert {error.status for error in world.crowd(50)} == {429} and world.loop.now < 60


def test_a_waiting_run_can_be_cancelled_and_holds_up_nobody(world):
    world.wait = lambda now, running: 30 * (now < 0.015)
    world.crowd(1, retries=0)
    first, second = world.gather(asyncio.wait_for(world.agent().arun("Go."), 1), world.agent().arun("Go."))
    assert isinstance(first, TimeoutError) and second.text == "done" and world.requests == 2


@pytest.mark.slow
def test_the_pace_recovers_when_the_limit_lifts(world):
    bucket = Bucket(2, 2)
    world.wait = lambda now, running: now < 10 and bucket.wait(now, running)
    assert {result.text for result in world.crowd(500)} == {"done"}
    assert world.loop.now < 45  # At the old pace it would take 250 seconds.


def test_with_no_refusal_nothing_waits(world):
    world.crowd(100)
    assert world.loop.now == pytest.approx(0.21) and not throttle._limited


def test_threads_with_their_own_loops_share_a_limit(serve):
    model = serve(lambda request: Failure(429, headers={"retry-after": "100"}))
    with pytest.raises(ProviderError):
        model.agent(retries=0).run("Go.")

    async def first_wait():
        async for event in model.agent().astream("Go."):
            if isinstance(event, Retrying):
                return event.reason
        return ""

    with ThreadPoolExecutor(3) as pool:
        reasons = list(pool.map(lambda _: asyncio.run(first_wait()), range(3)))
    assert all("rate limit" in reason for reason in reasons) and len(model.requests) == 1


def test_a_spent_quota_holds_back_no_later_run(serve):
    model = serve([Failure(429, "insufficient_quota", headers={"retry-after": "100"}), Reply("done")])
    with pytest.raises(ProviderError, match="credit"):
        model.agent().run("Go.")
    assert not [event for event in model.agent().stream("Go.") if isinstance(event, Retrying)]
