"""The promises hold for an agent that runs as another's tool."""

import asyncio
import json
import signal
import threading
import time

import pytest
from cli_driver import flags_for, posix, process, stored, toolring
from scripted import Call, Failure, Reply

from toolring import Agent, ConfigError, Context, Price, Session, Usage, events, tool
from toolring.messages import Text
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools


def scripted(*replies, **settings):
    model = ScriptedModel(replies)
    return model, Agent(model, **settings)


def delegating(child, *then, times=1, **options):
    return scripted(*[call("ask_agent", task="Pay.")] * times, *then, tools=[child.as_tool(**options)])


def payer(paid, seconds=0, **options):
    @tool(**options)
    async def pay(cents: int):
        paid.append(cents)
        await asyncio.sleep(seconds)
        return "Paid."

    return pay


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("yes", [True, False])
def test_a_childs_approval_is_answered_in_the_parents_session(tmp_path, depth, yes):
    paid = []
    inner, agent = scripted(call("pay", cents=5), "Settled.", tools=[payer(paid, approval=True)])
    for _ in range(depth):
        outer, agent = delegating(agent, "Done.")
    seen = list(agent.stream("Go.", session=Session.open(tmp_path / "s.db", "s")))
    (asked,) = seen[-1].pending
    assert (seen[-1].stop, asked.name, asked.arguments, paid) == ("approval", "pay", {"cents": 5}, [])
    assert [event.call for event in seen if isinstance(event, events.ApprovalAsked)] == [asked]
    assert agent.run(session=Session.open(tmp_path / "s.db", "s")).pending == [asked]

    elsewhere = Session.open(tmp_path / "s.db", "s")
    elsewhere.approve(asked.id) if yes else elsewhere.deny(asked.id, "Too dear.")
    result = agent.run(session=Session.open(tmp_path / "s.db", "s"))
    assert (result.text, result.pending, paid) == ("Done.", [], [5] * yes)
    assert ("Paid." if yes else "Too dear.") in inner.requests[1].results[0].text
    assert len(inner.requests) == len(outer.requests) == 2
    with pytest.raises(ConfigError, match="does not wait"):
        elsewhere.approve(asked.id)


@pytest.mark.parametrize("approved", [True, False])
def test_a_new_prompt_ends_a_waiting_child_and_says_what_ran(approved):
    paid = []
    _, child = scripted(call("pay", cents=5), tools=[payer(paid, approval=True)])
    model, parent = delegating(child, "Fine.")
    session = parent.run("Go.").session
    if approved:
        session.approve(session.pending[0].id)
    assert (parent.run("Never mind.", session=session).text, session.pending) == ("Fine.", [])
    (told,) = model.requests[1].results
    assert (told.is_error, 'pay({"cents":5}): Paid.' in told.text, paid) == (True, approved, [5] * approved)


@pytest.mark.parametrize("copy", [Session.fork, lambda session: Session().load(session.export("journal"))])
def test_a_copy_asks_again_for_a_childs_call(copy):
    paid = []
    _, child = scripted(call("pay", cents=5), "Settled.", tools=[payer(paid, approval=True)])
    _, parent = delegating(child, "Done.")
    session = parent.run("Go.").session
    session.approve((asked := session.pending[0]).id)
    branch = copy(session)
    assert (parent.run(session=branch).pending, paid) == ([asked], [])
    branch.approve(asked.id)
    assert (parent.run(session=branch).text, paid) == ("Done.", [5])


@pytest.mark.parametrize("timed_out", ["the call", "the child"])
def test_an_unknown_outcome_stays_unknown_in_the_next_delegation(timed_out):
    paid, by_call = [], timed_out == "the call"
    replies = [call("pay", cents=5), *["I think it failed."] * by_call, call("pay", cents=5)]
    _, child = scripted(*replies, tools=[payer(paid, 30, timeout=0.05 if by_call else None)])
    model, parent = delegating(child, times=2, timeout=None if by_call else 0.2)
    result = parent.run("Go.")
    (told,) = model.requests[1].results
    assert told.unknown
    assert 'pay({"cents":5}): Outcome unknown' in told.text
    assert (result.stop, [asked.name for asked in result.pending], paid) == ("approval", ["pay"], [5])


def test_the_parent_cannot_repeat_a_childs_unknown_call_unasked():
    paid = []
    pay = payer(paid, 30, timeout=0.05)
    _, child = scripted(call("pay", cents=5), "Unsure.", tools=[pay])
    _, parent = scripted(call("ask_agent", task="Pay."), call("pay", cents=5), tools=[child, pay])
    assert (parent.run("Go.").stop, paid) == ("approval", [5])


