"""However a run ends, what it did and what it cost are in the journal."""

import asyncio
import json
import logging
import sys
import threading
import time

import pytest
from scripted import Call, Failure, Reply, sse

from toolring import Agent, Price, ProviderError, Session, ToolError, Usage, events, tool
from toolring import Call as AskedCall
from toolring.messages import Text
from toolring.testing import ScriptedModel, call


def journal(session):
    return [json.loads(line) for line in session.export("journal").splitlines()]


class Stalling:
    """A provider that sends these events, and then stays silent. Its later replies come whole."""

    name, window, secrets = "own:model", None, ()

    def __init__(self, *first):
        self.first, self.requests = first, []

    async def ask(self, request, emit):
        self.requests.append(list(request.messages))
        if len(self.requests) > 1:
            return events.Reply((Text("All of it."),), usage=Usage(10, 3), model=self.name)
        for event in self.first:
            emit(event)
        emit(events.Progress("stalled"))
        await asyncio.Event().wait()
        return None


def cancelled_when_stalled(model, session):
    agent = Agent(model, price=Price(2, 10))
    for event in agent.stream("Tell me a story.", session=session):
        if isinstance(event, events.Progress):
            session.cancel()
    return agent, event


def test_a_cancelled_reply_keeps_its_text_and_is_billed(tmp_path):
    session = Session.open(tmp_path / "s.db")
    model = Stalling(events.TextDelta("Void."), events.Retrying("cut", 0), events.TextDelta("Once upon "))
    agent, result = cancelled_when_stalled(model, session)
    assert (result.stop, result.text) == ("cancelled", "Once upon ")
    assert result.cost == Session.open(tmp_path / "s.db", session.id).bill().total > 0
    assert session.messages[-1].text == "Once upon "
    assert "Once upon" in session.export("markdown")
    agent.run("Shorter.", session=session)
    assert [message.text for message in model.requests[1]] == ["Tell me a story.", "Once upon ", "Shorter."]
    assert sum(part.dollars for part in session.bill().parts.values()) == pytest.approx(session.bill().total)


def test_going_on_after_a_cancelled_reply_gives_a_whole_answer():
    session, model = Session(), Stalling(events.TextDelta("Once upon "))
    agent, _ = cancelled_when_stalled(model, session)
    assert agent.run(session=session).text == "All of it."
    assert [message.text for message in session.messages] == ["Tell me a story.", "All of it."]
    assert len(session.bill().requests) == 2


@pytest.mark.parametrize(("came", "billed"), [((events.ThinkingDelta("Hm. " * 50),), True), ((), False)])
def test_a_reply_cancelled_before_its_text_is_billed_if_it_had_begun(came, billed):
    _, result = cancelled_when_stalled(Stalling(*came), Session())
    assert (result.cost > 0, len(result.session.messages)) == (billed, 1)


def test_an_error_is_recorded_as_the_ending_without_the_key(serve):
    model, session = serve([Failure(401, message="Bad key scripted-key-0123456789"), Reply("Hello.")]), Session()
    with pytest.raises(ProviderError):
        model.agent().run("Hi.", session=session)
    ending = journal(session)[-1]
    assert (ending["kind"], ending["error"], ending["status"]) == ("Failed", "ProviderError", 401)
    assert "Bad key" in ending["message"]
    assert model.key not in ending["message"]
    assert model.agent().run(session=session).text == "Hello."


def test_a_hook_that_raises_and_a_closed_stream_record_their_endings():
    session = Session()
    with pytest.raises(ZeroDivisionError):
        Agent(ScriptedModel([]), before_request=lambda ctx: 1 / 0).run("Hi.", session=session)
    assert journal(session)[-1]["error"] == "ZeroDivisionError"
    stream = Agent(Stalling()).stream(session=session)
    next(event for event in stream if isinstance(event, events.Progress))
    stream.close()
    assert journal(session)[-1] == {"kind": "Stopped", "stop": "cancelled"}


def slow_writer(kind, written, **options):
    began = threading.Event()

    def blocking():
        began.set()
        written.append("first half")
        time.sleep(0.7)
        written.append("second half")
        return "saved"

    async def awaiting():
        began.set()
        written.append("first half")
        await asyncio.sleep(0.7)
        written.append("second half")
        return "saved"

    return tool(blocking if kind == "sync" else awaiting, name="save", **options), began


