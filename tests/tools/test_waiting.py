"""Calls that wait for a result from outside, and decisions with edits."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Annotated

import pydantic
import pytest
from postgres_server import postgres  # noqa: F401
from store_driver import address  # noqa: F401

from toolring import Agent, ConfigError, Context, Decision, Deferred, Image, Session, Tool, ToolError, check, tool
from toolring.testing import ScriptedModel, call

both_agents = pytest.mark.parametrize("in_child", [False, True])
QUESTION = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
ask_user = Tool(name="ask_user", description="Ask.", schema=QUESTION)


def exporter(started, before_deferring=lambda ctx: None, **options):
    @tool(**options)
    def export(ctx: Context, month: str) -> str:
        """Export."""
        started.append(ctx.call_id)
        before_deferring(ctx)
        raise Deferred("It has started.")

    return export


def payer(paid):
    def not_13(cents):
        if cents == 13:
            raise ValueError("unlucky")
        return cents

    @tool(approval=True)
    def pay(cents: Annotated[int, pydantic.AfterValidator(not_13)]) -> str:
        """Pay."""
        paid.append(cents)
        return "Paid."

    return pay


def agent_with(tools, *replies, in_child=False, **settings):
    """The model that makes the calls, and the session's own agent."""
    model = ScriptedModel([*replies, "Done.", "Done.", "Done."])
    if not in_child:
        return model, Agent(model, tools=tools, **settings)
    script = ScriptedModel([call("ask_agent", task="Do it."), "Done.", "Done.", "Done."])
    return model, Agent(script, tools=[Agent(model, tools=tools)], **settings)


def told(model):
    return [result.text for result in model.requests[-1].results]


@both_agents
def test_a_deferred_call_waits_for_one_answer_and_never_runs_again(address, in_child):  # noqa: F811
    started = []
    model, agent = agent_with([exporter(started, idempotent=True)], call("export", month="March"), in_child=in_child)
    for prompt in ("Export.", None):
        result = agent.run(prompt, session=Session.open(address, "s"))
        [waiting] = result.pending
        assert (result.stop, waiting.kind, waiting.note, [waiting.id]) == (
            "waiting",
            "result",
            "It has started.",
            started,
        )
    assert Session.find(address)[0].waiting
    with pytest.raises(ConfigError, match="does not wait for approval"):
        result.session.approve(waiting.id)
    Session.open(address, "s").answer(waiting.id, {"rows": 412})
    assert not Session.find(address)[0].waiting
    with pytest.raises(ConfigError, match="already has an answer"):
        result.session.answer(waiting.id, "again")
    assert agent.run(session=Session.open(address, "s")).stop == "done"
    assert (told(model), len(started)) == (['{"rows":412}'], 1)
    with pytest.raises(ConfigError, match="already has an answer"):
        result.session.answer(waiting.id, "again")


@both_agents
@pytest.mark.parametrize("through_the_context", [False, True])
def test_an_answer_that_comes_before_the_tool_returns_is_kept(address, in_child, through_the_context):  # noqa: F811
    def answer_twice(ctx):
        session = ctx.session if through_the_context else Session.open(address, "s")
        session.answer(ctx.call_id, "early")
        with pytest.raises(ConfigError, match="already has an answer"):
            session.answer(ctx.call_id, "second")

    model, agent = agent_with([exporter([], answer_twice)], call("export", month="May"), in_child=in_child)
    assert agent.run("Export.", session=Session.open(address, "s")).stop == "done"
    assert told(model) == ["early"]


def test_of_many_answers_at_once_one_counts(address):  # noqa: F811
    model, agent = agent_with([ask_user], call("ask_user", text="When?"))
    [waiting] = agent.run("Go.", session=Session.open(address, "s")).pending

    def answer(number):
        try:
            Session.open(address, "s").answer(waiting.id, number)
        except ConfigError:
            return None
        return str(number)

    accepted = list(filter(None, ThreadPoolExecutor(6).map(answer, range(6))))
    agent.run(session=Session.open(address, "s"))
    assert told(model) == accepted


def test_an_answer_after_a_crash_in_the_tool_is_its_result():
    class Crash(BaseException):
        pass

    started, session = [], Session()
    model, agent = agent_with([exporter(started)], call("export", month="May"))
    append = session.store.append

    async def die_on_deferring(id, position, entries, claim):
        if type(entries[0]).__name__ == "CallDeferred":
            raise Crash
        await append(id, position, entries, claim)

    session.store.append = die_on_deferring
    with pytest.raises(Crash):
        agent.run("Export.", session=session)
    session.answer(started[0], "412 rows")
    agent.run(session=session)
    assert (told(model), len(started)) == (["412 rows"], 1)


