"""A map that finds the batches of an earlier call."""

import asyncio
import os
import subprocess
import sys

import pytest
from batch_jobs import batch_wire, call_then_answer, jobs_for, until  # noqa: F401
from every_store import postgres, store  # noqa: F401
from scripted import Call, Failure, Reply

from toolring import Agent, Model, Price, ProviderError

# ruff: noqa: F811


def lose_the_id(jobs, is_made):
    """End a call that cannot tell whether its batch was made, as a kill at that moment does."""
    lost = jobs.api.failure(Failure(504))
    with (
        jobs.intercepted("create", lambda go: (is_made and go(), lost)[1]),
        jobs.intercepted("list", lambda go: jobs.forbidden() if sent() else go()),
    ):
        sent = lambda: any(type(entry).__name__ == "Batched" for entry in jobs.session(0).entries)  # noqa: E731
        with pytest.raises(ProviderError):
            jobs.run()


@pytest.mark.parametrize("number", [1, 2])
def test_the_next_call_takes_the_replies_without_preparing_the_requests_again(jobs_for, batch_wire, number):
    notes = []
    jobs = jobs_for(batch_wire, before_request=lambda ctx: notes.append(ctx.step))
    jobs.leave_in_batch(number)
    jobs.check(jobs.run())
    assert (jobs.api.sizes, len(notes)) == ([3, 3], 6)


@pytest.mark.slow
def test_every_store_keeps_a_batch(jobs_for, store):
    jobs = jobs_for()
    jobs.store = store
    jobs.leave_in_batch()
    jobs.check(jobs.run())
    assert jobs.api.sizes == [3, 3]


@pytest.mark.parametrize("is_made", [True, False])
def test_a_batch_whose_id_was_lost_is_told_from_other_peoples(jobs_for, batch_wire, is_made):
    jobs = jobs_for(batch_wire)
    jobs.api.longest_page = 2

    def others():
        for batch in (jobs.api.add(dict.fromkeys("abc")) for _ in range(3)):
            batch.is_cancelled = True

    others()
    lose_the_id(jobs, is_made)
    others()
    jobs.check(jobs.run())
    assert len(jobs.api.all) == 6 + 2


def test_a_batch_that_may_be_anothers_is_not_cancelled(jobs_for):
    jobs = jobs_for()
    lose_the_id(jobs, is_made=False)
    other = jobs.api.add(dict.fromkeys("abc"))
    other.responses = dict.fromkeys("abc", jobs.forbidden())
    jobs.check(jobs.run(batch=False))
    assert not other.is_cancelled


@pytest.mark.parametrize("status", [404, 501])
def test_without_a_list_a_lost_batch_is_sent_again_with_a_warning(jobs_for, batch_wire, status, caplog):
    jobs = jobs_for(batch_wire)
    lose_the_id(jobs, is_made=False)
    with jobs.intercepted("list", lambda go: jobs.api.failure(Failure(status))):
        jobs.check(jobs.run())
    assert caplog.text.count("may be paid for twice") == 1


def test_a_batch_that_is_gone_is_sent_again(jobs_for, batch_wire, caplog):
    jobs = jobs_for(batch_wire)
    jobs.leave_in_batch()
    jobs.api.all.clear()
    jobs.check(jobs.run())
    assert "are gone" in caplog.text


def test_going_on_without_batches_cancels_them_and_keeps_what_was_finished(jobs_for, batch_wire):
    jobs = jobs_for(batch_wire)
    jobs.leave_in_batch()
    jobs.api.work(*jobs.api.all.values(), 2)
    jobs.check(jobs.run(batch=False))
    assert [request.in_batch for request in jobs.model.requests] == [True] * 2 + [False] * 4


def test_a_job_that_was_run_directly_undone_or_forked_is_billed_once_for_its_batch(jobs_for, batch_wire, caplog):
    jobs = jobs_for(batch_wire)
    jobs.leave_in_batch()
    assert jobs.agent.run(session=jobs.session(0)).stop == "done"
    assert "has a request in a batch" in caplog.text
    jobs.session(1).undo()
    jobs.session(2).fork("m/3")
    jobs.prompts |= {1: "another row", 3: "row 2"}
    jobs.check(results := jobs.run())
    assert [request.purpose for request in jobs.session(0).bill().requests] == ["step", "step", "abandoned"]
    assert results[0].cost == pytest.approx(jobs.session(0).bill().total)
    jobs.check(jobs.run())


@pytest.mark.slow
def test_a_deleted_job_begins_again(jobs_for):
    jobs = jobs_for()
    jobs.leave_in_batch()
    jobs.session(1).delete()
    jobs.prompts[1] = "another row"
    assert [result.output for result in jobs.run().values()] == ["paid row 0", "paid another row", "paid row 2"]


def test_a_call_that_cannot_go_on_with_a_job_does_not_waste_its_reply(jobs_for):
    jobs = jobs_for()
    jobs.leave_in_batch(context="given")
    assert all("context" in str(error) for error in jobs.run().values())
    jobs.check(jobs.run(context="given"))
    assert jobs.api.sizes == [3, 3]


