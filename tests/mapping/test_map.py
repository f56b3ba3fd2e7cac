"""`agent.map` in one process."""

import asyncio
import contextlib
import gc
import sqlite3
import threading
import time

import pydantic
import pytest
from every_store import postgres, store  # noqa: F401
from scripted import Call, Failure, Reply

from toolring import (
    ConfigError,
    Context,
    Deferred,
    Price,
    ProviderError,
    Session,
    SessionError,
    ToolringError,
    tool,
)
from toolring.journal.journal import Journal
from toolring.stores import MemoryStore

PRICE = Price(input=0, output=1000)  # With TOKENS, a request costs a cent.
TOKENS = (100, 10)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "jobs.db"


def prompts(count):
    return {n: f"row {n}" for n in range(count)}


def call_then_answer(request):
    if request.results:
        return Reply(request.results[0].text, tokens=TOKENS)
    return Reply(calls=[Call("pay", {"row": request.prompt})], tokens=TOKENS)


def payer(paid, **options):
    def pay(row: str) -> str:
        """Pay."""
        paid.append(row)
        return f"paid {row}"

    return tool(**options)(pay)


def stops(results):
    return [getattr(result, "stop", type(result)) for result in results.values()]


def test_each_key_is_a_session_and_a_second_call_costs_nothing(serve, store):  # noqa: F811
    model, paid = serve(call_then_answer), []
    agent = model.agent(tools=[payer(paid)], price=PRICE)
    asked = {"b": "row b", 7: "row 7", "a/é": "row a"}
    for _ in range(2):
        results = agent.map(asked, store=store, id="m")
        assert [(key, r.output, r.steps, r.cost, r.session.id) for key, r in results.items()] == [
            (key, f"paid {prompt}", 2, 0.02, f"m/{key}") for key, prompt in asked.items()
        ]
        assert len(model.requests) == 6 and sorted(paid) == sorted(asked.values())
    assert results[7].session.messages[0].text == "row 7"
    agent.run("row x", session=Session.open(store, "mx"))
    assert [group.dollars for group in Session.costs(store, by="model", prefix="m/")] == [0.06]


def test_no_more_than_concurrency_run_at_once(serve, db):
    running, most = 0, 0

    async def pay(ctx: Context, row: str) -> str:
        """Pay."""
        nonlocal running, most
        most = max(most, running := running + 1)
        await asyncio.sleep(0.05)
        running -= 1
        return ctx.context

    results = serve(call_then_answer).agent(tools=[pay]).map(prompts(9), store=db, id="m", concurrency=3, context="ok")
    assert most == 3 and {result.text for result in results.values()} == {"ok"}


def test_another_prompt_is_refused_before_anything_is_sent(serve, db):
    model = serve(lambda _: Reply("ok"))
    model.agent().map({"z": "old"}, store=db, id="m")
    with pytest.raises(ConfigError, match="Job 'z' was begun with another prompt"):
        model.agent().map(prompts(60) | {"z": "new"}, store=db, id="m")
    assert len(model.requests) == 1 and len(Session.find(db)) == 1


@pytest.mark.parametrize(
    ("asked", "options", "words"),
    [
        (["a"], {}, "prompts is a dict"),
        ({1: "a", "1": "b"}, {}, "both name the session m/1"),
        ({"a": "a", "b": " "}, {}, "Job 'b': The prompt is empty"),
        ({"a": None}, {}, "Job 'a': The prompt is empty"),
        ({"a\n": "a"}, {}, "1 to 198 printable"),
        ({object(): "a"}, {}, "key is text"),
        ({"a": "a"}, {"concurrency": 0}, "concurrency"),
        ({"a": "a"}, {"max_cost": -1}, "max_cost"),
        ({"a": "a"}, {"progress": True}, "progress must be a function"),
        ({"a": "a"}, {"id": ""}, "map's id"),
    ],
)
def test_bad_arguments(serve, db, asked, options, words):
    with pytest.raises(ConfigError, match=words):
        serve([]).agent().map(asked, **{"store": db, "id": "m"} | options)


def test_a_failure_holds_up_no_other_and_is_tried_again_by_the_next_call(serve, db):
    broken, paid = True, []

    def script(request):
        if broken and request.results and request.results[0].text == "paid row 1":
            return Failure(400, "invalid_request_error", "Not this one")
        return call_then_answer(request)

    def hook(ctx):
        if broken and ctx.session.id == "m/2":
            raise KeyError("mine")

    agent = serve(script).agent(tools=[payer(paid)], before_request=hook)
    results = agent.map(prompts(4), store=db, id="m", concurrency=1)
    assert stops(results) == ["done", ProviderError, ToolringError, "done"]
    assert isinstance(results[2].__cause__, KeyError)
    broken = False
    assert stops(agent.map(prompts(4), store=db, id="m")) == ["done"] * 4
    assert sorted(paid) == list(prompts(4).values())


