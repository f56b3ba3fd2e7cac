"""`agent.map(batch=True)` within one call."""

import asyncio
import json
from dataclasses import replace

import pytest
from batch_jobs import PRICE, batch_wire, call_then_answer, jobs_for, until  # noqa: F401
from scripted import EXPIRED, MISSING, Call, Failure, Raw, Reply

from toolring import Agent, ConfigError, Model, Price, ProviderError, tool
from toolring.mapping import running
from toolring.mapping.batches import rounds
from toolring.providers.batches.anthropic import MessageBatches
from toolring.providers.batches.openai import OpenAIBatches

# ruff: noqa: F811


def failing_first(answers):
    """The first request of each of these prompts gets this answer."""
    return lambda request: answers.pop(request.prompt, None) or call_then_answer(request)


@pytest.mark.parametrize("wire", ["anthropic", "openai"])
def test_each_round_is_one_batch_at_half_the_price(jobs_for, wire):
    jobs = jobs_for(wire, count=7)
    jobs.check(results := jobs.run(concurrency=2))
    assert jobs.api.sizes == [7, 7]
    assert all(request.in_batch for request in jobs.model.requests)
    assert sum(result.cost for result in results.values()) == pytest.approx(jobs.model.bill.dollars)
    assert {request.tier for request in jobs.session(0).bill().requests} == {"batch"}
    assert not getattr(jobs.api, "files", None), "the uploaded prompts are deleted"
    jobs.check(jobs.run())
    assert jobs.api.sizes == [7, 7]


@pytest.mark.slow
def test_concurrency_bounds_the_tools_even_beside_child_agents(jobs_for):
    def script(request):
        if "helper" not in request.tools:
            return Reply("found")
        return Reply("done") if request.results else Reply(calls=[Call("helper", {"task": "a"}), Call("slow")] * 2)

    at_once, most = set(), []

    async def slow() -> str:
        """Work."""
        at_once.add(task := asyncio.current_task())
        most.append(len(at_once))
        await asyncio.sleep(0.02)
        at_once.remove(task)
        return "ok"

    jobs = jobs_for(script=script, count=4)
    jobs.agent = jobs.agent.replace(tools=[slow, jobs.agent.replace(tools=[]).as_tool("helper")])
    assert [result.output for result in jobs.run(concurrency=1).values()] == ["done"] * 4
    assert (max(most), jobs.api.sizes) == (2, [4, 8, 4])
    jobs.check_bill()


def test_a_child_with_a_time_limit_or_another_account_goes_directly(jobs_for, serve):
    def script(request):
        if not request.tools:
            return Reply("found")
        return Reply("done") if request.results else Reply(calls=[Call(name, {"task": "a"}) for name in request.tools])

    jobs, other = jobs_for(script=script, count=1), serve(script)
    tools = [jobs.model.agent().as_tool("timed", timeout=30), other.agent().as_tool("other")]
    jobs.agent = jobs.agent.replace(tools=tools)
    assert jobs.run()[0].output == "done"
    assert [request.in_batch for request in (*jobs.model.requests, *other.requests)] == [True, False, True, False]


def test_failed_expired_and_missing_requests_go_in_the_next_round(jobs_for, batch_wire):
    faults = [EXPIRED, MISSING, Failure(500, "api_error"), Failure(429, "rate_limit_error"), Raw("{}")]
    jobs = jobs_for(batch_wire, failing_first({f"row {n}": fault for n, fault in enumerate(faults)}), count=6)
    results = jobs.run()
    assert [result.stop for result in results.values()] == ["done"] * 6
    assert (len(jobs.paid), jobs.api.sizes) == (6, [6, 6, 5])


def test_a_bad_request_fails_its_own_job_and_the_next_call_sends_it_anew(jobs_for, batch_wire):
    jobs = jobs_for(batch_wire, failing_first({"row 1": Failure(400, "invalid_request_error", "Not this one")}))
    first, failed, last = jobs.run().values()
    assert (first.stop, last.stop, failed.status) == ("done", "done", 400)
    assert "Not this one" in str(failed)
    jobs.check(jobs.run())


def test_a_request_that_keeps_expiring_uses_up_its_retries(jobs_for):
    jobs = jobs_for(script=lambda request: EXPIRED, count=1, retries=1)
    assert "expired in its batch" in str(jobs.run()[0])
    assert jobs.api.sizes == [1, 1]