def test_a_batch_that_no_job_wants_is_cancelled_and_not_waited_for(jobs_for):
    jobs = jobs_for(count=1)
    jobs.leave_in_batch()
    jobs.api.is_held = True
    jobs.agent.run(session=jobs.session(0))
    jobs.check(jobs.run())


@pytest.mark.slow
def test_a_child_agent_goes_on_with_its_reply(jobs_for):
    def script(request):
        if "helper" in request.tools and not request.results:
            return Reply(calls=[Call("helper", {"task": request.prompt})])
        return call_then_answer(request)

    jobs = jobs_for(script=script)
    jobs.agent = jobs.agent.replace(tools=[jobs.agent.as_tool("helper")])
    jobs.leave_in_batch(3)
    jobs.check(jobs.run())
    assert jobs.api.sizes == [3] * 4


@pytest.mark.slow
def test_a_summary_is_batched_and_paid_for_once(jobs_for):
    steps = []

    def script(request):
        if not request.tools:
            return Reply("Notes.")
        steps.append(request)
        if len(steps) >= 4 and "Notes." not in str(request.body):
            return Failure(400, "invalid_request_error", "prompt is too long")
        return (
            Reply("Done.") if len(steps) > 4 else Reply("Long words. " * 300, [Call("pay", {"row": str(len(steps))})])
        )

    jobs = jobs_for(script=script, count=1, window=4000)
    summaries = lambda: [b for b in jobs.api.all.values() if "tools" not in next(iter(b.requests.values()))]  # noqa: E731
    refusing = jobs.intercepted("retrieve", lambda go: jobs.forbidden() if summaries() else go())
    with refusing, pytest.raises(ProviderError):
        jobs.run()
    assert jobs.run()[0].stop == "done"
    purposes = [request.purpose for request in jobs.session(0).bill().requests]
    assert (purposes.count("summary"), purposes.count("abandoned")) == (len(summaries()), 0)
    jobs.check_bill()


@pytest.mark.slow
def test_a_job_goes_on_with_the_fallback_that_has_its_request(jobs_for, serve):
    jobs, first = jobs_for("openai"), serve(lambda request: Failure(404, "not_found_error"))
    models = [Model(one.name, base_url=one.url, api_key=one.key) for one in (first, jobs.model)]
    jobs.agent = Agent(models, tools=[jobs.pay], poll_seconds=0.003)
    jobs.leave_in_batch()
    assert [result.stop for result in jobs.run().values()] == ["done"] * 3
    assert (first.batches.sizes, jobs.api.sizes) == ([3], [3, 3])


@pytest.mark.slow
def test_the_budget_counts_what_an_earlier_call_left_under_way(jobs_for):
    price = Price(input=0, output=2000)  # A request costs a cent in a batch.
    jobs = jobs_for(script=lambda request: Reply("Done.", tokens=(9, 10)), price=price, max_tokens=10)
    jobs.leave_in_batch()
    jobs.prompts = {"new": "Hi", **jobs.prompts}
    assert [result.stop for result in jobs.run(max_cost=0.02).values()] == ["max_cost", "done", "done", "done"]
    assert jobs.api.sizes == [3]


@pytest.mark.parametrize("batch", [True, False])
@pytest.mark.slow
def test_a_second_call_waits_for_the_first(jobs_for, caplog, batch):
    jobs = jobs_for()
    jobs.api.is_held = True

    async def both():
        first = asyncio.create_task(jobs.arun())
        await until(lambda: jobs.api.all)
        second = asyncio.create_task(jobs.arun(batch=batch))
        await until(lambda: "waits for it" in caplog.text)
        jobs.api.is_held = False
        return await asyncio.gather(first, second)

    for results in asyncio.run(both()):
        jobs.check(results)
    assert jobs.api.sizes == [3, 3]


PROGRAM = '''
import sys, toolring
def pay(row: str) -> str:
    """Pay."""
    return f"paid {row}"
agent = toolring.Agent(sys.argv[1], tools=[pay], price=toolring.Price(5, 25, 0.5, 6.25), poll_seconds=0.01)
agent.map({n: f"row {n}" for n in range(3)}, store=sys.argv[2], id="m", batch=True)
'''


@pytest.mark.slow
@pytest.mark.parametrize(("route", "is_served"), [("create", False), ("create", True), ("results", True)])
def test_a_kill_costs_nothing_twice(jobs_for, batch_wire, route, is_served):
    jobs = jobs_for(batch_wire)

    def kill(go):
        response = go() if is_served else jobs.forbidden()
        process.kill()
        process.wait()
        return response

    with jobs.once(route, kill):
        command = [sys.executable, "-c", PROGRAM, jobs.model.name, jobs.store]
        process = subprocess.Popen(command, env=os.environ | jobs.model.env)
        assert process.wait(60) != 0
    jobs.check(jobs.run())
    assert jobs.api.sizes == [3, 3]
