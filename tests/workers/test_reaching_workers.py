"""Turn limits, cancel and send, for a run that was handed to workers."""

import threading

import pytest
from cli_driver import flags_for, process, toolring
from scripted import Call, Failure, Reply
from temporal_server import temporal  # noqa: F401

from toolring import Agent, ConfigError, Session, tool
from toolring._util.loops import Background
from toolring.messages import Prompt
from toolring.testing import ScriptedModel, call

pytestmark = pytest.mark.slow


@pytest.fixture
def workers(temporal, tmp_path):  # noqa: F811
    from toolring.workers import Workers

    return Workers(temporal, tmp_path / "db", queue=tmp_path.name)


@pytest.fixture
def session(tmp_path):
    return Session.open(tmp_path / "db", "s")


@tool(approval=True)
def pay(cents: int) -> str:
    return "paid"


def test_submitted_limits_hold_across_approvals_and_a_stream_resumes(workers, session):
    with pytest.raises(ConfigError, match="max_steps"):
        workers.submit("Pay.", max_steps=0)
    with Background(workers.aserve(Agent(ScriptedModel([call("pay", cents=n) for n in range(9)]), tools=[pay]))):
        job, paid = workers.submit("Pay.", session=session, max_steps=2), 0
        assert list(job.stream(2))[:-1] == list(job.stream())[2:-1] != []
        while (result := job.result()).stop == "approval":
            session.approve(result.pending[0].id)
            job, paid = workers.submit(session=session), paid + 1
    assert (result.stop, paid) == ("max_steps", 2)


def test_a_run_that_no_worker_has_taken_is_cancelled_and_steered(workers, session):
    job = workers.submit("Never.", session=session)
    assert session.cancel()
    assert (job.result().stop, session.cancel()) == ("cancelled", False)
    workers.submit("Nor this.", session=session)
    assert session.cancel()
    session.send("Before.")
    job = workers.submit("Prompt.", session=session)
    assert session.send("After.")
    with Background(workers.aserve(Agent(ScriptedModel(["Done."])))):
        result = job.result()
    assert [m.text for m in result.session.messages if isinstance(m, Prompt)] == ["Before.", "Prompt.", "After."]


def test_a_run_on_a_worker_is_steered_and_cancelled(workers, session):
    entered, leave = threading.Semaphore(0), threading.Semaphore(0)

    def wait(round: int) -> str:
        entered.release()
        return str(leave.acquire(timeout=60))

    with Background(workers.aserve(Agent(ScriptedModel([call("wait", round=n) for n in (1, 2)]), tools=[wait]))):
        job = workers.submit("Wait.", session=session)
        assert entered.acquire(timeout=60) and session.send("Hurry.")
        leave.release()
        assert entered.acquire(timeout=60) and session.cancel()
        result = job.result()
        leave.release()
    assert (result.stop, result.session.messages[3].text) == ("cancelled", "Hurry.")


def test_a_cancel_between_two_attempts_asks_the_model_nothing_more(workers, session, serve, caplog):
    model, failed = serve([Failure(503), Reply("Too late.")]), threading.Event()
    caplog.handler.addFilter(lambda record: record.getMessage().startswith("Session s:") and failed.set())
    with Background(workers.aserve(model.agent(retries=0))):
        job = workers.submit("Go.", session=session)
        assert failed.wait(60) and session.cancel()
        assert (job.result().stop, len(model.requests)) == ("cancelled", 1)


def test_a_workers_cap_holds_across_commands(temporal, tmp_path, serve, monkeypatch):  # noqa: F811
    model = serve([Reply(calls=[Call("write_file", {"path": f"f{n}", "content": "x"})]) for n in range(9)])
    where = ["--temporal", temporal, "--store", tmp_path / "db", "--queue", tmp_path.name]
    (tmp_path / "work").mkdir()

    def until_stopped(*args):
        while (ended := toolring("run", *where, "--session", "s", "--json", *args).json)["stop"] == "approval":
            args = "--approve", ended["pending"][0]["id"]
        return ended["stop"], len(model.requests)

    with process("worker", *where, *flags_for(model, monkeypatch), "--dir", tmp_path / "work", "--max-steps", 2):
        assert until_stopped("Go.") == ("max_steps", 2)
        assert until_stopped("--max-steps", 1) == ("max_steps", 3)
        assert until_stopped() == ("max_steps", 4)
