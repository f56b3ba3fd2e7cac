"""Evals on the user's own Agent, from Python and from the command line."""

import asyncio
import sys

import pytest
from cli_driver import toolring
from scripted import Reply

from toolring import Agent, ConfigError, Context, Deferred, Session, Tool, tool
from toolring.evals import aevaluate, evaluate
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools, reckoning_tools

CASE = {"name": "refund", "prompt": "Refund #7.", "calls": [{"refund": {"order": 7}}]}


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool(approval=True)
    def refund(ctx: Context, order: int) -> str:
        """Refund an order."""
        paid.append((ctx.context, order))
        return "Paid."

    return refund


def refunding(order=7):
    return ScriptedModel([call("refund", order=order), "Refunded."])


def test_the_agents_hooks_see_the_context_and_canned_results_and_no_tool_runs(refund, paid):
    seen = []
    agent = Agent(refunding(), tools=[refund], after_tool=lambda _, got, ctx: seen.append((got.text, ctx.context)))
    report = evaluate(agent, [CASE | {"results": {"refund": "Canned."}}], context="ann")
    report.assert_ok()
    assert (seen, paid, report.rate) == ([("Canned.", "ann")], [], 1)


def test_the_agents_system_prompt_is_made_from_the_context(serve):
    model = serve([Reply("Hello.")])
    agent = model.agent(system=lambda ctx: f"You help {ctx.context}.")
    assert evaluate(agent, [{"prompt": "Hi", "answer": "hello"}], context="Ann")
    assert "You help Ann." in str(model.requests[0].body["system"])


def test_real_tools_need_real_and_approve(refund, paid):
    report = evaluate(Agent(refunding(), tools=[refund]), [CASE], real=True)
    assert not report and "refund needs approval. Give approve=True." in str(report) and paid == []
    agent = Agent(refunding(), tools=[refund])
    assert asyncio.run(aevaluate(agent, [CASE], context="ann", real=True, approve=True)) and paid == [("ann", 7)]


def test_a_tool_that_comes_at_a_later_step_is_staged_and_graded(refund, paid):
    model = ScriptedModel([call("calculator", expression="1+1"), call("refund", order=7), "Done."])
    agent = Agent(model, tools=lambda ctx: [*reckoning_tools(), *[refund] * (len(ctx.session.messages) > 1)])
    report = evaluate(agent, [{"prompt": "Add.", "calls": ["calculator"]}])
    assert "a change was not asked for: refund" in str(report) and paid == []


def test_a_real_folder_is_not_touched(tmp_path):
    model = ScriptedModel([call("write_file", path="a.txt", content="x"), "Done."])
    assert evaluate(Agent(model, tools=file_tools(tmp_path)), [{"prompt": "Write.", "calls": ["write_file"]}])
    assert list(tmp_path.iterdir()) == []


def test_a_failure_says_what_went_wrong_and_can_be_kept(refund, tmp_path):
    report = evaluate(Agent(refunding(8), tools=[refund]), {"cases": [CASE]}, store=tmp_path / "failed.db")
    with pytest.raises(AssertionError, match=r'FAILED refund \(1 of 1 run.*\n  expected refund {"order":7}, but got'):
        report.assert_ok()
    assert Session.open(tmp_path / "failed.db", report.runs[0].session).messages


@pytest.mark.parametrize(
    ("cases", "options", "words"),
    [
        ([CASE | {"calls": ["refnd"]}], {}, r"cases\[0\]\['calls'\]\[0\]: .* Did you mean refund"),
        ([CASE | {"system": "Be brief."}], {}, "own system prompt"),
        ([CASE | {"answer": print}], {}, "may hold"),
        ([], {}, "no cases"),
        ("missing.yaml", {}, "Cannot read"),
        ([CASE], {"repeat": 0}, "repeat"),
        ([CASE], {"threshold": 80}, "threshold"),
        ([CASE], {"only": "other"}, "No case"),
    ],
)
def test_bad_input_is_named(refund, cases, options, words):
    with pytest.raises(ConfigError, match=words):
        evaluate(Agent(refunding(), tools=[refund]), cases, **options)


def test_the_command_line_names_an_agent_and_a_context(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "cases.yaml").write_text("cases: [{prompt: Hi, answer: hello}]")
    (tmp_path / "evaluated_app.py").write_text(
        "from toolring import Agent\nfrom toolring.testing import ScriptedModel\nuser = []\n"
        "agent = Agent(ScriptedModel(['hello']), before_request=lambda *args: args[-1].context.append(1))"
    )
    toolring("eval", "cases.yaml", "--agent", "evaluated_app:agent", "--context", "evaluated_app:user")
    assert sys.modules.pop("evaluated_app").user == [1]


def export(month: str) -> str:
    """Start an export."""
    raise Deferred("Started.")


ASK = Tool(name="export", schema={"type": "object", "properties": {"month": {"type": "string"}}})


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("deferring", [export, ASK])
def test_a_deferred_call_gets_the_cases_result(deferring, real):
    model = ScriptedModel([call("export", month="May"), lambda seen: seen.results[0].text])
    results = {"export": [{"when": {"month": "May"}, "result": "412 rows"}]}
    cases = [{"prompt": "Export May.", "calls": ["export"], "answer": "412 rows", "results": results}]
    (run,) = evaluate(Agent(model, tools=[deferring]), cases, real=real, context="ann").runs
    assert (run.status, run.steps) == ("passed", 2)


@pytest.mark.parametrize("deferring", [export, ASK])
def test_a_deferred_call_with_no_result_is_an_error_that_says_what_to_add(deferring):
    agent = Agent(ScriptedModel([call("export", month="May")]), tools=[deferring])
    (run,) = evaluate(agent, [{"prompt": "Export May.", "calls": ["export"]}], real=True).runs
    assert run.status == "error"
    assert run.reasons == ["export waits for a result from outside. Give it one under `results`."]


def test_a_file_that_cannot_be_made_is_refused_before_any_run():
    model = ScriptedModel([])
    cases = [{"prompt": "Hi.", "calls": "none"}, {"prompt": "Hi.", "calls": "none", "files": {"../a.txt": "A"}}]
    with pytest.raises(ConfigError, match="case 2, under `files`"):
        evaluate(Agent(model), cases)
    assert model.requests == []
