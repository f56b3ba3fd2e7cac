"""`toolring eval --from-session`, and what it writes played back through `evaluate` and the command line."""

import sys
from itertools import count
from types import SimpleNamespace

import pydantic
import pytest
import yaml
from cli_driver import flags_for, toolring
from scripted import Call, Reply

from toolring import Agent, ConfigError, Decision, Deferred, Image, Session, Tool, ToolError, tool, toolbox
from toolring._util.home import default_store
from toolring.evals import evaluate
from toolring.messages import Reply as Said
from toolring.messages import Results
from toolring.testing import ScriptedModel, call

PICTURE = Image(b"\x89PNG\r\n\x1a\n" + bytes(30))


@pytest.fixture
def session():
    return Session.open(default_store(), "s")


@pytest.fixture
def captured(tmp_path):
    def capture():
        ended = toolring("eval", "--from-session", "s")
        assert ended.status == 0, ended.err
        (tmp_path / "cases.yaml").write_bytes(ended.out.encode())
        return tmp_path / "cases.yaml"

    return capture


def told(seen):
    """All that a request held, in a form that does not depend on how messages are grouped."""
    rows = [seen.system]
    for message in seen.messages:
        if isinstance(message, Results):
            rows += [(one.call_id, one.text, one.is_error, one.attachments) for one in message.results]
        else:
            rows += list(message.parts)
    return rows


@pytest.fixture
def round_trip(session, captured, serve, monkeypatch):
    """The session's own replies pass its cases by both doors, and the model is told what it was told then."""

    def check(agent, model):
        file, again = captured(), ScriptedModel.from_session(session)
        report = evaluate(agent.replace(model=again), file)
        report.assert_ok()
        assert list(map(told, again.requests)) == list(map(told, model.requests))
        replies = [entry for entry in session.live_entries if isinstance(entry, Said)]
        assert sum(run.steps for run in report.runs) == len(replies)

        server = serve([Reply(one.text, [Call(c.name, c.arguments, c.id) for c in one.calls]) for one in replies])
        ended = toolring("eval", file, *flags_for(server, monkeypatch), "-j", 1)
        assert ended.status == 0, ended.out + ended.err
        for request, seen in zip(server.requests, model.requests, strict=True):
            assert (request.system or "").partition("{")[0] == (seen.system or "").partition("{")[0]
            if isinstance(seen.messages[-1], Results):
                assert [(r.text, r.is_error) for r in request.results] == [(r.text, r.is_error) for r in seen.results]
        return file

    return check


def shop(*replies, **settings):
    polls = count(1)

    def status(order: str, verbose: bool = False) -> str:
        """Say how far an order is."""
        if order == "gone":
            raise ToolError("No such order: #7")
        return f"{order}: stage {next(polls)}"

    @tool(approval=True, writes=True)
    def refund(order: str, cents: int) -> str:
        """Pay back."""
        return f"Paid {cents}."

    def export(month: str) -> str:
        """Start an export."""
        raise Deferred("Started.")

    model = ScriptedModel(replies)
    tools = [status, refund, export, *settings.pop("tools", ())]
    return Agent(model, tools=tools, system="You run a shop.", **settings), model


def test_several_turns_with_a_system_prompt_repeats_and_errors(session, round_trip):
    poll = call("status", order="A")
    agent, model = shop(
        *(poll, ["Again.", poll, poll], call("status", order="A", verbose=True), "At stage 4."),
        *(call("status", order="gone"), call("nothing"), "It is gone."),
        *(call("nothing"), "I cannot."),
        "You are welcome.",
    )
    for prompt in ("Where is A?", "And: the other # one?", "Any?", "Thanks."):
        agent.run(prompt, session=session)
    file = round_trip(agent, model)

    other = ScriptedModel([call("status", order="B"), "No idea."])
    report = evaluate(agent.replace(model=other, system="A better prompt."), file, only="2. ")
    assert 'expected status {"order":"gone"}' in str(report) and report.runs[0].status == "failed"
    assert other.requests[0].system == "A better prompt." and other.requests[0].messages[0].text == "Where is A?"


@pytest.mark.slow
def test_large_results_are_kept_whole_and_written_once(session, round_trip):
    def read(page: int) -> str:
        return f"line of page {page}, with enough words on it to be like a real one\n" * 12_000

    agent, model = shop(*(call("read", page=n) for n in range(3)), "Read.", "Yes.", tools=[read])
    agent.run("Read them.", session=session)
    agent.run("All?", session=session)
    assert 2_000_000 < round_trip(agent, model).stat().st_size < 3_000_000