@both_agents
def test_a_late_result_reaches_the_model_marked_as_its_calls(in_child):
    def redact(call, result, ctx):
        return result.text.replace("4242", "XXXX")

    _, agent = agent_with([exporter([])], call("export", month="May"), in_child=in_child, after_tool=redact)
    session = agent.run("Export.").session
    [waiting] = session.pending
    result = agent.run("What else is new?", session=session)
    assert (result.stop, result.pending) == ("done", [waiting])
    assert "still under way" in str(session.messages)
    session.answer(waiting.id, "card 4242")
    assert agent.run(session=session).steps == 1
    late = session.messages[-2].text
    assert waiting.id in late and late.endswith("card XXXX")
    assert (session.pending, check(session.export()), agent.run(session=session).steps) == ([], [], 0)
    assert session.bill().total == 0
    session.undo()
    assert session.pending == []
    agent.replace(model=ScriptedModel(["Done."])).run("And now?", session=session)
    assert str(session.messages).count("card XXXX") == 1
    assert Session().load(session.export("journal")).messages == session.messages


def test_a_late_result_keeps_its_images_and_can_be_read_whole():
    model, agent = agent_with([exporter([])], call("export", month="May"))
    session = agent.run("Export.").session
    [waiting] = agent.run("Go on.", session=session).pending
    rows = "\n".join(f"row {number}" for number in range(50_000))
    session.answer(waiting.id, [rows, image := Image(b"GIF89a\1\0\1\0\0\0\0;", "image/gif")])
    model = ScriptedModel([call("read_result", call_id=waiting.id, pattern="row 31337"), "Done."])
    agent.replace(model=model).run(session=session)
    late = model.requests[0].messages[-1]
    assert image in late.parts and "row 31337" not in late.text and "row 31337" in told(model)[0]


def test_a_late_result_does_not_pass_by_a_childs_own_hook():
    child = Agent(ScriptedModel([call("export", month="May")]), tools=[exporter([])], after_tool=lambda *_: "hidden")
    _, agent = agent_with([child], call("ask_agent", task="Export."))
    session = agent.run("Export.").session
    [waiting] = agent.run("Go on.", session=session).pending
    session.answer(waiting.id, "card 4242")
    agent.run(session=session)
    assert "4242" not in str(session.messages) and "has now ended" in session.messages[-2].text


def test_a_tool_with_no_function_is_validated_and_waits_beside_an_approval():
    paid = []
    replies = call("ask_user"), [call("ask_user", text="When?"), call("pay", cents=5)]
    model, agent = agent_with([ask_user, payer(paid)], *replies)
    result = agent.run("Go.")
    assert model.requests[1].results[0].is_error
    assert (result.stop, [one.kind for one in result.pending]) == ("approval", ["result", "approval"])
    with pytest.raises(ConfigError, match="does not wait for a result"):
        result.session.answer(result.pending[1].id, "Paid, honestly.")
    result.session.approve(result.pending[1].id)
    assert (agent.run(session=result.session).stop, paid) == ("waiting", [5])
    result.session.answer(result.pending[0].id, "No idea.", is_error=True)
    agent.run(session=result.session)
    assert [(one.text, one.is_error) for one in model.requests[-1].results] == [("No idea.", True), ("Paid.", False)]
    with pytest.raises(ConfigError, match="name and a schema"):
        Tool(name="ask_user")


def test_a_fork_of_an_approved_and_deferred_call_waits_for_its_result():
    started = []
    _, agent = agent_with([exporter(started, approval=True)], call("export", month="May"))
    fork = agent.run("Export.", approver=lambda call: True).session.fork()
    assert [one.kind for one in fork.pending] == ["result"]
    fork.answer(fork.pending[0].id, "ok")
    assert (agent.run(session=fork).stop, len(started)) == ("done", 1)


@both_agents
def test_edited_arguments_run_once_and_are_told_and_listed(address, in_child):  # noqa: F811
    paid, began = [], time.time()
    model, agent = agent_with([payer(paid)], call("pay", cents=400), in_child=in_child)
    [waiting] = agent.run("Pay.", session=Session.open(address, "s")).pending
    reviewer = Session.open(address, "s")
    for wrong in ({"cents": "lots"}, {}, {"cents": 1, "sense": 2}, [40], {"cents": object()}):
        with pytest.raises(ConfigError, match="arguments"):
            reviewer.approve(waiting.id, arguments=wrong)
    reviewer.approve(waiting.id, arguments={"cents": 40}, by="ann")
    result = agent.run(session=Session.open(address, "s"))
    assert (result.stop, paid) == ("done", [40])
    assert told(model) == ['[The user approved this call with other arguments: {"cents":40}]\nPaid.']
    result.session.undo()
    [row] = Session.open(address, "s").decisions
    assert (row.call.arguments, row.arguments, row.approved, row.by) == ({"cents": 400}, {"cents": 40}, True, "ann")
    assert began <= row.at <= time.time()


