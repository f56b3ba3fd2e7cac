"""What a web service needs: runs that outlive a request, limits for a turn, and a say from any process."""

import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from postgres_server import postgres  # noqa: F401
from store_driver import address, python  # noqa: F401

from toolring import Agent, ConfigError, Context, Price, Session, SessionBusy, SessionError, ToolError, tool
from toolring.journal.stores.memory import MemoryStore
from toolring.testing import ScriptedModel, call


class Gate:
    """A tool that runs until the test lets it end."""

    def __init__(self):
        self.reached, self.open = threading.Event(), threading.Event()

        async def wait():
            self.reached.set()
            while not self.open.is_set():
                await asyncio.sleep(0.01)
            return "waited"

        self.tool = wait

    def start(self, *then, session):
        self.model = ScriptedModel([call("wait"), *then])
        self.agent = Agent(self.model, tools=[self.tool])
        handle = self.agent.start("Go.", session=session)
        assert self.reached.wait(30)
        return handle


@tool(approval=True)
def pay(cents: int):
    return "Paid."


def texts(messages):
    return [getattr(message, "text", "(results)") for message in messages]


def test_a_run_outlives_its_followers_and_each_gets_every_event_once():
    gate, session = Gate(), Session()
    handle = gate.start("All done now.", session=session)
    stream = handle.stream()
    before = [next(stream) for _ in range(3)]
    stream.close()
    with pytest.raises(SessionBusy):
        gate.agent.start("Me too.", session=session)
    with ThreadPoolExecutor() as pool:
        whole = pool.submit(lambda: list(handle.stream()))
        gate.open.set()
        assert before + list(handle.stream(3)) == whole.result()
    assert (handle.session, whole.result()[-1], handle.result().text) == (session.id, handle.result(), "All done now.")


def test_a_started_run_survives_its_task_and_reports_its_error():
    async def main():
        agent, session = Agent(ScriptedModel([RuntimeError("boom")])), Session()
        with pytest.raises(ConfigError, match="no prompt"):
            await agent.astart(session=session)
        handle = await asyncio.create_task(agent.astart("Hi.", session=session))
        assert texts(session.messages) == ["Hi."]
        with pytest.raises(RuntimeError, match="boom"):
            await handle.aresult()

    asyncio.run(main())


def test_a_handle_cancels_its_run_and_frees_the_session():
    gate, session = Gate(), Session()
    (handle := gate.start("Went on.", session=session)).cancel()
    assert (handle.result().stop, gate.agent.run(session=session).text) == ("cancelled", "Went on.")


def elsewhere(address, action):  # noqa: F811
    with python(f"import sys, toolring; print(toolring.Session.open(sys.argv[1], 's').{action})", address) as other:
        return other.stdout.read().strip() or other.stderr.read()


def test_another_process_cancels_a_run_and_no_later_one(address):  # noqa: F811
    gate = Gate()
    handle = gate.start("Went on.", session=Session.open(address, "s"))
    assert elsewhere(address, "cancel()") == "True"
    assert handle.result().stop == "cancelled"
    assert Session.open(address, "s").cancel() is False
    assert gate.agent.run(session=Session.open(address, "s")).stop == "done"


def test_text_from_another_process_comes_after_the_results_at_the_next_step(address):  # noqa: F811
    gate = Gate()
    handle = gate.start("In euros.", "Again.", session=Session.open(address, "s"))
    assert elsewhere(address, "send('Use euros.')") == "True"
    gate.open.set()
    session = handle.result().session
    assert texts(gate.model.requests[1].messages) == ["Go.", "", "(results)", "Use euros."]
    assert Session.open(address, "s").send("Too late.") is False
    gate.agent.run("Next.", session=session)
    assert texts(gate.model.requests[2].messages)[3:] == ["Use euros.", "In euros.", "Too late.", "Next."]


def test_text_waits_out_an_approval_and_a_cancel_and_is_a_reason_to_go_on():
    model = ScriptedModel([call("pay", cents=5), "Paid.", "Noted."])
    agent, session = Agent(model, tools=[pay]), Session()
    agent.run("Pay.", session=session)
    session.send("One.")
    assert agent.run(session=session).stop == "approval"
    session.approve(session.pending[0].id)
    agent.run(session=session)
    session.send("Two.")
    assert agent.run(session=session).text == "Noted."
    assert texts(session.messages) == ["Pay.", "", "(results)", "One.", "Paid.", "Two.", "Noted."]
    assert (session.undo().prompt, session.messages) == ("Pay.", [])


def test_text_is_delivered_once_though_the_process_dies_before_clearing_it():
    class Dying(MemoryStore):
        async def discard(self, messages):
            Dying.discard = MemoryStore.discard
            raise SessionError("It died.")

    agent, session = Agent(ScriptedModel(["Hello."])), Session.open(Dying())
    session.send("Hi.")
    with pytest.raises(SessionError):
        agent.run(session=session)
    assert texts(agent.run(session=session).session.messages) == ["Hi.", "Hello."]