@pytest.mark.parametrize(
    "failure",
    [
        Failure(401, "authentication_error", "invalid x-api-key"),
        Failure(429, "insufficient_quota", "You exceeded your current quota"),
        Failure(400, "invalid_request_error", "Your credit balance is too low"),
        Failure(404, "not_found_error", "model: nope"),
    ],
)
def test_a_fault_of_the_account_stops_the_map(serve, db, failure):
    model = serve(lambda request: failure if len(model.requests) > 4 and broken else Reply("ok"))
    broken = True
    with pytest.raises(ProviderError, match=failure.message):
        model.agent().map(prompts(12), store=db, id="m", concurrency=2)
    assert len(model.requests) <= 6
    broken = False
    assert stops(model.agent().map(prompts(12), store=db, id="m")) == ["done"] * 12


def test_approvals_and_deferred_calls_wait_alone(serve, db):
    paid = []

    @tool(approval=lambda row: row == "row 0")
    def pay(row: str) -> str:
        """Pay."""
        paid.append(row)
        if row == "row 1":
            raise Deferred
        return "paid"

    agent, seen = serve(call_then_answer).agent(tools=[pay]), []
    results = agent.map(prompts(3), store=db, id="m", concurrency=1, progress=seen.append)
    assert stops(results) == ["approval", "waiting", "done"]
    assert [(p.key, p.total, p.done, p.failed, p.waiting) for p in seen] == [
        (0, 3, 0, 0, 1),
        (1, 3, 0, 0, 2),
        (2, 3, 1, 0, 2),
    ]
    results = agent.map(prompts(3), store=db, id="m")
    assert stops(results) == ["approval", "waiting", "done"]
    results[0].session.approve(results[0].pending[0].id)
    results[1].session.answer(results[1].pending[0].id, "late")
    results = agent.map(prompts(3), store=db, id="m", progress=seen.append)
    assert [result.output for result in results.values()] == ["paid", "late", "paid"]
    assert sorted(paid) == list(prompts(3).values())
    assert [p.key for p in seen if p.is_earlier] == [2]


def test_finished_jobs_give_their_typed_output(serve, db):
    class Size(pydantic.BaseModel):
        n: int

    model = serve([Reply('```json\n{"n": 4}\n```')])
    for _ in range(2):
        assert model.agent(output=Size).map({"a": "a"}, store=db, id="m")["a"].output == Size(n=4)
    assert "does not fit output" in str(model.agent(output=list[int]).map({"a": "a"}, store=db, id="m")["a"])


def test_one_budget_over_every_call_and_key(serve, store):  # noqa: F811
    model, paid = serve(call_then_answer), []
    agent = model.agent(tools=[payer(paid)], price=Price(input=100, output=0))
    assert "max_cost" in stops(agent.map(prompts(5), store=store, id="m", max_cost=0.058))
    assert len(model.requests) == 5
    agent.map(prompts(5), store=store, id="m", max_cost=0.058)
    assert stops(agent.map({"new": "new"}, store=store, id="m", max_cost=0.058)) == ["max_cost"]
    assert len(model.requests) == 5
    assert stops(agent.map(prompts(5), store=store, id="m", max_cost=0.11)) == ["done"] * 5
    assert len(model.requests) == 10 and len(paid) == 5


@pytest.mark.parametrize(
    ("limit", "raised"), [({"max_steps": 2}, {"max_steps": 3}), ({"max_cost": 0.025}, {"max_cost": 0.035})]
)
def test_the_agents_limits_are_for_the_whole_of_a_job(serve, db, limit, raised):
    model = serve(lambda _: Reply(calls=[Call("pay", {"row": str(len(model.requests))})], tokens=TOKENS))
    for limits, requests in [(limit, 2), (limit, 2), (raised, 3), (raised, 3)]:
        agent = model.agent(tools=[payer([])], price=Price(input=100, output=0), **limits)
        assert stops(agent.map({"a": "a"}, store=db, id="m")) == list(limits)
        assert len(model.requests) == requests


def test_a_job_that_stopped_itself_is_not_taken_up_again(serve, db):
    def pay(ctx: Context, row: str) -> None:
        """Pay."""
        ctx.stop()

    model = serve(call_then_answer)
    for _ in range(2):
        assert stops(model.agent(tools=[pay]).map({"a": "a"}, store=db, id="m")) == ["cancelled"]
    assert len(model.requests) == 1


