"""Runs that outlive a request, and a say in them from any process."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from postgres_server import postgres  # noqa: F401
from store_driver import address, python  # noqa: F401

from toolring import Agent, ConfigError, Session, SessionBusy, SessionError, tool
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