def test_a_turn_of_many_steps_is_given_them(session, round_trip):
    agent, model = shop(*(call("status", order=str(n)) for n in range(11)), "Done.")
    agent.run("Check all.", session=session)
    round_trip(agent, model)


class Line(pydantic.BaseModel):
    sku: str
    parts: list["Line"] = []


class Summary(pydantic.BaseModel):
    total: float
    lines: list[Line]


def test_a_typed_answer_is_validated_and_expected(session, round_trip):
    right = {"total": 1.5, "lines": [{"sku": "007"}]}
    agent, model = shop(call("status", order="A"), {"total": "much"}, right, right, output=Summary)
    agent.run("Sum up.", session=session)
    agent.run("Again.", session=session)
    file = round_trip(agent, model)
    assert yaml.safe_load(file.read_text())["agent"]["system"] == "You run a shop."
    report = evaluate(agent.replace(model=ScriptedModel([right | {"total": 2}])), file, only="2. ")
    assert 'the output should be {"total":1.5,' in str(report) and not report


def test_denied_edited_and_plain_approvals(session, round_trip):
    ask = call("refund", order="A", cents=900)
    agent, model = shop(ask, ask, call("refund", order="B", cents=1), "Partly.", ask, "No.")
    decisions = iter(
        [Decision(False, "Too much."), Decision(True, arguments={"order": "A", "cents": 500}), True, False]
    )
    for prompt in ("Refund A and B.", "The rest too."):
        agent.run(prompt, session=session, approver=lambda asked: next(decisions))
    file = round_trip(agent, model)
    assert not evaluate(agent.replace(model=ScriptedModel(["No."])), file, only="2. ")


def test_a_file_can_refuse_a_real_call_but_cannot_allow_one():
    paid = []
    pay = Tool(function=lambda cents: paid.append(cents), name="pay", approval=True)

    def run(rule, **options):
        agent = Agent(ScriptedModel([call("pay", cents=9), "Done."]), tools=[pay])
        return evaluate(agent, [{"prompt": "Pay.", "calls": "pay", "approvals": {"pay": [rule]}}], real=True, **options)

    assert "pay needs approval" in str(run({"approve": True}))
    assert run({"deny": "No."}, approve=True) and not paid
    with pytest.raises(ConfigError, match="do not fit pay"):
        run({"edit": {}}, approve=True)
    assert run({"edit": {"cents": 5}}, approve=True) and paid == [5]


def test_deferred_calls_that_are_answered_at_once_late_or_never(session, round_trip):
    agent, model = shop(
        *(call("export", month="May"), "412 rows."),
        *(call("export", month="June"), "Not yet.", "June has 9."),
        [call("refund", order="A", cents=1), call("refund", order="B", cents=2)],
    )
    session.answer(agent.run("Export May.", session=session).pending[0].id, "412 rows")
    agent.run(session=session)
    [june] = agent.run("And June.", session=session).pending
    agent.run("Is it there?", session=session)
    session.answer(june.id, "9 rows")
    agent.run(session=session)
    assert agent.run("Refund both.", session=session).stop == "approval"
    round_trip(agent, model)


def test_a_child_agent_is_one_call_and_is_not_run_again(session, round_trip):
    child, childs_model = shop(call("refund", order="A", cents=1), "I refunded it.", call("export", month="May"))
    agent, model = shop(
        call("clerk", task="Refund."), "Done.", call("clerk", task="Export."), tools=[child.as_tool("clerk")]
    )
    agent.run("Refund A.", session=session, approver=lambda asked: True)
    assert agent.run("Export.", session=session).stop == "waiting"
    round_trip(agent, model)
    assert len(childs_model.requests) == 3


def test_files_pictures_undo_and_wipe(session, round_trip):
    def photo() -> list:
        return ["The shelf.", PICTURE]

    agent, model = shop(
        *(call("write_file", path="a.txt", content="hi"), "Saved."),
        "Taken back.",
        *(call("read_file", path="a.txt"), call("photo"), call("calculator", expression="6*7"), "Seen."),
        *("A shelf.", "Hello.", "Bye."),
        tools=[photo, *toolbox.file_tools(), *toolbox.reckoning_tools()],
    )
    toolbox.upload(session, "logo.png", PICTURE.data)
    agent.run("Save it.", session=session)
    agent.run("A slip.", session=session)
    session.undo()
    del model.requests[-1]
    agent.run([PICTURE], session=session)
    agent.run("What was it?", session=session)
    session.wipe()
    agent.run("Hi.", session=session)
    agent.run("Bye.", session=session)
    round_trip(agent, model)