def test_a_later_turn_is_no_part_of_the_job_and_undo_makes_it_new(serve, db):
    agent = serve(lambda request: Reply(request.prompt.upper())).agent()
    session = agent.map({"a": "one"}, store=db, id="m")["a"].session
    agent.run("two", session=session)
    result = agent.map({"a": "one"}, store=db, id="m")["a"]
    assert (result.text, result.output, result.steps) == ("ONE", "ONE", 1)
    session.undo(), session.undo()
    assert agent.map({"a": "three"}, store=db, id="m")["a"].output == "THREE"


def test_a_cancelled_map_lets_its_calls_end_and_goes_on(serve, db):
    paid, model = [], serve(call_then_answer)

    async def main():
        began = asyncio.Event()

        async def pay(row: str) -> str:
            """Pay."""
            began.set()
            await asyncio.sleep(0.05)
            paid.append(row)
            return "paid"

        agent = model.agent(tools=[pay])
        task = asyncio.create_task(agent.amap(prompts(6), store=db, id="m", concurrency=2))
        await began.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert 1 <= len(paid) <= 2 and len(model.requests) <= 2
        return await agent.amap(prompts(6), store=db, id="m")

    results = asyncio.run(main())
    assert [(result.stop, result.unknown) for result in results.values()] == [("done", [])] * 6
    assert sorted(paid) == list(prompts(6).values())


def test_two_maps_at_once_run_each_job_once(serve, db):
    def script(request):
        return Failure(400, "invalid_request_error", "No") if request.prompt == "row 3" else call_then_answer(request)

    model, paid = serve(script), []
    agent = model.agent(tools=[payer(paid)])

    async def main():
        return await asyncio.gather(*(agent.amap(prompts(8), store=db, id="m", concurrency=2) for _ in range(2)))

    first, second = asyncio.run(main())
    assert stops(first) == stops(second) == [*["done"] * 3, ProviderError, *["done"] * 4]
    assert len(model.requests) == 15 and len(paid) == len(set(paid)) == 7


def test_a_damaged_session_holds_up_no_other(serve, db):
    agent = serve(lambda _: Reply("ok")).agent()
    agent.map(prompts(1), store=db, id="m")
    with contextlib.closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("UPDATE entries SET checksum = 1 WHERE position = 0")
    assert stops(agent.map(prompts(2), store=db, id="m")) == [SessionError, "done"]


def test_a_store_that_cannot_be_read_stops_the_map(serve):
    class Broken(MemoryStore):
        async def read(self, session, start=0):
            raise SessionError("It is down.")

    with pytest.raises(SessionError, match="It is down"):
        serve([]).agent().map(prompts(2), store=Broken(), id="m")


def test_what_another_process_spends_meanwhile_counts(serve, db):
    model = serve(lambda _: Reply("ok", tokens=TOKENS))
    agent = model.agent(price=Price(input=100, output=0))

    async def spend_elsewhere(progress):
        if progress.key == 0:
            await agent.amap(dict.fromkeys("abc", "Hi"), store=db, id="m")

    results = agent.map(prompts(4), store=db, id="m", max_cost=0.05, concurrency=1, progress=spend_elsewhere)
    assert stops(results) == ["done", "done", "max_cost", "max_cost"] and len(model.requests) == 5


def test_results_hold_no_conversation(serve, db):
    results = (
        serve(lambda r: Failure(400) if r.prompt == "row 0" else Reply("ok"))
        .agent()
        .map(prompts(3), store=db, id="held")
    )
    time.sleep(0.02)
    gc.collect()
    assert not [one for one in gc.get_objects() if isinstance(one, Journal) and one.id.startswith("held/")]
    assert results[1].session.bill().total == results[1].cost


@pytest.mark.parametrize("in_child", [False, True])
def test_a_result_says_which_outcomes_are_unknown(serve, db, in_child):
    release = threading.Event()

    @tool(timeout=0.02)
    def pay(row: str) -> None:
        """Pay."""
        release.wait(5)

    agent = serve(call_then_answer).agent(tools=[pay])
    if in_child:
        parent = serve(lambda r: Reply("ok") if r.results else Reply(calls=[Call("ask_agent", {"task": r.prompt})]))
        agent = parent.agent(tools=[agent.as_tool()])
    try:
        results = [agent.run("a"), *(agent.map({"a": "a"}, store=db, id="m")["a"] for _ in range(2))]
    finally:
        release.set()
    for result in results:
        assert (result.stop, [(call.name, call.arguments) for call in result.unknown]) == (
            "done",
            [("pay", {"row": "a"})],
        )
        assert "outcome of pay is unknown" in result.reason
    results[2].session.answer(results[2].unknown[0].id, "It went through.")
    assert agent.map({"a": "a"}, store=db, id="m")["a"].unknown == []
