"""The loop's defaults: order, the cap, the stuck check and timeouts."""

import asyncio
import itertools
import threading

import pytest
from calling import calls, results_of
from scripted import Reply

from toolring import Context, tool
from toolring.loop.stuck import WARNING

PATIENCE = 10  # Seconds. Only a failing test waits this long.


def add(a: int, b: int = 0):
    return a + b


def endless(*replies):
    cycle = itertools.cycle(replies)
    return lambda request: next(cycle)


def test_blocking_and_async_calls_run_at_once_and_answer_in_order(serve):
    everyone = threading.Barrier(41, timeout=PATIENCE)

    def blocking(n: int):
        everyone.wait()
        return n

    async def awaiting():
        await asyncio.to_thread(everyone.wait)
        return "async"

    results = results_of(serve, [blocking, awaiting], "awaiting", *[("blocking", {"n": n}) for n in range(40)])
    assert [result.text for result in results] == ["async", *map(str, range(40))]


def test_a_write_waits_for_the_calls_before_it_and_holds_those_after_it(serve):
    log, pair = [], threading.Barrier(2, timeout=PATIENCE)

    def read():
        log.append("read")
        pair.wait()
        log.append("has read")

    @tool(writes=True)
    async def write(n: int):
        log.append(f"write {n}")
        for _ in range(50):  # Any call that is free to start does so now.
            await asyncio.sleep(0)
        log.append(f"wrote {n}")

    results_of(serve, [read, write], "read", "read", ("write", {"n": 1}), ("write", {"n": 2}), "read", "read")
    reads = ["read", "read", "has read", "has read"]
    assert log == [*reads, "write 1", "wrote 1", "write 2", "wrote 2", *reads]


def test_a_bad_call_does_not_affect_its_neighbours(serve):
    unknown, invalid, good = results_of(serve, [add], "ad", ("add", {"a": "x"}), ("add", {"a": "10", "b": 5}))
    assert unknown.is_error and "Did you mean add?" in unknown.text
    assert invalid.is_error and "a: Input should be a valid integer" in invalid.text
    assert (good.text, good.is_error) == ("15", False)


def test_names_that_a_provider_would_refuse_get_aliases(serve, wire):
    names = ["math.add", "math_add", "加法", "减法", "x" * 99]

    def script(request):
        aliases = list(request.tools)[:-1]
        assert [result.text for result in (yield calls(*aliases)).results] == names
        yield Reply("done")

    tools = [tool(name=name)(lambda *, name=name: name) for name in names]
    assert serve(script, wire).agent(tools=tools).run("Go.").text == "done"


@pytest.mark.parametrize("stop", ["cut_off", "refused"])
def test_a_call_in_an_unfinished_reply_is_answered_and_never_run(serve, stop):
    model = serve([Reply(calls=calls(("add", {"a": 1})).calls, stop=stop), Reply("done")])
    agent = model.agent(tools=[add])
    result = agent.run("Go.")
    assert result.stop == stop
    assert agent.run(session=result.session).text == "done"
    assert model.requests[1].results[0].text.startswith("Not run")


def test_the_cap_is_logged_and_the_session_goes_on(serve, caplog):
    model = serve([*(calls(("add", {"a": n}), ("add", {"a": -n})) for n in range(3)), Reply("done")])
    agent = model.agent(tools=[add], max_steps=3)
    result = agent.run("Go.")
    assert (result.stop, result.steps, len(model.requests)) == ("max_steps", 3, 3)
    assert caplog.messages == ["Stopped at the cap of 3 steps. Tools called most: 'add' 6 times."]
    assert agent.run(session=result.session).text == "done"
    assert [result.text for result in model.requests[3].results] == ["2", "-2"]


def test_an_answer_on_the_last_step_is_done(serve, caplog):
    assert results_of(serve, [add], ("add", {"a": 1}), max_steps=2)[0].text == "1"
    assert caplog.messages == []


@pytest.mark.parametrize(
    "replies",
    [
        [calls(("add", {"a": 1, "b": 2}))],
        [calls(("add", {"a": 1})), calls(("add", {"a": 2}))],
        [calls("no_such_tool")],
    ],
    ids=["one call", "alternating", "failing"],
)
def test_a_model_that_repeats_itself_is_told_and_then_stopped(serve, replies):
    model = serve(endless(*replies))
    result = model.agent(tools=[add]).run("Go.")
    assert (result.stop, result.steps) == ("stuck", len(replies) + 5)
    assert [n for n, request in enumerate(model.requests) if WARNING in request.prompt] == [len(replies) + 3]


def test_the_order_of_arguments_is_nothing_new(serve):
    model = serve(endless(calls(("add", {"a": 1, "b": 2})), calls(("add", {"b": 2, "a": 1}))))
    assert model.agent(tools=[add]).run("Go.").steps == 6


def changing(ctx: Context):
    return ctx.step


def changing_in_the_trimmed_middle(ctx: Context):
    return f"{'x' * 60_000}{ctx.step}{'x' * 60_000}"


@tool(polls=True)
def polling():
    return "not yet"


@pytest.mark.parametrize("name", ["changing", "changing_in_the_trimmed_middle", "polling"])
def test_new_results_and_polling_are_not_stuck(serve, name):
    model = serve(endless(calls(name, ("add", {"a": 1}))))
    tools = [add, changing, changing_in_the_trimmed_middle, polling]
    assert model.agent(tools=tools, max_steps=8).run("Go.").stop == "max_steps"
    assert not any(request.prompt for request in model.requests[1:])


def test_something_new_starts_the_count_again(serve):
    model = serve([*[calls(("add", {"a": 1}))] * 5, *[calls(("add", {"a": 2}))] * 5, Reply("done")])
    assert model.agent(tools=[add]).run("Go.").stop == "done"


def test_a_stuck_session_goes_on(serve):
    model = serve([*[calls(("add", {"a": 1}))] * 7, Reply("done")])
    agent = model.agent(tools=[add])
    assert agent.run(session=agent.run("Go.").session).text == "done"


def test_a_call_past_its_timeout_has_an_unknown_outcome(serve):
    release, cancelled = threading.Event(), []

    @tool(timeout=0.05)
    def blocking():
        release.wait(PATIENCE)

    @tool(timeout=0.05)
    async def awaiting():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(True)

    *late, quick = results_of(serve, [blocking, awaiting, add], "blocking", "awaiting", ("add", {"a": 1}))
    release.set()
    assert [r.is_error and r.text.startswith("Outcome unknown: no result came within 0.05") for r in late] == [True] * 2
    assert cancelled and quick.text == "1"


@pytest.mark.parametrize(("idempotent", "stop", "runs"), [(False, "approval", 1), (True, "done", 2)])
def test_only_an_idempotent_call_is_repeated_freely_after_a_timeout(serve, idempotent, stop, runs):
    started = []

    @tool(timeout=0.02, idempotent=idempotent)
    async def pay():
        started.append(True)
        await asyncio.Event().wait()

    result = serve([calls("pay"), calls("pay"), Reply("done")]).agent(tools=[pay]).run("Go.")
    assert (result.stop, len(started)) == (stop, runs)
