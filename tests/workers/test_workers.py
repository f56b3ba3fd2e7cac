import asyncio
import json
import re
import runpy
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from cli_driver import flags_for, posix, process, terminal, toolring
from paths import ROOT, SUPPORT
from postgres_server import postgres  # noqa: F401
from real_servers import free_port
from scripted import Call, Failure, Reply
from temporal_server import temporal  # noqa: F401
from web_driver import Site as Page

from toolring import Agent, ConfigError, Price, ProviderError, Session, SessionBusy, Tool, ToolringError, tool
from toolring._util.loops import Background, wait_for
from toolring.entries import TurnLimits
from toolring.stores import open_store
from toolring.testing import ScriptedModel, call
from toolring.web import view

slow = pytest.mark.slow
SOAK = ROOT / "benchmarks" / "soak.py"

TOOLS = '''
import time
from pathlib import Path

def pay(folder: str) -> str:
    """Pay, and return when told to."""
    with Path(folder, "paid").open("a") as file:
        file.write("paid\\n")
    while not Path(folder, "go").exists():
        time.sleep(0.05)
    return "receipt"
'''


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def asks(name, **args):
    return Reply(calls=[Call(name, args)])


class Site:
    """A queue and a store of one test's own."""

    def __init__(self, address, store, queue):
        from toolring.workers import Workers

        self.store, self.queue = store, queue
        self.workers = Workers(address, store, queue=queue)
        self.flags = ["--temporal", address, "--store", store, "--queue", queue]

    @contextmanager
    def serving(self, agent, **options):
        with Background(self.workers.aserve(agent, **options)) as worker:
            yield
        until(worker.outcome.done)

    def run(self, *args, **options):
        return toolring("run", *self.flags, *args, **options)

    def session(self, id):
        return Session.open(self.store, id)

    def workflows(self, session):
        entries = self.session(session).entries
        return [self.workers._queue.client.get_workflow_handle(e.workflow) for e in entries if hasattr(e, "workflow")]

    def history(self, session):
        """Every event, as the bytes that Temporal keeps."""
        histories = [wait_for(workflow.fetch_history()) for workflow in self.workflows(session)]
        return b"".join(event.SerializeToString() for history in histories for event in history.events)


@pytest.fixture
def site(temporal, tmp_path):  # noqa: F811
    return Site(temporal, str(tmp_path / "db"), tmp_path.name)


@pytest.fixture
def shared(temporal, postgres, tmp_path):  # noqa: F811
    return Site(temporal, postgres.new_database(), tmp_path.name)


@pytest.fixture
def sent():
    return []


@pytest.fixture
def send(sent):
    @tool(approval=True)
    def send(text: str):
        sent.append(text)
        return "sent"

    return send


@pytest.fixture
def pay_flags(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    return ["--tools", tmp_path / "tools.py"]


@slow
def test_a_jobs_stream_has_only_the_accepted_answer(site):
    agent = Agent(ScriptedModel(["hunter2", "Fine."]), check_output=lambda answer, ctx: answer == "Fine.")
    with site.serving(agent):
        *events, result = site.workers.submit("Hi.", session=site.session("s")).stream()
    assert "hunter2" not in repr(events)
    assert ([event.text for event in events if hasattr(event, "held")], result.text) == (["", "Fine."], "Fine.")


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "temporalio", None)
    for name in [name for name in sys.modules if name.startswith("toolring.workers")]:
        monkeypatch.delitem(sys.modules, name)
    for command in (["worker"], ["run", "Hi"]):
        ended = toolring(*command, "--temporal", "127.0.0.1:1")
        assert (ended.status, ".[temporal]" in ended.err) == (1, True)


def test_flags_for_workers_need_temporal():
    ended = toolring("run", "Hi", "--run-id", "order-1")
    assert (ended.status, "need --temporal" in ended.err) == (2, True)


