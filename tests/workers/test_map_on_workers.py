"""`Workers.map`, on a real Temporal server."""

import asyncio
import time

import pydantic
import pytest
from scripted import Call, Failure, Reply
from temporal_server import temporal  # noqa: F401

from toolring import ConfigError, Price, ProviderError, Session, tool
from toolring._util.loops import Background
from toolring.entries import Failed

pytestmark = pytest.mark.slow

PRICE, TOKENS = Price(input=100, output=0), (100, 10)  # A request costs a cent.


class Receipt(pydantic.BaseModel):
    row: str


@pytest.fixture
def workers(temporal, tmp_path):  # noqa: F811
    from toolring.workers import Workers

    return Workers(temporal, tmp_path / "db", queue=tmp_path.name)


def pay_then_answer(request):
    if request.results:
        return Reply(Receipt(row=request.results[0].text).model_dump_json(), tokens=TOKENS)
    return Reply(calls=[Call("pay", {"row": request.prompt})], tokens=TOKENS)


def payer(paid):
    @tool(approval=lambda row: row == "ask")
    def pay(row: str) -> str:
        """Pay."""
        paid.append(row)
        return row

    return pay


def stops(results):
    return [getattr(result, "stop", type(result)) for result in results.values()]


def test_two_submitters_run_each_job_once_and_the_next_call_goes_on(workers, serve, tmp_path):
    failure, paid = Failure(400, "invalid_request_error", "Not this one"), []
    model = serve(lambda request: failure if failure and request.prompt == "bad" else pay_then_answer(request))
    prompts = {name: name for name in ("a", "ask", "bad", "b")}

    async def twice():
        return await asyncio.gather(*(workers.amap(prompts, id="m", concurrency=2) for _ in range(2)))

    with Background(workers.aserve(model.agent(tools=[payer(paid)], output=Receipt, price=PRICE))):
        first, second = asyncio.run(twice())
        assert stops(first) == stops(second) == ["done", "approval", ProviderError, "done"]
        assert sum(isinstance(one, Failed) for one in Session.open(tmp_path / "db", "m/bad").entries) == 1
        with pytest.raises(ConfigError, match="another prompt"):
            workers.map({"new": "new", "a": "changed"}, id="m")
        failure = None
        first["ask"].session.approve(first["ask"].pending[0].id)
        results = workers.map(prompts, id="m", store=tmp_path / "db", output=Receipt)
    assert [(r.output, r.cost) for r in results.values()] == [(Receipt(row=name), 0.02) for name in prompts]
    assert sorted(paid) == sorted(prompts) and len(model.replies) == 8


def test_one_budget_holds_over_workers_and_calls(workers, serve):
    model, paid, prompts = serve(pay_then_answer), [], {n: f"row {n}" for n in range(5)}
    with Background(workers.aserve(model.agent(tools=[payer(paid)], price=PRICE))):
        for _ in range(2):
            assert "max_cost" in stops(workers.map(prompts, id="m", max_cost=0.058, concurrency=3))
            assert len(model.requests) == 5
        assert stops(workers.map(prompts, id="m", max_cost=0.11)) == ["done"] * 5
    assert len(model.requests) == 10 and len(paid) == 5


def test_the_workers_own_max_cost_is_for_the_whole_of_a_job(workers, serve):
    model = serve(lambda _: Reply(calls=[Call("pay", {"row": str(len(model.requests))})], tokens=TOKENS))
    with Background(workers.aserve(model.agent(tools=[payer([])], price=PRICE, max_cost=0.025))):
        for max_cost in (1, None):
            assert stops(workers.map({1: "a", 2: "b"}, id="m", max_cost=max_cost, concurrency=1)) == ["max_cost"] * 2
            assert len(model.requests) == 4


def test_runs_that_an_interrupted_call_left_are_followed_and_not_submitted_again(workers, serve, tmp_path):
    model, prompts = serve(pay_then_answer), {n: f"row {n}" for n in range(4)}
    with Background(workers.amap(prompts, id="m", max_cost=0.03, concurrency=3)):
        while len(Session.find(tmp_path / "db")) < 3:
            time.sleep(0.02)
    with Background(workers.aserve(model.agent(tools=[payer([])], price=PRICE))):
        assert stops(workers.map(prompts, id="m", max_cost=0.09, concurrency=1)) == ["done"] * 4
    assert len(model.requests) == 8


def test_a_bad_key_stops_the_map(workers, serve):
    model = serve(lambda _: Failure(401, "authentication_error", "invalid x-api-key"))
    with Background(workers.aserve(model.agent())), pytest.raises(ProviderError, match="Check the key"):
        workers.map(dict.fromkeys(range(50), "Hi"), id="m", concurrency=2)
    assert len(model.requests) <= 2