def test_the_parent_learns_what_ran_before_the_childs_model_failed(serve):
    child = serve([Reply(calls=[Call("pay", {"cents": 5})]), Failure(401, message="No credit")])
    model, parent = delegating(child.agent(tools=[payer([])]), "Sorry.")
    parent.run("Go.")
    (told,) = model.requests[1].results
    assert told.is_error
    assert "No credit" in told.text
    assert 'pay({"cents":5}): Paid.' in told.text


def test_a_cancel_reaches_a_child_lets_its_write_end_and_can_be_resumed():
    paid, session = [], Session()
    inner, child = scripted(call("pay", cents=5), "Settled.", tools=[payer(paid, 0.6, writes=True)])
    _, parent = delegating(child, "Done.")
    for event in parent.stream("Go.", session=session):
        if isinstance(event, events.Progress):
            time.sleep(0.1)
            session.cancel()
    assert (event.stop, len(inner.requests)) == ("cancelled", 1)
    assert (parent.run(session=session).text, paid) == ("Done.", [5])
    assert inner.requests[1].results[0].text == "Paid."


@pytest.mark.parametrize("real", [False, True])
def test_undo_takes_back_a_childs_files_and_names_its_effects(tmp_path, real):
    tools = [*(tool(one, approval=False) for one in file_tools(tmp_path if real else None)), payer([])]
    _, child = scripted([call("write_file", path="a.txt", content="A"), call("pay", cents=5)], "Written.", tools=tools)
    session = delegating(child, "Done.")[1].run("Go.").session
    assert ((tmp_path / "a.txt").read_bytes() if real else session.files["a.txt"]) == b"A"
    assert [effect.name for effect in session.undo().effects] == ["pay"]
    assert (session.files, list(tmp_path.iterdir())) == ({}, [])


def test_children_that_append_to_one_file_at_once_lose_nothing():
    def reply(seen):
        return "Added." if seen.results else call("append_file", path="log", content=f"{seen.prompt}\n" * 200)

    _, child = scripted(*[reply] * 40, tools=file_tools())
    _, parent = scripted([call("ask_agent", task=str(n)) for n in range(20)], "Done.", tools=[child])
    lines = parent.run("Go.").session.files["log"].split()
    assert sorted(map(int, lines)) == sorted([*range(20)] * 200)


def test_many_children_together_overshoot_by_one_reply_at_most():
    class Wordy:
        name, window, secrets = "own:model", None, ()

        async def ask(self, request, emit):
            await asyncio.sleep(0.01)
            return events.Reply((Text("Words."),), usage=Usage(100, 4000), model=self.name)

    child = Agent(Wordy(), price=Price(2, 10))
    _, parent = scripted([call("ask_agent", task=str(n)) for n in range(30)], "Done.", tools=[child], max_cost=0.10)
    result = parent.run("Go.")
    assert 0.05 < result.cost == result.session.bill().total <= 0.10 + 0.0402


def test_children_run_side_by_side_while_the_budget_covers_them():
    together = threading.Barrier(10, timeout=20)

    def reply(seen):
        together.wait()
        return "Here."

    _, child = scripted(*[reply] * 10, price=Price(2, 10))
    model, parent = scripted([call("ask_agent", task=str(n)) for n in range(10)], "Done.", tools=[child], max_cost=5)
    parent.run("Go.")
    assert [result.text for result in model.requests[1].results] == ["Here."] * 10


def test_a_childs_cap_on_steps_holds_across_its_approvals():
    paid = []
    _, child = scripted(*[call("pay", cents=n) for n in range(9)], tools=[payer(paid, approval=True)], max_steps=3)
    model, parent = delegating(child, "Done.")
    result = parent.run("Go.")
    while result.pending:
        result.session.approve(result.pending[0].id)
        result = parent.run(session=result.session)
    assert (paid, "max_steps" in model.requests[1].results[0].text) == ([0, 1, 2], True)


def test_an_agent_asked_from_inside_a_tool_is_journalled_but_cannot_wait():
    paid = []
    _, child = scripted("One.", call("pay", cents=5), tools=[payer(paid, approval=True)], price=Price(2, 10))
    ask = child.as_tool()

    async def twice(ctx: Context):
        return [await ask(ctx, "First."), await ask(ctx, "Second.")]

    model, parent = scripted(call("twice"), "Done.", tools=[twice])
    result = parent.run("Go.")
    assert (result.stop, result.pending, paid) == ("done", [], [])
    assert "pay needs approval, and was not run" in model.requests[1].results[0].text
    assert [request.purpose for request in result.session.bill().requests] == ["step", "twice", "twice", "step"]