@slow
def test_the_result_is_that_of_a_local_run_and_history_holds_only_ids(shared, serve, monkeypatch, tmp_path):
    (tmp_path / "piped").write_text("SECRET-piped")
    (tmp_path / "a.gif").write_bytes(b"GIF89a SECRET-image")
    script = [asks("write_file", path="a", content="SECRET-argument"), Reply("SECRET-answer")]
    task = ["SECRET-prompt", "--image", tmp_path / "a.gif", "--json"]
    here, there = serve(script), serve(script)
    local = toolring("run", *task, *flags_for(here, monkeypatch), "--session", "s", stdin=tmp_path / "piped")
    with process("worker", *shared.flags, *flags_for(there, monkeypatch)) as worker:
        monkeypatch.delenv(there.form.KEY_VARIABLE)
        remote = shared.run(*task, "--session", "s", "-m", "other:model", stdin=tmp_path / "piped")
        worker.terminate()
        assert worker.wait() == 0
        said = worker.stderr.read()
    assert (remote.status, remote.json) == (0, local.json)
    assert there.requests[0].body == here.requests[0].body
    assert "not used, since workers go by their own flags: --model" in remote.err
    assert "→ write_file(" in remote.err and "← write_file:" in remote.err

    history = shared.history("s")
    assert b"toolring.take_turn" in history
    password = shared.store.split(":")[2].partition("@")[0]
    assert not [text for text in ("SECRET", there.key, password) if text.encode() in history]
    assert "Serving queue" in said and password not in said
    listed = toolring("sessions", "--store", shared.store, "--json").json
    assert [(one["id"], one["title"][:13]) for one in listed] == [("s", "SECRET-prompt")]
    assert toolring("cost", "s", "--store", shared.store, "--json").json["total"] == pytest.approx(local.json["cost"])
    with process("web", "--store", shared.store, "--port", "0", "--no-open", *flags_for(here, monkeypatch)) as web:
        items = Page(web.stdout.readline().split()[-1]).api("GET", "sessions/s")["items"]
    assert [item["text"] for item in items if item["kind"] == "reply"] == ["", "SECRET-answer"]


@slow
@posix
def test_a_worker_killed_in_a_tool_is_replaced_within_the_same_limits(shared, serve, monkeypatch, tmp_path, pay_flags):
    model = serve([asks("pay", folder=str(tmp_path)), asks("calculator", expression="1+1")])
    with process("worker", *shared.flags, *flags_for(model, monkeypatch), *pay_flags) as first:
        job = shared.workers.submit("Pay.")
        until((tmp_path / "paid").exists)
        first.kill()
    with shared.serving(model.agent(max_steps=2)):
        result = job.result()
    assert (result.stop, result.steps) == ("max_steps", 2)
    assert result.cost == pytest.approx(result.session.bill().total)
    assert model.requests[1].results[0].text.startswith("Outcome unknown")
    assert (tmp_path / "paid").read_text() == "paid\n"


@slow
@posix
def test_a_frozen_worker_costs_one_more_attempt_at_most_and_wakes_to_no_effect(
    shared, serve, monkeypatch, tmp_path, pay_flags
):
    model = serve([asks("pay", folder=str(tmp_path))])
    with process("worker", *shared.flags, *flags_for(model, monkeypatch), *pay_flags) as first:
        job = shared.workers.submit("Pay.", session="s")
        until((tmp_path / "paid").exists)
        first.send_signal(signal.SIGSTOP)
        with shared.serving(Agent(ScriptedModel([lambda seen: seen.results[0].text]))):
            assert job.result().text.startswith("Outcome unknown")
            wait_for(shared.workflows("s")[0].result())
        entries = shared.session("s").entries
        first.send_signal(signal.SIGCONT)
        assert any("left to another attempt" in line for line in first.stderr)
        first.terminate()
        assert ("Traceback" in first.stderr.read(), first.wait()) == (False, 0)
    events = wait_for(shared.workflows("s")[0].fetch_history()).events
    assert max(event.activity_task_started_event_attributes.attempt for event in events) <= 3
    assert ((tmp_path / "paid").read_text(), shared.session("s").entries) == ("paid\n", entries)


