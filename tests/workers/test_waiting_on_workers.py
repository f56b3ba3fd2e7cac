"""Calls that wait for a result or an edited approval, in runs that were handed to workers."""

import threading
import time

import pytest
from cli_driver import flags_for, posix, process, toolring
from scripted import Call, Reply
from temporal_server import temporal  # noqa: F401

from toolring import Agent, ConfigError, Context, Deferred, Session, tool
from toolring._util.loops import Background
from toolring.entries import CallDeferred
from toolring.testing import ScriptedModel, call

pytestmark = pytest.mark.slow

TOOLS = '''
import time
from pathlib import Path

from toolring import Deferred

def export(folder: str, linger: bool) -> str:
    """Hand the export off."""
    with Path(folder, "exports").open("a") as file:
        file.write("export\\n")
    time.sleep(600 * linger)
    raise Deferred()

def linger() -> str:
    """Keep the worker busy."""
    time.sleep(600)
'''


@pytest.fixture
def workers(temporal, tmp_path):  # noqa: F811
    from toolring.workers import Workers

    return Workers(temporal, tmp_path / "db", queue=tmp_path.name)


@pytest.fixture
def opened(tmp_path):
    return lambda: Session.open(tmp_path / "db", "s")


@pytest.fixture
def exports():
    return []


@pytest.fixture
def export(exports):
    def export(ctx: Context) -> str:
        exports.append(ctx.call_id)
        raise Deferred("Started.")

    return export


def echo(seen):
    return seen.results[0].text


def agent_with(function, in_child, **arguments):
    """It calls the tool once, itself or through a child, and answers with the result."""
    agent = Agent(ScriptedModel([call(function.__name__, **arguments), echo]), tools=[function])
    return Agent(ScriptedModel([call("ask_agent", task="Go."), echo]), tools=[agent]) if in_child else agent


@pytest.mark.parametrize("in_child", [False, True])
def test_a_deferred_call_ends_the_job_and_its_id_goes_on_once_it_is_answered(
    workers, opened, export, exports, in_child
):
    with Background(workers.aserve(agent_with(export, in_child), concurrency=1)):
        job = workers.submit("Export.", session="s", id="r")
        *events, first = job.stream()
        [waiting] = first.pending
        assert (first.stop, waiting.kind, waiting.note) == ("waiting", "result", "Started.")
        assert [event.call.id for event in events if isinstance(event, CallDeferred)] == [waiting.id]
        stored = len(opened().entries)
        assert workers.submit(session="s", id="r").result().stop == "waiting" and len(opened().entries) == stored

        opened().answer(waiting.id, "412 rows")
        assert workers.submit("Export.", session="s", id="r").result().stop == "waiting"
        for _ in range(2):
            result = workers.submit(session="s", id="r").result()
            assert (result.stop, result.text, result.pending) == ("done", "412 rows", [])
        assert result.usage == job.result().usage == opened().bill().usage
    assert exports == [waiting.id]


@pytest.mark.parametrize("in_child", [False, True])
def test_an_answer_that_is_quicker_than_its_tool_is_taken_by_the_same_job(workers, opened, in_child):
    def export(ctx: Context) -> str:
        opened().answer(ctx.call_id, "412 rows")
        raise Deferred()

    with Background(workers.aserve(agent_with(export, in_child))):
        result = workers.submit("Export.", session="s").result()
    assert (result.stop, result.text) == ("done", "412 rows")


@pytest.mark.parametrize("cancelled", [False, True])
def test_an_answer_for_a_run_that_is_only_submitted_is_kept(workers, opened, export, exports, cancelled):
    agent = agent_with(export, in_child=False)
    [waiting] = agent.run("Export.", session=opened()).pending
    job = workers.submit(session="s")
    opened().answer(waiting.id, "412 rows")
    with pytest.raises(ConfigError, match="already has an answer"):
        opened().answer(waiting.id, "0 rows")
    if cancelled:
        job.cancel()
        assert opened().pending == []
        job = workers.submit(session="s")
    with Background(workers.aserve(agent)):
        assert (job.result().text, exports) == ("412 rows", [waiting.id])


