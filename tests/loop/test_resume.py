"""Going on with a session: after a stop, on another provider, from an old file, and with its cached results."""

import asyncio
import itertools
import json
import sqlite3
import threading
import time
from contextlib import closing

import pytest
from paths import FIXTURES
from scripted import WIRES, Call, Failure, Reply

from toolring import ConfigError, Context, ProviderError, Session, SessionBusy, ToolError, tool
from toolring.journal.stores.memory import MemoryStore

FIXTURE = FIXTURES / "format-1.sql"


def asks(name, **args):
    return Reply(calls=[Call(name, args)])


def hanging(runs, **options):
    """A tool whose first call is interrupted."""

    @tool(**options)
    async def charge(cents: int, ctx: Context):
        runs.append(ctx.call_id)
        if len(runs) == 1:
            ctx.session.cancel()
            await asyncio.Event().wait()
        return "charged"

    return charge


@pytest.mark.parametrize("prompt", [None, "What happened?"])
def test_an_interrupted_call_is_not_run_again_without_a_yes(serve, wire, tmp_path, prompt):
    model, runs = serve([asks("charge", cents=5), asks("charge", cents="5"), Reply("Done.")], wire), []
    agent = model.agent(tools=[hanging(runs)])
    assert agent.run("Pay.", session=Session.open(tmp_path / "db", "s")).stop == "cancelled"

    result = agent.run(prompt, session=Session.open(tmp_path / "db", "s"))
    assert "Outcome unknown" in model.requests[1].results[0].text
    assert (result.stop, len(runs)) == ("approval", 1)
    result.session.approve(result.pending[0].id)
    assert (agent.run(session=result.session).text, len(runs)) == ("Done.", 2)


def test_the_doubt_covers_only_that_call_and_that_turn(serve):
    script = [asks("charge", cents=5), asks("charge", cents=6), Reply("Unsure."), asks("charge", cents=5), Reply("Ok.")]
    agent, session = serve(script).agent(tools=[hanging(runs := [])]), Session()
    stops = [agent.run(prompt, session=session).stop for prompt in ("Pay.", None, "It failed. Pay again.")]
    assert (stops, len(runs)) == (["cancelled", "done", "done"], 3)


def test_an_idempotent_call_runs_again_under_the_same_id(serve):
    model = serve([asks("charge", cents=5), Reply("Done.")])
    agent = model.agent(tools=[hanging(runs := [], idempotent=True)])
    agent.run(session=agent.run("Pay.").session)
    (result,) = model.requests[1].results
    assert (result.text, runs) == ("charged", [result.id] * 2)


def test_an_interrupted_call_to_a_tool_that_has_gone_is_still_unknown(serve):
    model = serve([asks("charge", cents=5), Reply("Done.")])
    model.agent().run(session=model.agent(tools=[hanging([], idempotent=True)]).run("Pay.").session)
    assert "Outcome unknown" in model.requests[1].results[0].text


@pytest.mark.parametrize("prompt", [None, "Again."])
def test_a_session_goes_on_after_the_provider_fails(serve, wire, prompt):
    runs, session = ["no hang"], Session()
    model = serve([asks("charge", cents=5), Failure(400), Reply("Done.")], wire)
    with pytest.raises(ProviderError):
        model.agent(tools=[hanging(runs)]).run("Pay.", session=session)
    assert model.agent(tools=[hanging(runs)]).run(prompt, session=session).text == "Done."
    assert (model.requests[2].results[0].text, len(runs)) == ("charged", 2)


def test_going_on_with_a_finished_or_empty_session_sends_nothing(serve):
    agent = serve([Reply("Hello.")]).agent()
    again = agent.run(session=agent.run("Hi.").session)
    assert (again.text, again.stop, again.steps) == ("Hello.", "done", 0)
    with pytest.raises(ConfigError, match="nothing to go on with"):
        agent.run(session=Session())


def test_a_second_run_in_a_live_session_is_refused(serve):
    entered, leave = threading.Event(), threading.Event()

    def wait():
        entered.set()
        leave.wait()

    agent, session = serve([asks("wait"), Reply("Done.")]).agent(tools=[wait]), Session()
    first = threading.Thread(target=agent.run, args=["First."], kwargs={"session": session})
    first.start()
    entered.wait()
    with pytest.raises(SessionBusy):
        agent.run("Second.", session=session)
    leave.set()
    first.join()
    assert [type(message).__name__ for message in session.messages] == ["Prompt", "Reply", "Results", "Reply"]


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(WIRES, 2)))
def test_another_provider_gets_text_calls_and_results_but_no_reasoning(serve, tmp_path, first, second):
    def weather(city: str):
        return "light rain"

    thought = Reply("Looking.", [Call("weather", {"city": "Paris"})], thinking="private thought")
    home, away = serve([thought, Reply("Back.")], first), serve([Reply("Away.")], second)
    for model, prompt in ((home, "Umbrella?"), (away, None), (home, "And now?")):
        model.agent(tools=[weather], max_steps=1).run(prompt, session=Session.open(tmp_path / "db", "s"))
    abroad, back = json.dumps(away.requests[0].body), json.dumps(home.requests[1].body)
    assert all(text in abroad for text in ("Umbrella?", "Looking.", "Paris", "light rain"))
    assert "private thought" not in abroad
    assert "Away." in back
    assert first != "anthropic" or "private thought" in back