@pytest.mark.parametrize("kind", ["sync", "async"])
@pytest.mark.parametrize("options", [{"writes": True}, {"approval": True}])
@pytest.mark.slow
def test_closing_a_stream_lets_a_write_end_and_journals_it(kind, options):
    written, session = [], Session()
    save, began = slow_writer(kind, written, **options)
    model = ScriptedModel([call("save"), "Done."])
    agent, prompt = Agent(model, tools=[save]), "Save."
    if "approval" in options:
        session.approve(agent.run(prompt, session=session).pending[0].id)
        prompt = None
    stream = agent.stream(prompt, session=session)
    next(event for event in stream if isinstance(event, events.CallStarted))
    began.wait()
    stream.close()
    assert written == ["first half", "second half"]
    assert agent.run(session=session).text == "Done."
    assert [(result.text, result.unknown) for result in model.requests[1].results] == [("saved", False)]


def test_a_write_ends_however_often_its_task_is_cancelled():
    written, session = [], Session()
    save, began = slow_writer("async", written, writes=True)

    async def main():
        task = asyncio.create_task(Agent(ScriptedModel([call("save")]), tools=[save]).arun("Save.", session=session))
        await asyncio.to_thread(began.wait)
        while not task.done():
            task.cancel()
            await asyncio.sleep(0.05)
        return task.cancelled()

    assert asyncio.run(main())
    assert [entry["kind"] for entry in journal(session)[-2:]] == ["ToolResult", "Stopped"]


def test_a_write_that_outlasts_its_time_has_an_unknown_outcome(monkeypatch):
    @tool(writes=True)
    async def save():
        session.cancel()
        await asyncio.Event().wait()

    monkeypatch.setattr("toolring._util.cancellation.WRITE_GRACE_SECONDS", 0.05)
    session, model = Session(), ScriptedModel([call("save"), "Done."])
    agent = Agent(model, tools=[save])
    assert agent.run("Save.", session=session).stop == "cancelled"
    agent.run(session=session)
    assert model.requests[1].results[0].unknown


def test_calls_that_share_an_id_each_get_their_result():
    class Careless:
        name, window, secrets = "own:model", None, ()

        async def ask(self, request, emit):
            calls = tuple(AskedCall(id, "double", {"n": n}) for n, id in enumerate(["same", "same", ""]))
            return events.Reply(calls if len(request.messages) < 5 else (Text("Done."),))

    def double(n: int):
        return n * 2

    messages = Agent(Careless(), tools=[double]).run("Go.").session.messages
    calls = [*messages[1].calls, *messages[3].calls]
    results = [*messages[2].results, *messages[4].results]
    assert len({one.id for one in calls} - {""}) == 6
    assert [(r.call_id, r.text) for r in results] == [(one.id, str(one.arguments["n"] * 2)) for one in calls]


@pytest.mark.parametrize("inside_a_loop", [False, True])
@pytest.mark.parametrize("error", [SystemExit, KeyboardInterrupt])
def test_an_exit_in_a_task_of_a_tool_does_not_end_the_shared_loop(error, inside_a_loop):
    async def leave():
        raise error

    async def parse():
        await asyncio.gather(leave())

    def run():
        return Agent(ScriptedModel([call("parse"), "Went on."]), tools=[parse]).run("Go.")

    async def blocking_a_loop():
        return run()

    result = asyncio.run(blocking_a_loop()) if inside_a_loop else run()
    assert result.session.messages[2].results[0].is_error
    assert Agent(ScriptedModel(["Still here."])).run("Hi.").text == "Still here."


def test_a_crash_is_logged_with_its_traceback_and_no_key(serve, caplog):
    def broken(how: str):
        if how == "politely":
            raise ToolError("No such order.")
        if how == "exit":
            sys.exit(2)
        raise RuntimeError(model.key if how == "leaking" else "boom")

    hows = ["politely", "exit", "leaking", "plainly"]
    model = serve([*(Reply(calls=[Call("broken", {"how": how})]) for how in hows), Reply("Done.")])
    with caplog.at_level(logging.WARNING, "toolring"):
        model.agent(tools=[broken]).run("Go.")
    assert caplog.text.count("Traceback") == caplog.text.count("The tool broken crashed") == 3
    assert caplog.text.count(", in broken") == 3
    assert model.key not in caplog.text
    assert "No such order" not in caplog.text


def test_a_cancelled_stream_is_billed_by_the_count_that_it_began_with():
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 5000, "cache_read_input_tokens": 70}}}
    block = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Once"}}

    async def main():
        async def answer(reader, writer):
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + sse(start, block).body.encode()
            )
            await reader.read()
            writer.close()

        async with await asyncio.start_server(answer, "127.0.0.1") as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async for event in Agent("anthropic:claude-sonnet-5-6", base_url=url).astream("Hi.", session=session):
                if isinstance(event, events.TextDelta):
                    session.cancel()
            return event

    session = Session()
    result = asyncio.run(main())
    assert (result.text, result.usage.input_tokens, result.usage.cache_read_tokens) == ("Once", 5070, 70)