@pytest.mark.parametrize("refusal", [Failure(401, "authentication_error"), Failure(402, "billing_error")])
def test_a_bad_key_or_no_credit_stops_the_map(jobs_for, batch_wire, refusal):
    jobs = jobs_for(batch_wire)
    with jobs.intercepted("create", lambda go: jobs.api.failure(refusal)), pytest.raises(ProviderError) as raised:
        jobs.run()
    assert raised.value.status == refusal.status
    jobs.check(jobs.run())


@pytest.mark.parametrize("refusal", [Failure(401, "authentication_error"), Failure(429, "insufficient_quota")])
@pytest.mark.slow
def test_such_an_error_among_the_results_stops_the_map_and_keeps_the_replies(jobs_for, batch_wire, refusal):
    jobs = jobs_for(batch_wire, failing_first({f"row {n}": refusal for n in range(2, 6)}), count=8)
    with pytest.raises(ProviderError):
        jobs.run(concurrency=2)
    assert jobs.api.sizes == [8]
    jobs.check(jobs.run())
    assert jobs.api.sizes == [8, 8, 4]


@pytest.mark.parametrize("fault", [Failure(429, "rate_limit_error"), Failure(529, "overloaded_error"), EXPIRED])
@pytest.mark.slow
def test_a_round_that_fails_as_a_whole_goes_again_as_one_batch(jobs_for, batch_wire, fault):
    jobs = jobs_for(batch_wire, failing_first({f"row {n}": fault for n in range(12)}), count=12)
    jobs.check(jobs.run(concurrency=2))
    assert jobs.api.sizes == [12] * 3


@pytest.mark.slow
def test_a_fallback_model_gets_batches_of_its_own(jobs_for, serve):
    jobs, second = jobs_for(script=lambda request: Failure(404, "not_found_error")), serve(call_then_answer, "openai")
    models = [Model(one.name, base_url=one.url, api_key=one.key) for one in (jobs.model, second)]
    jobs.agent = Agent(models, tools=[jobs.pay], poll_seconds=0.003)
    assert [result.stop for result in jobs.run().values()] == ["done"] * 3
    assert (jobs.api.sizes, second.batches.sizes) == ([3], [3, 3])


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("gemini:m", {}),
        ("openai-chat:m", {}),
        ("azure:m", {}),
        ("bedrock:claude-opus-5", {}),
        (["anthropic:m", "ollama:m"], {}),
        ("anthropic:m", {"speed": "fast"}),
        ("openai:m", {"service_tier": "flex"}),
    ],
)
def test_a_model_that_cannot_batch_is_refused_before_anything_is_stored(canned, tmp_path, model, settings):
    agent = Agent(model, base_url=canned.url, api_key="key-0123456789", **settings)
    with pytest.raises(ConfigError, match="batch"):
        agent.map({1: "Hi"}, store=tmp_path / "jobs.db", id="m", batch=True)
    assert not (tmp_path / "jobs.db").exists()


def test_a_compatible_server_with_no_batch_api_is_named(jobs_for, batch_wire):
    jobs = jobs_for(batch_wire)
    jobs.api.intercept = lambda route, go: Raw("Not found", 404)
    with pytest.raises(ConfigError, match="has no batch API"):
        jobs.run()
    jobs.check(jobs.run(batch=False))


@pytest.mark.parametrize("seconds", [0, -1, "5", None, True, float("nan")])
def test_poll_seconds_is_checked(seconds):
    with pytest.raises(ConfigError, match="poll_seconds"):
        Agent("anthropic:m", poll_seconds=seconds)


def test_a_round_is_split_at_the_known_limits(jobs_for, batch_wire, monkeypatch):
    jobs = jobs_for(batch_wire, lambda request: Reply("Done."), count=5, tools=[])
    monkeypatch.setattr(MessageBatches, "most_requests", 2)
    monkeypatch.setattr(OpenAIBatches, "most_bytes", 700)
    assert [result.stop for result in jobs.run().values()] == ["done"] * 5
    assert sorted(jobs.api.sizes) == [1, 2, 2]


@pytest.mark.slow
def test_a_batch_that_is_refused_as_too_large_is_halved(jobs_for, batch_wire):
    jobs = jobs_for(batch_wire, count=6, retries=0)
    jobs.api.most_bytes = 2000
    jobs.check(jobs.run())


@pytest.mark.slow
def test_batches_take_turns_within_openais_limit_on_queued_tokens(jobs_for):
    jobs = jobs_for("openai", count=6, retries=0)
    jobs.api.most_queued = 0
    with pytest.raises(ProviderError, match="Enqueued token limit"):
        jobs.run()
    jobs.api.most_queued = 4
    jobs.check(jobs.run())