def test_a_store_of_format_1_opens_and_goes_on(serve, wire, tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        db.executescript(FIXTURE.read_text())
    session = Session.open(tmp_path / "db", "old")
    kinds = {json.loads(line)["kind"] for line in session.export("journal").splitlines()}
    assert kinds >= {
        *("Setup", "Cut", "Prompt", "Note", "Reply", "ApprovalAsked", "Decided", "CallStarted", "CallRevised"),
        *("ToolResult", "StepClosed", "FileChanged", "DiskChanged", "DiskMoved", "Stopped", "Remembered"),
        *("Wiped", "Undone", "Forked"),
    }
    assert Session.open(tmp_path / "db", "queued")._journal.entries[0].prompt.text == "Hello."
    assert session.files == {"notes.txt": "café\n".encode()}
    assert session.messages[0].parts[1].data.startswith(b"\x89PNG")
    assert [(call.id, call.arguments) for call in session.pending] == [("toolu_4", {"cents": 3})]

    model, runs = serve([Reply("Done.")], wire), ["no hang"]
    session.approve("toolu_4")
    assert model.agent(tools=[hanging(runs, approval=True)]).run(session=session).text == "Done."
    finished, crashed, approved = (result.text for result in model.requests[0].results)
    assert (finished, "Outcome unknown" in crashed, approved, runs[1:]) == ("charged", True, "charged", ["toolu_4"])
    assert (session.undo().prompt, session.undo().restored, session.files) == ("Pay three.", ["notes.txt"], {})


class Rates:
    """A cached tool, and a model that makes the calls that the prompt lists."""

    def __init__(self, serve, timeout=None, **settings):
        self.runs = []

        @tool(cache=60, timeout=timeout)
        async def rate(code: str, days: int = 1):
            self.runs.append(code)
            await asyncio.sleep(60 if code == "slow" else 0)
            if code == "bad":
                raise ToolError("No such code.")
            return f"rate {len(self.runs)}"

        def script(request):
            return Reply("Ok.", [Call("rate", args) for args in json.loads(request.prompt or "[]")])

        self.model = serve(script)
        self.agent = self.model.agent(tools=[rate], **settings)

    def ask(self, session, *calls):
        self.stop = self.agent.run(json.dumps(calls or [{"code": "EUR"}]), session=session).stop
        return [result.text for result in self.model.requests[-1].results]


def test_a_cached_result_is_reused_for_arguments_that_mean_the_same(serve, tmp_path):
    rates = Rates(serve)
    assert rates.ask(Session.open(tmp_path / "db", "s")) == ["rate 1"]
    calls = {"days": "1", "code": "EUR"}, {"code": "EUR"}, {"code": "EUR", "days": 2}
    assert rates.ask(Session.open(tmp_path / "db", "s"), *calls) == ["rate 1", "rate 1", "rate 2"]


def test_equal_calls_in_flight_are_joined(serve):
    rates = Rates(serve)
    assert rates.ask(Session(), *[{"code": "EUR"}] * 100) == ["rate 1"] * 100


def test_errors_are_never_cached(serve):
    rates, session = Rates(serve), Session()
    for _ in range(2):
        assert rates.ask(session, {"code": "bad"}, {"code": "bad"}) == ["No such code."] * 2
    assert len(rates.runs) == 4


def test_an_unknown_outcome_is_not_cached_though_a_hook_rewords_it(serve):
    rates, session = Rates(serve, timeout=0.01, after_tool=lambda call, result, ctx: "No news."), Session()
    assert [rates.ask(session, {"code": "slow"}) for _ in range(2)] == [["No news."]] * 2
    assert len(rates.runs) == 2


def test_a_cached_result_expires_and_reuse_does_not_renew_it(serve, monkeypatch):
    rates, session, now = Rates(serve), Session(), time.time
    rates.ask(session)
    answers = []
    for later in (40, 80):
        monkeypatch.setattr(time, "time", lambda later=later: now() + later)
        answers += rates.ask(session)
    assert answers == ["rate 1", "rate 2"]


def test_the_cache_holds_nothing_of_other_sessions_or_of_what_was_undone_or_wiped(serve):
    rates, store = Rates(serve), MemoryStore()
    one, other = Session.open(store, "one"), Session.open(store, "other")
    assert rates.ask(one) + rates.ask(other) == ["rate 1", "rate 2"]
    one.undo()
    other.wipe()
    assert rates.ask(one) + rates.ask(other) == ["rate 3", "rate 4"]