def test_sessions_are_found_by_page(address):  # noqa: F811
    for store in (address, MemoryStore()):
        for id, prompt in {
            "ada/1": "Where is my PARCEL?",
            "ada/2": "Refund 100%.",
            "bob/1": "My parcel broke.",
        }.items():
            reply = call("pay", cents=1) if "Refund" in prompt else "Sorry."
            Agent(ScriptedModel([reply]), tools=[pay]).run(prompt, session=Session.open(store, id))

        def ids(store=store, **query):
            return [row.id for row in Session.find(store, **query)]

        assert [(row.title, row.waiting) for row in Session.find(store, prefix="ada/")] == [
            ("Refund 100%.", True),
            ("Where is my PARCEL?", False),
        ]
        assert (ids(text="parcel my"), ids(text="%"), ids(prefix="a_a")) == (["bob/1", "ada/1"], ["ada/2"], [])
        assert ids(limit=1, offset=1) == ["ada/2"]
    with pytest.raises(ConfigError, match="limit"):
        Session.find(address, limit=-1)


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("limit", [{"max_steps": 4}, {"max_cost": 0.004}])
def test_a_turns_limits_hold_across_its_approvals(tmp_path, limit, repeated):
    model = ScriptedModel(call("pay", cents=n) for n in range(99))
    agent = Agent(model, tools=[pay], price=Price(2, 10))
    result = agent.run("Pay all.", session=Session.open(tmp_path / "s.db", "s"), **limit)
    while result.pending:
        (session := Session.open(tmp_path / "s.db", "s")).approve(result.pending[0].id)
        result = agent.run(session=session, **(limit if repeated else {}))
    assert result.stop == next(iter(limit))
    assert len(model.requests) == 4 if "max_steps" in limit else 0.002 < session.bill().total <= 0.004
    assert agent.run(session=session).steps == 1  # Going on begins a new count.
    assert agent.run("Another turn.", session=session).steps == 1


@pytest.mark.parametrize(("own", "steps"), [({}, 25), ({"max_steps": 20}, 20)])
def test_a_turns_cap_replaces_the_default_cap_but_not_a_given_one(own, steps):
    agent = Agent(ScriptedModel(call("echo", n=n) for n in range(99)), tools=[tool(lambda n: n, name="echo")], **own)
    assert agent.run("Go.", max_steps=25).steps == steps


def test_the_system_function_is_called_once_a_turn(tmp_path):
    calls = []

    async def system(ctx):
        calls.append(ctx.context)
        return f"You help {ctx.context}."

    model = ScriptedModel([call("pay", cents=5), "5", "6"])
    agent = Agent(model, tools=[pay], system=system, output=int)
    agent.run("Pay.", session=Session.open(tmp_path / "s.db", "s"), context="Ada")
    (session := Session.open(tmp_path / "s.db", "s")).approve(session.pending[0].id)
    agent.run(session=session, context="Ada, later")
    agent.run("More.", session=session, context="Bob")
    assert calls == ["Ada", "Bob"]
    first, second, third = (request.system for request in model.requests)
    assert first == second == third.replace("Bob", "Ada")


def typed_rule(who: Context, cents: int):
    return cents > who.context.limit


RULES = [
    typed_rule,
    lambda cents, ctx: cents > ctx.context.limit,
    lambda ctx, args: args["cents"] > ctx.context.limit,
    lambda ctx: ctx.context.limit < 50,
]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("limit", "stop"), [(10, "approval"), (100, "done")])
def test_an_approval_rule_may_take_the_context(rule, limit, stop):
    model = ScriptedModel([call("pay", cents=50), "Done."])
    result = Agent(model, tools=[tool(pay, approval=rule)]).run("Pay.", context=SimpleNamespace(limit=limit))
    assert result.stop == stop
    assert stop == "approval" or model.requests[1].results[0].text == "Paid."


def test_a_check_of_the_output_takes_the_context_and_sends_the_answer_back():
    def within_limit(cents, ctx):
        if cents > ctx.context:
            raise ToolError(f"At most {ctx.context}.")

    model = ScriptedModel(["90", "40"])
    assert Agent(model, output=int, check_output=within_limit).run("Offer.", context=50).output == 40
    assert model.requests[1].messages[-1].text == "At most 50."
    stuck = Agent(ScriptedModel(["No."] * 4), check_output=lambda text, ctx: False).run("Hi.")
    assert (stuck.stop, stuck.output) == ("stuck", None)


def test_hidden_errors_stay_in_the_log_even_from_a_child(caplog):
    def query(politely: bool):
        raise ToolError("No such order.") if politely else OSError("No table payroll")

    inner = ScriptedModel([[call("query", politely=True), call("query", politely=False)], "Failed."])
    tools = [Agent(inner, tools=[query]), tool(pay, approval=lambda cents: query(False))]
    parent = Agent(
        ScriptedModel([call("ask_agent", task="Look."), call("pay", cents=1), "Sorry."]), tools=tools, hide_errors=True
    )
    journal = parent.run("Go.").session.export("journal")
    assert ("payroll" in journal, "No such order." in journal, caplog.text.count("Traceback")) == (False, True, 2)
    assert "OSError: No table payroll" in caplog.text


def test_a_stop_for_a_lookup_that_timed_out_explains_itself(caplog):
    @tool(timeout=0.01)
    async def find_order():
        await asyncio.sleep(30)

    with caplog.at_level(logging.WARNING):
        result = Agent(ScriptedModel([call("find_order")] * 2), tools=[find_order]).run("Look.")
    assert (result.stop, "idempotent=True" in result.reason, result.reason in caplog.text) == ("approval", True, True)