@slow
def test_a_worker_that_could_only_fail_runs_does_not_start(site, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    keyless = toolring("worker", *site.flags, "-m", "anthropic:claude-sonnet-5-6")
    assert (keyless.status, "Set ANTHROPIC_API_KEY" in keyless.err, "Serving" in keyless.err) == (1, True, False)
    with pytest.raises(ConfigError, match="price of openai-chat:unlisted is unknown"):
        site.workers.serve(Agent("openai-chat:unlisted", base_url="http://127.0.0.1:1/v1", max_cost=1))


@slow
def test_a_cancel_that_does_not_get_through_says_so(site, monkeypatch):
    monkeypatch.setattr("toolring.submissions.writing.PATIENCE_SECONDS", 0)
    job, journal = site.workers.submit("Hi", session="s"), site.session("s")._journal

    async def cancel_while_held():
        async with journal.writing():
            await job.acancel()

    with pytest.raises(SessionBusy, match=r"has not stopped.*cancel it again"):
        asyncio.run(cancel_while_held())
    job.cancel()
    assert job.result().stop == "cancelled"


@slow
@posix
def test_sigterm_lets_the_call_finish_and_hands_the_run_over(site, serve, monkeypatch, tmp_path, pay_flags):
    model = serve([asks("pay", folder=str(tmp_path))])
    with process("worker", *site.flags, *flags_for(model, monkeypatch), *pay_flags) as first:
        job = site.workers.submit("Pay.")
        until((tmp_path / "paid").exists)
        first.send_signal(signal.SIGTERM)
        time.sleep(1)
        (tmp_path / "go").touch()
        assert (first.wait(), "Traceback" in first.stderr.read()) == (0, False)
    with site.serving(Agent(ScriptedModel([lambda seen: seen.results[0].text]))):
        assert (job.result().text, job.result().steps) == ("receipt", 2)


@slow
def test_an_outage_is_waited_out_with_no_fresh_budget(site):
    outage = ProviderError("SECRET is overloaded", kind="transient")
    model = ScriptedModel([["x" * 4000, call("ping")], outage, ["x" * 4000, call("ping")], "Never."])
    agent = Agent(model, tools=[tool(name="ping")(lambda: "pong")], price=Price(0, 1000), max_cost=2.9)
    alone = Agent(ScriptedModel([["x" * 4000, call("ping")]] * 4), price=Price(0, 1000), max_cost=2.9).run("Go.")
    with site.serving(agent):
        result = site.workers.submit("Go.", session="s").result()
    assert (result.stop, result.steps, result.cost) == ("max_cost", 2, alone.cost)
    assert b"SECRET" not in site.history("s")


@slow
def test_an_error_that_waiting_cannot_cure_reaches_the_follower_in_one_line(site, serve):
    model = serve([Failure(401, "authentication_error", "SECRET was refused"), Reply("Hello.")])
    with site.serving(model.agent()):
        ended = site.run("Hi", "--run-id", "r", "--json")
        assert (ended.status, len(model.requests)) == (1, 1)
        assert "SECRET" in ended.json["error"] and ended.err.splitlines()[-1] == f"error: {ended.json['error']}"
        with pytest.raises(ProviderError) as raised:
            site.workers.job("r", "r").result()
        assert raised.value.status == 401
        assert b"SECRET" not in site.history("r")
        assert ended.json["error"] in view.item(site.session("r").entries[-1])["text"]
        assert site.run("--session", "r").out == "Hello.\n"


@slow
def test_the_same_run_starts_once_and_the_same_words_can_be_said_twice(site):
    model = ScriptedModel(["One.", "Two.", "Three."])
    with ThreadPoolExecutor(4) as pool:
        jobs = list(pool.map(lambda _: site.workers.submit("yes", session="s", id="a"), range(4)))
    assert site.workers.submit("yes", session="s").id == "a"
    with pytest.raises(SessionBusy, match="Run a of session s has not ended"):
        site.workers.submit("no", session="s")
    with site.serving(Agent(model)):
        assert {job.result().text for job in jobs} == {"One."}
        assert site.workers.submit("yes", session="s", id="b").result().text == "Two."
        assert site.workers.submit("yes", session="s").result().text == "Three."
        assert site.workers.submit("yes", session="s", id="a").result().text == "One."
    with pytest.raises(ConfigError, match="another prompt"):
        site.workers.submit("no", session="s", id="a")
    assert (len(model.requests), len(site.workflows("s"))) == (3, 3)


@slow
def test_a_retry_after_the_end_asks_the_model_nothing(site):
    model = ScriptedModel([call("none"), "Never."])
    with site.serving(Agent(model, max_steps=1)):
        job = site.workers.submit("Go.", id="r")
        assert job.result().stop == "max_steps"
        entries = site.session("r").entries
        again = site.workers._queue.client.execute_workflow(
            "toolring.run", args=["r", "r"], id="again", task_queue=site.queue
        )
        wait_for(again)
    assert (len(model.requests), site.session("r").entries) == (1, entries)


@slow
def test_a_submitter_that_dies_before_starting_the_workflow_loses_nothing(site, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("toolring.workers.queue.Queue.start", lambda queue, found: 1 / 0)
        site.workers.submit("Remember me.", session="s")
    with site.serving(Agent(ScriptedModel([lambda seen: seen.prompt]))):
        assert site.run("--session", "s").out == "Remember me.\n"


@slow
def test_a_run_that_waits_for_approval_holds_no_worker(shared, send, sent):
    model = ScriptedModel([call("send", text="a"), "Other.", call("send", text="b"), call("send", text="c"), "Fine."])
    with shared.serving(Agent(model, tools=[send]), concurrency=1):
        first = shared.run("Send.", "--session", "s", "--json")
        assert (first.status, first.json["stop"], "--temporal" in first.err) == (3, "approval", True)
        assert shared.store.split(":")[2].partition("@")[0] not in first.err
        assert wait_for(shared.workflows("s")[0].describe()).status.name == "COMPLETED"
        assert shared.run("Another.").out == "Other.\n"
        second = shared.run("--session", "s", "--approve", first.json["pending"][0]["id"], "--json")
        shared.run("--session", "s", "--deny", second.json["pending"][0]["id"], "--reason", "Not b.")
        assert shared.run("Yes, go ahead.", "--session", "s").out == "Fine.\n"
    assert "Not b." in model.requests[3].results[0].text
    assert sent == ["a"]  # A new prompt is not a yes.


@slow
def test_yes_gives_no_fresh_steps(site, send, sent):
    model = ScriptedModel([call("send", text=str(number)) for number in range(9)])
    with site.serving(Agent(model, tools=[send], max_steps=3)):
        ended, again = (site.run("Send.", "--yes", "--json", "--run-id", "r") for _ in range(2))
    assert (ended.status, ended.json["stop"], ended.json["steps"], sent) == (3, "max_steps", 3, ["0", "1", "2"])
    assert again.json == ended.json


@slow
@posix
def test_an_mcp_tool_is_approved_in_the_terminal(site, serve, monkeypatch, tmp_path):
    server = {"command": sys.executable, "args": [str(SUPPORT / "mcp_plain_server.py")]}
    config = {"mcpServers": {"plain": server | {"env": {"PIDS": str(tmp_path / "pids")}}}}
    (tmp_path / "mcp.json").write_text(json.dumps(config))

    def script(request):
        request = yield asks(next(name for name in request.tools if name.endswith("nap")), seconds=0)
        yield Reply(f"It is {request.results[0].text}.")

    with process("worker", *site.flags, *flags_for(serve(script), monkeypatch), "--mcp", tmp_path / "mcp.json") as one:
        with terminal("run", "Nap.", *site.flags) as child:
            child.expect("Allow it")
            child.sendline("y")
            child.expect("It is awake.")
            child.expect("2 steps")
        one.terminate()
        assert one.wait() == 0


@slow
@posix
def test_ctrl_c_cancels_the_run_and_the_session_goes_on(site):
    started = threading.Event()

    async def hang():
        started.set()
        await asyncio.Event().wait()

    model = ScriptedModel([call("hang"), lambda seen: seen.results[0].text])
    with site.serving(Agent(model, tools=[hang])), process("run", "Go.", *site.flags, "--run-id", "r", "--json") as one:
        assert started.wait(60)
        assert any("hang()" in line for line in one.stderr)
        one.send_signal(signal.SIGINT)
        report = json.load(one.stdout)
        assert (one.wait(), report["stop"], report["steps"]) == (130, "cancelled", 1)
        assert site.workers.job("r", "r").result().stop == "cancelled"
        assert site.run("--session", "r").out.startswith("Outcome unknown")


@slow
def test_with_no_worker_it_says_so_and_can_be_cancelled(site, monkeypatch, caplog):
    monkeypatch.setattr("toolring.workers.job.CHECK_SECONDS", 1)

    async def use():
        job = await site.workers.asubmit("Hi", session="s")
        following = asyncio.ensure_future(anext(job.astream()))
        while "No worker on queue" not in caplog.text:
            await asyncio.sleep(0.1)
        await job.acancel()
        return await following, await job.aresult()

    stopped, result = asyncio.run(use())
    assert (stopped.stop, result.stop, result.steps) == ("cancelled", "cancelled", 0)


@slow
def test_cancelling_in_temporal_itself_reaches_the_journal(site):
    job = site.workers.submit("Hi", session="s")
    wait_for(site.workflows("s")[0].cancel())
    with site.serving(Agent(ScriptedModel([lambda seen: time.sleep(60)]))):
        assert job.result().stop == "cancelled"


@slow
def test_a_run_is_not_given_another_runs_answer(site):
    job = site.workers.submit("Hi", session="s")
    Agent(ScriptedModel(["Local."])).run("Something else.", session=site.session("s"))
    with site.serving(Agent(ScriptedModel([]))), pytest.raises(ToolringError, match="changed by something else"):
        job.result()


@slow
def test_a_worker_with_another_store_is_named_and_the_run_is_kept(site, temporal, tmp_path):  # noqa: F811
    with Site(temporal, str(tmp_path / "other"), site.queue).serving(Agent(ScriptedModel([]))):
        ended = site.run("Hi", "--session", "s")
    assert (ended.status, "must use the same store" in ended.err) == (1, True)
    with site.serving(Agent(ScriptedModel(["Hello."]))):
        assert site.run("--session", "s").out == "Hello.\n"


@slow
def test_what_cannot_work_is_refused_before_anything_is_stored(site):
    address = f"127.0.0.1:{free_port()}"
    assert (
        site.run("Hi", "--temporal", address).err == f"error: Cannot use Temporal at {address}: Connection refused.\n"
    )
    assert "as HOST:PORT" in site.run("Hi", "--temporal", f"http://{address}").err
    assert "nowhere is not found" in site.run("Hi", "--namespace", "nowhere").err
    assert "nothing to go on with" in site.run("--session", "s").err
    with pytest.raises(ConfigError, match="not in the workers' store"):
        site.workers.submit("Hi", session=Session())
    with pytest.raises(ConfigError, match="has no run"):
        site.workers.job("s", "r").result()
    assert wait_for(open_store(site.store).sessions()) == []


@slow
@posix
def test_the_soak_runs_and_loses_nothing(temporal, postgres):  # noqa: F811  (It starts its own, if these can start.)
    command = [sys.executable, SOAK, "--runs", "12", "--kill-every", "600"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    rows = {cells[1]: cells[2:5] for line in ended.stdout.splitlines() if (cells := re.split(r" ?\| ?", line))}
    assert rows["Runs lost"] == rows["Effects repeated"] == ["0", "0", "0"]
    assert rows["Workers killed"] == ["0", "0", "1"]


@slow
def test_the_soak_would_notice_a_lost_run_and_a_repeated_effect(tmp_path):
    (log := tmp_path / "log").write_text("1 7 a paid-0\n2 7 a paid-1\n9 8 a paid-1\n")
    figures = runpy.run_path(str(SOAK))["figures"]({"a": None}, 1, log, {7: 3})
    assert (figures["Runs lost"], figures["Effects repeated"], figures["Longest takeover, seconds"]) == (1, 1, 6)


@slow
@posix
def test_a_workers_default_cap_lowers_no_run_that_brings_its_own(site, serve, monkeypatch):
    numbers = iter(range(1000))
    model = serve(lambda request: asks("calculate", expression=str(next(numbers))))
    with process("worker", *site.flags, *flags_for(model, monkeypatch)):
        limits = ([], ["--max-steps", 42])
        assert [site.run("Count.", "--json", *flags).json["steps"] for flags in limits] == [40, 42]


@slow
@posix
def test_the_command_line_edits_and_answers_calls_that_wait_on_workers(site, send, sent):
    schema = {"type": "object", "properties": {}}
    tools = [send, Tool(name="ask_user", description="Ask.", schema=schema)]
    script = [call("send", text="a"), call("ask_user"), call("ask_user"), lambda seen: seen.results[0].text]
    model = ScriptedModel(script)
    with site.serving(Agent(model, tools=tools)):
        with terminal("run", "Go.", "--session", "s", "--by", "ann", "--tool-choice", "send", *site.flags) as child:
            child.expect_exact("Allow it?")
            child.sendline("e")
            child.expect_exact('{"text": "a"}')
            child.send('\x15{"text": "b"}\r')
            child.expect_exact("Your answer")
            child.sendline("Eight.")
            child.expect_exact("Your answer")
            child.sendeof()
            rest = child.read()
            assert (child.wait(), "=TEXT" in rest, "3 steps" in rest) == (3, True, True)
        session = site.session("s")
        assert site.run("--session", "s", "--yes").status == 3
        assert site.run("--session", "s", "--answer", f"{session.pending[0].id}=Nine.").out == "Nine.\n"
    assert (sent, session.decisions[0].by, model.requests[2].results[0].text) == (["b"], "ann", "Eight.")
    assert [entry.tool_choice for entry in session.entries if isinstance(entry, TurnLimits)] == ["send"]
