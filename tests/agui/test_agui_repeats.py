"""A request that is delivered twice, and a new one that looks like a reconnect."""

import asyncio
import functools
from typing import get_args

import pytest
from agui_client import Client, answers, body, in_loop, post, reloaded
from calling import calls
from scripted import Failure, Reply

from toolring import Agent, ConfigError, DuplicatePrompt, Result, Session, agui, tool
from toolring.agui.endings import MESSAGES, OUTCOMES
from toolring.result import REASONS, WAITS
from toolring.testing import ScriptedModel, call


class Shop:
    def __init__(self, tmp_path):
        self.paid, self.may_end = [], asyncio.Event()
        self.may_end.set()
        self.open = functools.partial(Session.aopen, tmp_path / "s.db", "chat")

    def pay(self, **options):
        @tool(writes=True, **options)
        async def pay() -> str:
            """Pay."""
            self.paid.append(1)
            await self.may_end.wait()
            return "Paid."

        return pay


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


async def paying(shop, approval, replies=("Done.", "Later.")):
    """An agent, and the request that makes it pay: a message, or the answer to an approval."""
    agent, request = Agent(ScriptedModel([call("pay"), *replies]), tools=[shop.pay(approval=approval)]), body("Pay.")
    if approval:
        request = request | {"resume": answers((await post(agent, await shop.open(), request)).interrupts)}
    return agent, request


@pytest.mark.parametrize("approval", [False, True])
@in_loop
async def test_a_repeat_replays_its_own_run_even_after_later_turns(shop, approval):
    agent, request = await paying(shop, approval)
    first = await post(agent, await shop.open(), request)
    assert first.said == [("user", "Pay."), ("tool", "Paid."), ("assistant", "Done.")]
    assert (await post(agent, await shop.open(), request)).events == first.events
    await post(agent, await shop.open(), body("More."))
    stored = (await shop.open()).export("journal")
    assert (await post(agent, await shop.open(), request)).events == first.events
    assert shop.paid == [1] and (await shop.open()).export("journal") == stored


@pytest.mark.parametrize("approval", [False, True])
@in_loop
async def test_deliveries_at_once_and_during_the_run_share_one_run(shop, approval):
    agent, request = await paying(shop, approval)
    shop.may_end.clear()
    sessions = [await shop.open() for _ in range(5)]
    streams = await asyncio.gather(*(agui.respond(agent, request, session=one) for one in sessions[1:]))
    streams.append(await agui.respond(agent, request, session=sessions[0]))
    shop.may_end.set()
    for stream in streams:
        client = await Client().read(stream)
        assert client.said[-1] == ("assistant", "Done.") and client.last["outcome"] == {"type": "success"}
    assert shop.paid == [1]


@in_loop
async def test_a_message_that_came_with_an_answer_is_repeated_before_its_prompt_is_stored(shop):
    agent, request = await paying(shop, approval=True)
    request = body("And thanks.", resume=request["resume"])
    shop.may_end.clear()
    stream = await agui.respond(agent, request, session=await shop.open())
    asyncio.get_running_loop().call_later(0.1, shop.may_end.set)
    again, first = await post(agent, await shop.open(), request), await Client().read(stream)
    assert again.said == first.said and first.said[-2:] == [("user", "And thanks."), ("assistant", "Done.")]
    assert shop.paid == [1]


@pytest.mark.parametrize("take_back", [Session.aundo, Session.awipe])
@in_loop
async def test_a_repeat_neither_runs_nor_shows_a_turn_that_was_taken_back(shop, take_back):
    agent, request = await paying(shop, approval=False)
    await post(agent, await shop.open(), request)
    await take_back(await shop.open())
    assert (await post(agent, await shop.open(), request)).said == [] and shop.paid == [1]


@pytest.mark.parametrize("approval", [False, True])
@in_loop
async def test_a_repeat_replays_a_failure_and_a_client_that_saw_it_goes_on(serve, shop, approval):
    model = serve([calls("pay"), Failure(400), Reply("Done.")])
    agent, session, request = model.agent(tools=[shop.pay(approval=approval)]), Session(), body("Pay.")
    if approval:
        request = body(resume=answers((await post(agent, session, request)).interrupts))
    for _ in range(2):
        client = await post(agent, session, request)
        assert client.last["code"] == "failed" and len(model.requests) == 2
    await post(agent, session, request | {"messages": list(client.messages.values())}, client)
    assert client.said[-1] == ("assistant", "Done.") and shop.paid == [1]