def test_one_invalid_line_does_not_fail_the_others(jobs_for, batch_wire):
    jobs = jobs_for(batch_wire, retries=0)

    def refuse(go):
        if batch_wire == "anthropic":
            return jobs.api.failure(Failure(400, "invalid_request_error", "requests.1.params: Bad line"))
        created = go()
        jobs.api.all["batch_000001"].errors = [{"code": "invalid_request", "message": "Bad line", "line": 2}]
        return created

    with jobs.once("create", refuse):
        outcomes = sorted(
            getattr(result, "stop", "Bad line" in str(result) and "bad") for result in jobs.run().values()
        )
    assert outcomes == ["bad", "done", "done"]


@pytest.mark.parametrize("route", ["retrieve", "results", "create"])
def test_a_response_that_breaks_off_costs_nothing_twice(jobs_for, batch_wire, route):
    jobs = jobs_for(batch_wire)
    with jobs.once(route, lambda go: replace(go(), cut=True)):
        jobs.check(jobs.run())
    assert jobs.api.sizes == [3, 3]


@pytest.mark.parametrize("status", [429, 500])
def test_a_batch_that_was_not_made_is_sent_again(jobs_for, batch_wire, status):
    jobs = jobs_for(batch_wire)
    with jobs.once("create", lambda go: jobs.api.failure(Failure(status))):
        jobs.check(jobs.run())
    assert jobs.api.sizes == [3, 3]


@pytest.mark.parametrize("how", ["gateway", "elsewhere", "redirect"])
def test_the_key_goes_only_to_the_configured_host(jobs_for, canned, how):
    jobs, seen, kept = jobs_for(), [], []

    def keep_elsewhere(go):
        kept.append(go())
        return Raw("", 302, headers={"location": f"{canned.url}/file"}) if how == "redirect" else Raw("", 404)

    canned.respond = lambda received: seen.append(received.headers.as_string()) or kept[-1]
    jobs.api.results_root = None if how == "redirect" else canned.url
    with jobs.intercepted("results", (lambda go: go()) if how == "gateway" else keep_elsewhere):
        jobs.check(jobs.run())
    assert len(seen) == (0 if how == "gateway" else 2)
    assert jobs.model.key not in "".join(seen)


def test_anthropics_cache_lasts_an_hour_unless_a_life_is_set(jobs_for):
    def marks(key, **settings):
        jobs = jobs_for(script=lambda request: Reply("Done."), system="Be brief. " * 300, **settings)
        jobs.prompts = {key: "Hi"}
        assert jobs.run()[key].cost == pytest.approx(jobs.model.bill.dollars)
        sent = json.dumps(jobs.model.requests[0].body)
        return sent.count("cache_control"), sent.count('"1h"')

    assert marks("default") == (2, 2)
    assert marks("one step", tools=[]) == (1, 1)
    assert marks("own", cache_control={"ttl": "5m"}) == (2, 0)
    assert marks("off", cache_control=False) == (0, 0)


def test_a_jobs_steps_are_cached_only_once_it_has_shown_itself_to_be_long(jobs_for):
    steps = [Reply(calls=[Call("pay", {"row": str(n)})]) for n in range(4)]
    jobs = jobs_for(script=[*steps, Reply("Done.")], count=1)
    jobs.run()
    sent = [request.messages for request in jobs.model.requests]
    marked = [[at for at, message in enumerate(messages) if "cache_control" in str(message)] for messages in sent]
    assert marked == [[0], [0], [0], [4, 6], [6, 8]]


@pytest.mark.slow
def test_the_budget_counts_what_is_under_way_at_batch_prices(jobs_for):
    price = Price(input=0, output=2000)  # A request costs a cent in a batch.
    jobs = jobs_for(script=lambda request: Reply("Done.", tokens=(9, 10)), count=30, price=price, max_tokens=10)
    results = jobs.run(max_cost=0.305, concurrency=3)
    assert ([result.stop for result in results.values()], jobs.api.sizes) == (["done"] * 30, [30])
    jobs.prompts |= dict.fromkeys(range(30, 60), "more")
    results = jobs.run(max_cost=0.405, concurrency=3)
    assert jobs.api.sizes == [30, 10]
    assert [result.stop for result in results.values()].count("max_cost") == 20


