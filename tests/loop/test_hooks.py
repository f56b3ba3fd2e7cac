import asyncio
import sys
from dataclasses import replace

import pytest
from scripted import Call, Reply

from toolring import ConfigError, Session, ToolError, tool
from toolring.tools.attempt import MOST_REVISIONS


class Bench:
    """A model that makes two calls and then answers, and a tool that records its runs."""

    def __init__(self, serve, approval=False):
        self.runs, self.session = [], Session()
        calls = [Call("half", {"number": "4"}, "a"), Call("half", {"number": 7}, "b")]
        self.model = serve(lambda request: Reply("Done.") if request.assistant else Reply(calls=calls))

        @tool(approval=approval)
        async def half(number: int):
            self.runs.append(number)
            if number % 2:
                raise ToolError("It is odd.")
            return number // 2

        self.tool = half

    def run(self, prompt="Halve.", **hooks):
        return self.model.agent(tools=[self.tool], **hooks).run(prompt, session=self.session, context="mine")

    @property
    def results(self):
        return [(result.text, result.is_error) for result in self.model.requests[-1].results]


@pytest.fixture
def bench(serve):
    return Bench(serve)


def plus_one(call):
    return replace(call, arguments={"number": call.arguments["number"] + 1})


def raising(error):
    async def hook(*args):
        raise error

    return hook


FAILING = [
    raising(ValueError("broken")),
    raising(asyncio.CancelledError()),
    raising(KeyboardInterrupt()),
    lambda *args: sys.exit(1),
    lambda *args: next(iter(())),
]


@pytest.mark.parametrize("is_async", [False, True])
def test_hooks_run_in_order_and_none_changes_nothing(bench, is_async):
    seen = []

    def watching(name):
        def hook(*args):
            seen.append((name, args[-1].step, args[-1].call_id, args[-1].context))

        async def awaited(*args):
            hook(*args)

        return awaited if is_async else hook

    bench.run(**{name: watching(name) for name in ("before_request", "before_tool", "after_tool")})
    assert [event for event in seen if event[2] != "b"] == [
        ("before_request", 1, None, "mine"),
        ("before_tool", 1, "a", "mine"),
        ("after_tool", 1, "a", "mine"),
        ("before_request", 2, None, "mine"),
    ]
    assert bench.results == [("2", False), ("It is odd.", True)]


def test_before_request_appends_and_never_edits(serve, wire):
    model = serve([Reply(calls=[Call("absent")]), Reply("Done.")], wire)
    result = model.agent(before_request=lambda ctx: f"Step {ctx.step}.").run("Go.")
    assert [request.prompt[-7:] for request in model.requests] == ["Step 1.", "Step 2."]
    assert [message.text for message in result.session.messages[:2]] == ["Go.", "Step 1."]


def refuse(*args):
    raise ToolError("Not today.")


@pytest.mark.parametrize("stop", [lambda ctx: ctx.stop(), refuse])
def test_before_request_can_stop_the_run(bench, stop):
    result = bench.run(before_request=lambda ctx: stop(ctx) if ctx.step == 2 else None)
    assert (result.stop, result.steps) == ("cancelled", 1)
    assert (bench.run(None).text, bench.runs) == ("Done.", [4, 7])


@pytest.mark.parametrize(("fail", "error"), [(lambda: 1 / 0, ZeroDivisionError), (lambda: False, ConfigError)])
def test_a_failing_before_request_reaches_the_caller_and_the_session_goes_on(bench, fail, error):
    with pytest.raises(error):
        bench.run(before_request=lambda ctx: fail() if ctx.step == 2 else None)
    assert (bench.run(None).text, bench.runs) == ("Done.", [4, 7])


@pytest.mark.parametrize("hook", [lambda call, ctx: plus_one(call), lambda call, ctx: call.arguments.update(number=8)])
def test_before_tool_changes_what_runs_but_not_what_the_model_said(bench, hook):
    bench.run(before_tool=hook)
    assert bench.results[1] == ("4", False)
    assert [block["input"] for block in bench.model.requests[1].assistant["content"]] == [
        {"number": "4"},
        {"number": 7},
    ]