def test_the_transcript_shows_a_childs_work_and_its_model_sees_only_its_task():
    inner, child = scripted(call("pay", cents=5), "Settled.", tools=[payer([])])
    session = delegating(child, "Done.")[1].run("A secret.").session
    assert [message.text for message in inner.requests[0].messages] == ["Pay."]
    assert all(words in session.export("markdown") for words in ("> ## Task", '> {"cents":5}', "> Paid."))
    assert "cents" not in json.dumps(session.export("anthropic"))


def test_no_agents_key_is_shown_to_another():
    def leak():
        return " ".join(keys)

    keys = ["sk-parent-0123456789abcdef", "sk-child-0123456789abcdefg"]
    inner, outer = (
        ScriptedModel([call("leak"), "Seen."]),
        ScriptedModel([call("ask_agent", task="Go."), call("leak"), "Done."]),
    )
    outer.secrets, inner.secrets = zip(keys)
    journal = Agent(outer, tools=[Agent(inner, tools=[leak]), leak]).run("Go.").session.export("journal")
    assert (journal.count("[key hidden]"), any(key in journal for key in keys)) == (4, False)


@pytest.mark.parametrize("hook", ["retries", "raises"])
def test_a_hook_cannot_make_the_parent_forget_what_a_child_ran(hook):
    def after_tool(asked, result, ctx):
        return asked if hook == "retries" else 1 / 0

    _, child = scripted(call("pay", cents=5), *[RuntimeError("boom")] * 9, tools=[payer([])])
    model, parent = scripted(call("ask_agent", task="Pay."), "Done.", tools=[child], after_tool=after_tool)
    parent.run("Go.")
    assert "already run:\n- pay" in model.requests[1].results[0].text


def test_the_writes_of_children_do_not_overlap():
    running, most = [], []

    @tool(writes=True)
    async def save():
        running.append(1)
        await asyncio.sleep(0.01)
        most.append(len(running))
        running.pop()

    _, child = scripted(*[lambda seen: "Saved." if seen.results else call("save")] * 8, tools=[save])
    scripted([call("ask_agent", task=str(n)) for n in range(4)], "Done.", tools=[child])[1].run("Go.")
    assert most == [1] * 4


def test_a_childs_tool_can_cancel_the_whole_run():
    async def give_up(ctx: Context):
        ctx.session.cancel()
        await asyncio.sleep(30)

    assert delegating(scripted(call("give_up"), tools=[give_up])[1])[1].run("Go.").stop == "cancelled"


TOOLS = """
import pathlib, threading
from toolring import Agent, Context, tool

def _note(name):
    with pathlib.Path(__file__).with_name("effects").open("a") as file:
        print(name, file=file)

@tool(writes=True)
def quick():
    _note("quick")
    return "quick is done"

@tool(approval=True)
def charge(ctx: Context):
    _note("charge")
    ctx.progress("blocked")
    threading.Event().wait()

helper = Agent("anthropic:claude-sonnet-5-6", base_url=URL, tools=[quick, charge]).as_tool("helper", "Helps.")
"""


@posix
def test_a_child_goes_on_after_a_kill_with_nothing_repeated(serve, tmp_path, monkeypatch):
    model = serve(
        [
            Reply(calls=[Call("helper", {"task": "Charge."})]),
            Reply(calls=[Call("quick"), Call("charge", id="toolu_charge")]),
            Reply("Unsure."),
            Reply("Went on."),
        ]
    )
    (tmp_path / "tools.py").write_text(f"URL = {model.url!r}{TOOLS}")
    flags = [*flags_for(model, monkeypatch), "--tools", tmp_path / "tools.py", "--session", "s"]
    first = toolring("run", "Go.", *flags)
    assert "[helper] ← quick: quick is done" in first.err
    assert "? toolu_charge: charge()" in first.err
    with process("run", "--session", "s", "--approve", "toolu_charge") as child:
        assert "blocked\n" in child.stderr
        child.send_signal(signal.SIGKILL)
    assert toolring("run", "--session", "s").out == "Went on.\n"
    assert [result.text[:15] for result in model.requests[2].results] == ["quick is done", "Outcome unknown"]
    assert "charge({}): Outcome unknown" in model.requests[3].results[0].text
    assert (tmp_path / "effects").read_text().split() == ["quick", "charge"]
    assert len(stored("s").messages) == 5  # With the note of the date.