def test_an_edit_that_the_tool_refuses_or_a_hook_changes_asks_again():
    def cap(call, ctx):
        if call.arguments["cents"] > 1000:
            raise ToolError("Too much.")
        return replace(call, arguments={"cents": min(call.arguments["cents"], 100)})

    paid = []
    model, agent = agent_with([payer(paid)], call("pay", cents=5), call("pay", cents=6), before_tool=cap)
    session = agent.run("Pay.").session
    session.approve(session.pending[0].id, arguments={"cents": 13})
    [again] = agent.run(session=session).pending
    assert again.arguments == {"cents": 5} and "unlucky" in again.note
    session.approve(again.id, arguments={"cents": 500})
    [capped] = agent.run(session=session).pending
    assert (capped.arguments, paid) == ({"cents": 100}, [])
    session.approve(capped.id)
    [second] = agent.run(session=session).pending
    session.approve(second.id, arguments={"cents": 5000})
    assert (agent.run(session=session).stop, paid) == ("done", [100])
    assert told(model)[0].endswith("Too much.")


def test_always_covers_one_tool_of_one_agent_in_one_session():
    paid = []
    child = Agent(ScriptedModel([call("pay", cents=9)]), tools=[payer(paid)])
    replies = (
        [call("pay", cents=1), call("pay", cents=2)],
        call("pay", cents=3),
        "Done.",
        call("ask_agent", task="Pay."),
    )
    _, agent = agent_with([payer(paid), child], *replies)
    session = agent.run("Pay.").session
    session.approve(session.pending[0].id, always=True, by="ann")
    assert (session.pending, agent.run(session=session).stop, sorted(paid)) == ([], "done", [1, 2, 3])
    assert [(row.arguments["cents"], row.by) for row in session.decisions] == [(1, "ann"), (2, "ann"), (3, "ann")]
    assert agent.replace(model=ScriptedModel([call("pay", cents=4)])).run("Pay.", session=session.fork()).pending
    assert agent.run("Ask.", session=session).pending[0].arguments == {"cents": 9}


@both_agents
def test_an_approver_decides_on_each_call_in_turn(in_child):
    paid, busy = [], threading.Lock()
    verdicts = {1: True, 2: False, 3: Decision(True, arguments={"cents": 30}, by="ann"), 4: None}

    def approver(call):
        assert busy.acquire(blocking=False)
        time.sleep(0.01)
        busy.release()
        return verdicts[call.arguments["cents"]]

    _, agent = agent_with([payer(paid)], [call("pay", cents=cents) for cents in verdicts], in_child=in_child)
    result = agent.run("Pay.", approver=approver)
    assert (sorted(paid), [one.arguments for one in result.pending]) == ([1, 30], [{"cents": 4}])
    with pytest.raises(ConfigError, match="An approver returns"):
        agent.run(session=result.session, approver=lambda call: "no")
    with pytest.raises(ZeroDivisionError):
        agent.run(session=result.session, approver=lambda call: 1 / 0)
    assert agent.run(session=result.session, approver=lambda call: asyncio.sleep(0, True)).stop == "done"
    assert sorted(paid) == [1, 4, 30]


def test_a_turn_that_had_a_context_does_not_go_on_without_one():
    paid = []
    _, agent = agent_with([payer(paid)], call("pay", cents=5))
    session = agent.run("Pay.", context="ann").session
    session.approve(session.pending[0].id)
    for go_on in (agent.run, agent.start):
        for prompt in (None, "And then?"):
            with pytest.raises(ConfigError, match="context"):
                go_on(prompt, session=session)
    assert paid == []
    assert (agent.run(session=session, context="ann").stop, paid) == ("done", [5])
    assert agent.run("A new turn needs none.", session=session).stop == "done"


@both_agents
def test_a_decision_reads_no_more_when_more_calls_wait(tmp_path, in_child, monkeypatch):
    from toolring.journal import format

    def entries_read(calls):
        _, agent = agent_with([payer([])], [call("pay", cents=100 + n) for n in range(calls)], in_child=in_child)
        session = agent.run("Pay.", session=Session.open(tmp_path / f"{calls}.db", "s")).session
        *first, next_to_last, _ = session.pending
        for waiting in first:
            session.approve(waiting.id)
        with monkeypatch.context() as patched:
            read, from_fields = [], format.from_fields
            patched.setattr(format, "from_fields", lambda *given: read.append(1) or from_fields(*given))
            session.approve(next_to_last.id)
        return len(read)

    assert entries_read(40) == entries_read(4) > 0