def test_an_ordinary_budget_leaves_each_round_whole(jobs_for, batch_wire):
    jobs = jobs_for(batch_wire, count=8)
    jobs.check(jobs.run(max_cost=0.5, concurrency=3))
    assert jobs.api.sizes == [8, 8]


@pytest.mark.slow
def test_a_tight_budget_learns_from_a_small_first_batch_and_from_earlier_calls(jobs_for):
    jobs = jobs_for(count=40)
    jobs.check(jobs.run(max_cost=0.15, concurrency=3))
    assert jobs.api.sizes[0] == 5
    assert len(jobs.api.sizes) == 4
    jobs.prompts |= {n: f"row {n}" for n in range(40, 80)}
    jobs.check(jobs.run(max_cost=jobs.model.bill.dollars * 2.3))
    assert jobs.api.sizes[4:] == [40, 40]


@pytest.mark.slow
def test_short_calls_do_not_make_the_budget_expect_short_answers(jobs_for):
    def script(request):
        return Reply("Done.", tokens=(100, 1600)) if request.results else call_then_answer(request)

    jobs = jobs_for(script=script, count=20)
    results = jobs.run(max_cost=0.3).values()
    assert {result.stop for result in results} == {"done", "max_cost"}
    assert sum(result.cost for result in results) == pytest.approx(0.3, abs=0.021)  # The price of one answer.


def test_an_approval_holds_up_no_other_job(jobs_for):
    jobs = jobs_for()
    jobs.agent = jobs.agent.replace(tools=[tool(approval=lambda row: row == "row 1")(jobs.pay)])
    results = jobs.run()
    assert [result.stop for result in results.values()] == ["done", "approval", "done"]
    jobs.session(1).approve(results[1].pending[0].id)
    jobs.check(jobs.run())
    assert jobs.api.sizes == [3, 2, 1]


@pytest.mark.slow
def test_a_round_does_not_wait_long_for_a_slow_call(jobs_for, monkeypatch):
    jobs = jobs_for()

    @tool(name="pay")
    async def slow(row: str) -> str:
        """Pay."""
        if row == "row 0":
            monkeypatch.setattr(rounds, "LINGER_SECONDS", 0.1)
            await until(lambda: len(jobs.api.all) > 1)
        return "paid"

    jobs.agent = jobs.agent.replace(tools=[slow])
    assert [result.stop for result in jobs.run().values()] == ["done"] * 3


@pytest.mark.slow
def test_only_so_many_jobs_are_open_at_once(jobs_for, monkeypatch):
    monkeypatch.setattr(running, "MOST_OPEN", 2)
    jobs = jobs_for(count=4)
    jobs.check(jobs.run(concurrency=1))
    assert jobs.api.sizes == [2] * 4


def test_cancelling_cancels_the_batch_and_keeps_what_was_finished(jobs_for, batch_wire):
    jobs = jobs_for(batch_wire, retries=0)
    jobs.api.is_held = True

    async def cancel_half_way():
        task = asyncio.create_task(jobs.arun())
        await until(lambda: jobs.api.all)
        (batch,) = jobs.api.all.values()
        jobs.api.work(batch, 2)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled() and batch.is_cancelled

    assert asyncio.run(cancel_half_way())
    assert (jobs.paid, len(jobs.model.replies)) == ([], 2)
    jobs.check_bill()
    jobs.api.is_held = False
    jobs.check(jobs.run())
    assert len(jobs.model.replies) == 6


@pytest.mark.slow
def test_a_job_that_is_cancelled_in_its_batch_is_billed_by_the_next_call(jobs_for):
    jobs = jobs_for()
    jobs.api.is_held = True

    async def cancel_one():
        task = asyncio.create_task(jobs.arun(progress=lambda _: setattr(jobs.api, "is_held", False)))
        await until(lambda: jobs.api.all)
        await asyncio.to_thread(jobs.session(1).cancel)
        return await task

    for results in asyncio.run(cancel_one()), jobs.run():
        assert [result.stop for result in results.values()] == ["done", "cancelled", "done"]
    jobs.check_bill()


@pytest.mark.slow
def test_a_batch_is_cancelled_with_its_last_job(jobs_for):
    jobs = jobs_for(count=1)
    jobs.api.is_held = True

    async def cancel_it():
        task = asyncio.create_task(jobs.arun())
        await until(lambda: jobs.api.all)
        await asyncio.to_thread(jobs.session(0).cancel)
        return await task

    assert asyncio.run(cancel_it())[0].stop == "cancelled"
    assert [batch.is_cancelled for batch in jobs.api.all.values()] == [True]
