"""With `check_output`, only an accepted answer is shown, by whichever door."""

import asyncio
import contextlib
import subprocess
import sys
from dataclasses import asdict

import pytest
from agui_client import Client, body, reloaded
from cli_driver import toolring
from scripted import Call, Reply

from toolring import Agent, Result, Session, agui, events
from toolring._util.home import default_store
from toolring.testing import ScriptedModel, call

SECRET = "hunter2"


def look():
    return "18°C"


def no_secret(answer, ctx):
    return SECRET not in answer


def script():
    return [
        Reply(f"{SECRET} first", [Call("look")], thinking=SECRET),
        Reply(f"It is {SECRET}", thinking=SECRET),
        Reply("Mild today.", thinking=SECRET),
    ]


def all_of(stream):
    """Every field of every event, also those that repr leaves out."""
    return repr([event.text if isinstance(event, Result) else asdict(event) for event in stream])


def test_a_stream_has_the_accepted_answer_and_the_model_has_all(serve, every_wire):
    model = serve(script(), every_wire)
    *stream, result = model.agent(tools=[look], check_output=no_secret).stream("Weather?")
    assert SECRET not in all_of(stream)
    assert [event.text for event in stream if isinstance(event, events.TextDelta)] == ["Mild today."]
    replies = [event for event in stream if isinstance(event, events.Reply)]
    assert [(reply.text, len(reply.calls)) for reply in replies] == [("", 1), ("", 0), ("Mild today.", 0)]
    assert result.text == result.output == "Mild today."
    assert f"It is {SECRET}" in str(model.requests[2].body)
    assert f"It is {SECRET}" in repr(result.session.messages)


@pytest.mark.parametrize(
    ("said", "options", "stop"),
    [
        ([Reply(SECRET)] * 4, {}, "stuck"),
        ([Reply(SECRET)], {"max_steps": 1}, "max_steps"),
        ([Reply(SECRET, [Call("look")])], {"max_steps": 1}, "max_steps"),
        ([Reply(SECRET, stop="pause_turn")], {"max_steps": 1}, "max_steps"),
        ([Reply(SECRET, stop="max_tokens")], {}, "cut_off"),
    ],
)
def test_a_run_that_stops_early_has_no_text(serve, said, options, stop):
    *stream, result = serve(said).agent(tools=[look], check_output=no_secret, **options).stream("Weather?")
    assert (result.stop, result.text) == (stop, "")
    assert SECRET not in all_of(stream) + result.session.export("markdown")


def test_text_before_a_pause_is_shown_with_the_answer(serve):
    agent = serve([Reply("One.", stop="pause_turn"), Reply(" Two.")]).agent(check_output=no_secret)
    result = agent.run("Go.")
    assert result.text == "One. Two."
    assert asyncio.run(reloaded(result.session)).said == [("user", "Go."), ("assistant", "One. Two.")]


def test_a_summary_is_held_back(serve):
    model = serve(lambda request: Reply(SECRET if "Write the notes" in request.prompt else "Quite so. " * 150))
    agent, session = model.agent(window=4000, check_output=no_secret), Session()
    stream = [event for number in range(12) for event in agent.stream(f"Question {number}.", session=session)]
    assert SECRET in repr(session.messages)
    assert SECRET not in all_of(stream)


@pytest.mark.parametrize("during", ["reply", "check"])
def test_a_cancel_shows_nothing_unchecked(during):
    session = Session()

    async def cancelled(*_):
        session.cancel()
        await asyncio.sleep(60)

    class Model(ScriptedModel):
        async def ask(self, request, emit):
            reply = await super().ask(request, emit)
            return await cancelled() if during == "reply" else reply

    *stream, result = Agent(Model([SECRET]), check_output=cancelled).stream("Hi.", session=session)
    assert (result.stop, result.text, session.messages[-1].text) == ("cancelled", "", SECRET)
    assert SECRET not in all_of(stream) + session.export("markdown") + repr(asyncio.run(reloaded(session)).events)


@pytest.mark.parametrize(("said", "told"), [([SECRET] * 4, "stopped early (stuck)"), ([SECRET, "Mild."], "Mild.")])
def test_a_parent_gets_only_a_childs_accepted_answer(said, told):
    parent = ScriptedModel([call("ask_agent", task="Weather?"), "Done."])
    child = Agent(ScriptedModel(said), check_output=no_secret)
    *stream, result = Agent(parent, tools=[child.as_tool()]).stream("Go.")
    assert told in parent.requests[1].results[0].text
    assert SECRET not in all_of(stream) + repr(parent.requests) + result.session.export("markdown")


def test_agui_live_after_a_reconnect_and_on_reload(serve):
    expected = [("user", "Hi"), ("tool", "18°C"), ("assistant", "Mild today.")]

    async def drop_after(count):
        session, agent = Session(), serve(script()).agent(tools=[look], check_output=no_secret)
        stream = await agui.respond(agent, body("Hi"), session=session)
        client = await Client().read(stream, until=lambda client: len(client.events) == count)
        if client.last["type"] != "RUN_FINISHED":
            await client.read(await agui.follow(session, last_event_id=client.last_id))
        again = await reloaded(session)
        assert client.said == again.said == expected
        assert SECRET not in repr(client.events + again.events)
        return client

    whole = asyncio.run(drop_after(None))
    assert (whole.count("MESSAGES_SNAPSHOT"), whole.count("TEXT_MESSAGE_CONTENT")) == (1, 1)
    for count in range(2, len(whole.events)):
        asyncio.run(drop_after(count))


CHECKING = """
import sys
from toolring import Agent, Session
from toolring.testing import ScriptedModel

def check(answer, ctx):
    print("checking", flush=True)
    return input() == "yes"

Agent(ScriptedModel(sys.argv[2:]), check_output=check).run("Hi", session=Session.open(sys.argv[1], "s"))
"""


@contextlib.contextmanager
def checking_elsewhere(*said):
    command = [sys.executable, "-c", CHECKING, str(default_store()), *said]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        assert other.stdout.readline() == "checking\n"
        yield other


def test_another_process_follows_only_the_accepted_answer():
    async def follow(other):
        stream = await agui.follow(Session.open(default_store(), "s"))
        other.stdin.write("no\nyes\n")
        other.stdin.flush()
        return await Client().read(stream)

    with checking_elsewhere(SECRET, "Mild.") as other:
        client = asyncio.run(follow(other))
    assert client.said == [("user", "Hi"), ("assistant", "Mild.")]
    shown = toolring("show", "s").out
    assert "Mild." in shown and "Held back" in shown and SECRET not in shown + repr(client.events)


@pytest.mark.parametrize(("said", "requests"), [(SECRET, 1), ("Mild.", 0)])
def test_a_reply_that_a_crash_left_unchecked_is_checked_by_the_next_run(said, requests):
    with checking_elsewhere(said) as other:
        other.kill()
    session = Session.open(default_store(), "s")
    client = asyncio.run(reloaded(session))
    assert (client.said, client.last["code"]) == ([("user", "Hi")], "unfinished")
    assert said not in toolring("show", "s").out

    model = ScriptedModel(["Mild."])
    *stream, result = Agent(model, check_output=no_secret).stream(session=session)
    assert (result.text, len(model.requests)) == ("Mild.", requests)
    assert events.TextDelta("Mild.") in stream
    assert asyncio.run(reloaded(session)).said == [("user", "Hi"), ("assistant", "Mild.")]
