"""A map of small jobs in batches, and the ways to interrupt one."""

import asyncio
import contextlib

import pytest
from scripted import Call, Failure, Reply

from toolring import Price, ProviderError, Session, tool
from toolring.mapping.batches import rounds, tracking
from toolring.providers.transport import pace

PRICE = Price(input=5, output=25, cache_read=0.5, cache_write=6.25)  # The scripted server's.


def call_then_answer(request):
    if request.results:
        return Reply(request.results[0].text)
    return Reply(calls=[Call("pay", {"row": request.prompt})])


class Jobs:
    def __init__(self, model, store, count=3, **settings):
        self.model, self.api, self.store, self.paid = model, model.batches, store, []
        self.prompts = {n: f"row {n}" for n in range(count)}

        @tool(writes=True)
        def pay(row: str) -> str:
            """Pay."""
            self.paid.append(row)
            return f"paid {row}"

        self.pay = pay
        self.agent = model.agent(**{"tools": [pay], "price": PRICE, "poll_seconds": 0.003, **settings})

    def run(self, **options):
        return asyncio.run(self.arun(**options))

    def arun(self, **options):
        return self.agent.amap(self.prompts, store=self.store, id="m", **{"batch": True, **options})

    def session(self, key):
        return Session.open(self.store, f"m/{key}")

    def leave_in_batch(self, number=1, **options):
        """End a call once that batch is sent, without cancelling it."""
        refusing = self.intercepted("retrieve", lambda go: self.forbidden() if len(self.api.all) >= number else go())
        with refusing, pytest.raises(ProviderError, match="call the map again to collect it"):
            self.run(**options)

    def forbidden(self):
        return self.api.failure(Failure(403, "permission_error", "Not now"))

    @contextlib.contextmanager
    def intercepted(self, name, respond):
        before = self.api.intercept
        self.api.intercept = lambda route, go: respond(go) if route == name else before(route, go)
        yield
        self.api.intercept = before

    def once(self, name, respond):
        left = [respond]
        return self.intercepted(name, lambda go: left.pop()(go) if left else go())

    def check(self, results):
        """Every job is done, each effect has happened once, and the bill is the server's."""
        assert {key: getattr(result, "output", result) for key, result in results.items()} == {
            key: f"paid {prompt}" for key, prompt in self.prompts.items()
        }
        assert sorted(self.paid) == sorted(self.prompts.values())
        self.check_bill()

    def check_bill(self):
        billed = sum(group.dollars for group in Session.costs(self.store, by="model"))
        assert billed == pytest.approx(self.model.bill.dollars)


@pytest.fixture(params=["anthropic", pytest.param("openai", marks=pytest.mark.slow)])
def batch_wire(request):
    return request.param


@pytest.fixture
def jobs_for(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "TICK_SECONDS", 0.002)
    monkeypatch.setattr(tracking, "LISTING_SECONDS", 0)
    monkeypatch.setattr(pace, "FIRST_WAIT", 0.001)

    def make(wire="anthropic", script=call_then_answer, **settings):
        return Jobs(serve(script, wire), tmp_path / "jobs.db", **settings)

    return make


async def until(holds):
    async with asyncio.timeout(20):
        while not holds():
            await asyncio.sleep(0.003)