@in_loop
async def test_an_answer_that_staff_gave_first_still_gets_its_run(shop):
    agent, request = await paying(shop, approval=True)
    session = await shop.open()
    await session.aapprove(session.pending[0].id)
    assert (await post(agent, session, request)).said[-1] == ("assistant", "Done.") and shop.paid == [1]


@in_loop
async def test_the_id_makes_a_message_the_same_and_cannot_be_used_for_another():
    agent, session, request = Agent(ScriptedModel(["One.", "Two."])), Session(), body("Hi")
    await post(agent, session, request)
    assert (await post(agent, session, body("Hi"))).said[-1] == ("assistant", "Two.")
    with pytest.raises(ConfigError, match="another message"):
        await post(agent, session, body(messages=[request["messages"][0] | {"content": "Bye"}]))


@in_loop
async def test_a_leftover_event_id_drops_neither_a_new_message_nor_a_new_answer(shop):
    agent = Agent(ScriptedModel(["Hello.", call("pay"), "Done."]), tools=[shop.pay(approval=True)])
    client = await post(agent, session := Session(), body("Hi"))
    await post(agent, session, body("Pay."), client, last_event_id=client.last_id)
    await post(agent, session, body(resume=answers(client.interrupts)), client, last_event_id=client.last_id)
    assert client.said[2:] == [("user", "Pay."), ("tool", "Paid."), ("assistant", "Done.")]


def test_a_prompts_id_is_taken_once_by_every_way_to_run(tmp_path):
    model, session = ScriptedModel(["One.", "Two."]), Session.open(tmp_path / "s.db", "chat")
    agent, stale = Agent(model), Session.open(tmp_path / "s.db", "chat")
    agent.run("Hi", session=session, prompt_id="mail-1")
    stored = Session.open(tmp_path / "s.db", "chat").export("journal")
    for way in (agent.run, agent.start, lambda *args, **options: list(agent.stream(*args, **options))):
        with pytest.raises(DuplicatePrompt, match="mail-1"):
            way("Hi", session=stale, prompt_id="mail-1")
    assert stale.export("journal") == stored and stale.messages[0].id == "mail-1"
    for prompt, prompt_id in [(None, "mail-2"), ("Hi", ""), ("Hi", 2)]:
        with pytest.raises(ConfigError, match="prompt_id"):
            agent.run(prompt, session=session, prompt_id=prompt_id)
    assert agent.run("Hi", session=session, prompt_id="mail-2").text == "Two."


@pytest.mark.parametrize(
    ("returned", "shown"),
    [("a\tb\r\n\n  c", "a\tb\r\n\n  c"), ("a\n" * 15_000, "a\n" * 9_999 + "a…")],
    ids=["", "long"],
)
@in_loop
async def test_a_result_keeps_its_tabs_and_line_breaks(returned, shown):
    def table() -> str:
        """A table."""
        return returned

    client = await post(Agent(ScriptedModel([call("table"), "Done."]), tools=[table]), session := Session(), body("Hi"))
    assert client.said[1] == (await reloaded(session)).said[1] == ("tool", shown)


@in_loop
async def test_an_empty_reply_is_reported_in_the_stream_and_on_a_reload():
    client = await post(Agent(ScriptedModel(["", ""])), session := Session(), body("Hi"))
    assert client.last["code"] == "empty" and (await reloaded(session)).last == client.last


def test_every_stop_has_its_words():
    stops = set(get_args(Result.__annotations__["stop"]))
    assert {*OUTCOMES, *MESSAGES} == stops | {"unfinished", "failed", "login_required"}
    assert {*REASONS, *WAITS} == stops  # The command line and the page show these.


@in_loop
async def test_a_message_whose_key_was_masked_is_still_known_again(serve, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key := "sk-ant-made-up-0123456789")
    model, session, request = serve([Reply("Hello.")]), Session(), body(f"My key is {key}.")
    first = await post(model.agent(), session, request)
    assert (await post(model.agent(), session, request)).events == first.events and len(model.requests) == 1