ODD = [
    "1e3",
    "NULL",
    "no",
    "",
    " a ",
    "a\r\nb",
    "x\x85y\u2028",
    "\x1b[0m\u202e\ufeff",
    "end\n\n",
    "\t- a: #b",
    "😀\n é",
]


def test_any_value_comes_back_to_the_letter(session, round_trip):
    echo = Tool(function=lambda **given: given["v"], name="my.echo", schema={"type": "object", "properties": {"v": {}}})
    values = [*ODD, {"not": 1}, {"<<": {"a": 1}}, [], None, 1e-7, True]
    agent, model = shop([call("my_echo", v=value) for value in values], "Done.", "Bye.\n\n", "So.", tools=[echo])
    for prompt in ("Go.", "On.", "End."):
        agent.run(prompt, session=session)
    round_trip(agent, model)


def test_arguments_that_a_hook_changed_fit_with_it_and_without(session, round_trip):
    def shout(asked, ctx):
        asked.arguments.update(order="A-1", verbose=True)

    agent, model = shop(call("status", order="1"), "Fine.", before_tool=shout)
    agent.run("Where is 1?", session=session)
    round_trip(agent, model)


def test_a_tool_that_an_earlier_turn_loaded_can_be_called(session, captured):
    def rare() -> str:
        """Seldom needed."""
        return "found"

    tools = toolbox.reflection_tools(on_demand=[rare])
    agent, _ = shop(call("get_tool_help", name="rare"), "Loaded.", call("rare"), "Found.", tools=tools)
    agent.run("Load it.", session=session)
    agent.run("Use it.", session=session)
    assert session.messages[-2].results[0].text == "found"
    evaluate(agent.replace(model=ScriptedModel.from_session(session)), captured()).assert_ok()


def test_a_conversation_that_was_loaded_with_no_list_of_tools(session, captured, serve, monkeypatch):
    asked = {"id": "a:1", "type": "function", "function": {"name": "status", "arguments": '{"order": "A"}'}}
    said = [("user", {"content": "Where is A?"}), ("assistant", {"tool_calls": [asked]})]
    said += [("tool", {"tool_call_id": "a:1", "content": "Packed."}), ("assistant", {"content": "Packed."})]
    session.load([{"role": role, **rest} for role, rest in said])
    model = serve([Reply(calls=[Call("status", {"order": "A"})]), Reply("Packed.")])
    assert toolring("eval", captured(), *flags_for(model, monkeypatch)).status == 0
    assert model.requests[1].results[0].text == "Packed."


def test_the_file_runs_on_an_agent_named_on_the_command_line(session, captured, monkeypatch):
    agent, _ = shop(call("status", order="A"), "Soon.", "Bye.")
    agent.run("Where is A?", session=session)
    agent.run("Thanks.", session=session)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setitem(
        sys.modules, "app", SimpleNamespace(agent=agent.replace(model=ScriptedModel.from_session(session)))
    )
    assert "2/2" in toolring("eval", captured(), "--agent", "app:agent").out


def test_a_history_is_neither_graded_nor_billed(serve):
    history = [{"user": "Hi."}, {"calls": [{"name": "pay", "result": {"ok": True}}]}, {"assistant": "Paid."}]
    model = serve([Reply("Bye.")])
    report = evaluate(model.agent(), [{"prompt": "Bye.", "history": history, "calls": "none"}])
    assert report and report.cost == pytest.approx(model.bill.dollars) and len(model.requests[0].messages) == 5


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"history": "turns 1-2"}, "It has 0"),
        ({"history": [{"assistant": "Hi."}]}, "begins with `- user"),
        ({"history": [{"user": "Hi.", "assistant": "Hi."}]}, "one of `user`"),
        ({"history": [{"user": "Hi."}, {"calls": [{"name": "x"}]}]}, "a `result` or an `error`"),
        ({"attachments": [{"image": "not base64!"}]}, "not base64"),
        ({"approvals": {"refund": [{"deny": "No.", "approve": True}]}}, "one of `approve: true`"),
        ({"agent": {"output": {"type": "thing"}}}, "not JSON Schema"),
        ({"agent": {"max_steps": 0}}, "whole number"),
    ],
)
def test_a_wrong_key_is_refused_with_its_place(given, fault):
    with pytest.raises(ConfigError, match=rf"cases\[0\].*{fault}"):
        evaluate(shop()[0], [{"prompt": "Go.", "calls": "none"} | given])