def test_a_new_prompt_goes_on_without_the_result_which_comes_late(workers, opened, export):
    model = ScriptedModel([call("export"), "Soon.", lambda seen: seen.messages[-1].text])
    with Background(workers.aserve(Agent(model, tools=[export]))):
        [waiting] = workers.submit("Export.", session="s").result().pending
        meanwhile = workers.submit("Is it there?", session="s").result()
        assert (meanwhile.stop, meanwhile.pending) == ("done", [waiting])
        opened().answer(waiting.id, "412 rows")
        late = workers.submit(session="s").result()
    assert waiting.id in late.text and late.text.endswith("412 rows") and late.pending == []


@pytest.mark.parametrize("in_child", [False, True])
def test_an_edited_approval_runs_once_as_it_was_edited(workers, opened, in_child):
    paid = []

    @tool(approval=True)
    def refund(dollars: int) -> str:
        paid.append(dollars)
        return "Paid."

    with Background(workers.aserve(agent_with(refund, in_child, dollars=400))):
        [asked] = workers.submit("Refund.", session="s").result().pending
        opened().approve(asked.id, arguments={"dollars": 40}, by="ann")
        result = workers.submit(session="s").result()
    assert (result.stop, paid) == ("done", [40]) and "40" in result.text
    assert [(row.by, row.arguments) for row in result.session.decisions] == [("ann", {"dollars": 40})]


@posix
@pytest.mark.parametrize("has_returned", [False, True])
def test_a_worker_killed_before_the_answer_loses_nothing(
    workers,
    opened,
    temporal,  # noqa: F811
    tmp_path,
    serve,
    monkeypatch,
    has_returned,
):
    (tmp_path / "tools.py").write_text(TOOLS)
    wanted = [Call("export", {"folder": str(tmp_path), "linger": not has_returned}), Call("linger")]
    model = serve([Reply(calls=wanted)])
    where = ["--temporal", temporal, "--store", tmp_path / "db", "--queue", tmp_path.name]
    with process("worker", *where, *flags_for(model, monkeypatch), "--tools", tmp_path / "tools.py") as first:
        job, deadline = workers.submit("Export.", session="s"), time.monotonic() + 60
        while not (opened().pending if has_returned else (tmp_path / "exports").exists()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        first.kill()
    opened().answer(opened().messages[-1].calls[0].id, "412 rows")
    with Background(workers.aserve(Agent(ScriptedModel([echo])))):
        result = job.result()
    assert (result.stop, result.text, (tmp_path / "exports").read_text()) == ("done", "412 rows", "export\n")


def test_the_command_line_answers_a_run_on_workers(workers, temporal, tmp_path, export):  # noqa: F811
    command = ["run", "--temporal", temporal, "--store", tmp_path / "db", "--queue", tmp_path.name, "--session", "s"]
    with Background(workers.aserve(agent_with(export, in_child=False))):
        first = toolring(*command, "Export.", "--json")
        assert (first.status, first.json["stop"]) == (3, "waiting")
        assert toolring(*command, "--answer", f"{first.json['pending'][0]['id']}=412 rows").out == "412 rows\n"


def test_tool_choice_reaches_the_worker_and_ends_once_a_call_is_made(workers):
    with pytest.raises(ConfigError, match="tool_choice"):
        workers.submit("Look.", tool_choice="")
    looked = threading.Event()
    agent = Agent(ScriptedModel(["No need.", call("look"), "Done."]), tools=[tool(lambda: looked.set(), name="look")])
    with Background(workers.aserve(agent)):
        assert (workers.submit("Look.", tool_choice="look").result().text, looked.is_set()) == ("Done.", True)
        with pytest.raises(ConfigError, match="no such tool"):
            workers.submit("Look.", tool_choice="other").result()