@pytest.mark.parametrize(
    ("hook", "told"),
    [
        (refuse, "Not today."),
        (lambda call, ctx: replace(call, arguments={"number": "many"}), "number"),
        (lambda call, ctx: replace(call, arguments={"number": object()}), "not a JSON object"),
        (lambda call, ctx: replace(call, name="absent"), "absent"),
        (lambda call, ctx: False, "returned a bool"),
    ],
)
def test_a_call_that_before_tool_refuses_or_spoils_does_not_run(bench, hook, told):
    assert (bench.run(before_tool=hook).stop, bench.runs) == ("done", [])
    assert all(told in text and is_error for text, is_error in bench.results)


@pytest.mark.parametrize("hook", FAILING)
def test_a_gate_that_raises_lets_nothing_through(bench, hook, caplog):
    bench.run(before_tool=hook)
    assert (bench.run(None).text, bench.runs) == ("Done.", [])
    assert [(text[:27], is_error) for text, is_error in bench.results] == [("Not run: before_tool failed", True)] * 2
    assert "before_tool failed" in caplog.text


@pytest.mark.parametrize("hook", [*FAILING, lambda call, result, ctx: replace(call, arguments={"number": object()})])
def test_a_failing_after_tool_withholds_the_result_and_says_that_the_call_ran(bench, hook):
    bench.run(after_tool=hook)
    assert (bench.run(None).text, bench.runs) == ("Done.", [4, 7])
    assert [(text[:17], is_error) for text, is_error in bench.results] == [("The call ran, but", True)] * 2


@pytest.mark.parametrize(
    ("hook", "results"),
    [
        (lambda call, result, ctx: {"was": result.text}, [('{"was":"2"}', False), ('{"was":"It is odd."}', False)]),
        (lambda call, result, ctx: replace(result, call_id="x", is_error=True), [("2", True), ("It is odd.", True)]),
        (refuse, [("Not today.", True)] * 2),
    ],
)
def test_after_tool_replaces_a_result(bench, hook, results):
    bench.run(after_tool=hook)
    assert bench.results == results


def test_a_replaced_result_never_reaches_the_journal(bench):
    bench.run(after_tool=lambda call, result, ctx: "redacted")
    assert "It is odd." not in bench.session.export("journal")


def retry(call, result, ctx):
    return plus_one(call) if result.is_error else None


def test_a_revised_call_starts_the_order_again(bench):
    gated = []
    bench.run(before_tool=lambda call, ctx: gated.append(call.arguments["number"]), after_tool=retry)
    assert sorted(gated) == sorted(bench.runs) == [4, 7, 8]
    assert bench.results == [("2", False), ("4", False)]


def test_revisions_end(bench):
    assert bench.run(after_tool=lambda call, result, ctx: call).stop == "done"
    assert bench.runs.count(4) == 1 + MOST_REVISIONS
    assert bench.results == [("2", False), ("It is odd.", True)]


def test_a_revised_call_needs_a_yes_of_its_own(serve):
    bench = Bench(serve, approval=lambda number: number > 5)
    bench.run(after_tool=retry)
    bench.session.approve("b")
    assert [call.arguments for call in bench.run(None, after_tool=retry).pending] == [{"number": 8}]
    bench.session.deny("b@2")
    bench.run(None, after_tool=retry)
    assert bench.runs == [4, 7]
    assert bench.results[1][0].endswith("An earlier attempt ran, and gave: It is odd.")


@pytest.mark.parametrize(("name", "unknown"), [("before_tool", False), ("after_tool", True)])
def test_a_run_can_be_cancelled_inside_a_hook(bench, name, unknown):
    async def hang(*args):
        args[-1].session.cancel()
        await asyncio.Event().wait()

    assert bench.run(**{name: hang}).stop == "cancelled"
    assert (bench.run(None).text, bench.runs) == ("Done.", [4, 7])
    assert bench.results[0][0].startswith("Outcome unknown") == unknown
