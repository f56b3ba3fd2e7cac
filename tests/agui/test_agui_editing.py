"""Regenerating an answer, and editing an earlier message."""

import asyncio
import base64
import itertools

import pytest
from agui_client import body, in_loop, post, reloaded
from agui_fixtures import opened as opened

from toolring import Agent, ConfigError, tool
from toolring.events import Prompt
from toolring.testing import ScriptedModel, call
from toolring.toolbox import aupload


def counting():
    """Each answer has its number, and the prompts that the model was sent."""
    numbers = itertools.count(1)

    def reply(seen):
        return f"{next(numbers)}: {' '.join(one.text for one in seen.messages if isinstance(one, Prompt))}"

    return Agent(ScriptedModel(itertools.repeat(reply)))


async def chat(agent, opened, *prompts):
    for prompt in prompts:
        client = await post(agent, await opened(), body(prompt))
    return client, list(client.messages.values())


@pytest.mark.parametrize(
    ("rewrite", "answer"),
    [
        (lambda held: held[:5], "4: a b c"),
        (lambda held: held[:1], "4: a"),
        (lambda held: [*held[:2], held[2] | {"content": "B"}], "4: a B"),
        (lambda held: [*held[:2], *body("B")["messages"]], "4: a B"),
    ],
    ids=["regenerate", "regenerate the first", "edit", "edit under a new id"],
)
@in_loop
async def test_later_turns_are_taken_back_and_any_number_of_deliveries_run_once(opened, rewrite, answer):
    _, held = await chat(agent := counting(), opened, "a", "b", "c")
    request, sessions = body(messages=rewrite(held)), [await opened() for _ in range(4)]
    clients = await asyncio.gather(*(post(agent, one, request) for one in sessions[:3]))
    clients.append(await post(agent, sessions[3], request | {"runId": "another"}))
    for client in [*clients, await reloaded(await opened())]:
        assert client.said[-1] == ("assistant", answer) and len(client.said) == len(request["messages"]) + 1
    again = await post(agent, await opened(), body(messages=list(clients[0].messages.values())[:-1]))
    assert again.said[-1] == ("assistant", answer.replace("4", "5"))


@in_loop
async def test_a_page_that_is_out_of_date_takes_nothing_back(opened):
    _, held = await chat(agent := counting(), opened, "a", "b")
    await chat(agent, opened, "c")
    client = await post(agent, await opened(), body(messages=[*held, *body("d")["messages"]]))
    assert client.said[-1] == ("assistant", "4: a b c d")
    await (await opened()).awipe()
    with pytest.raises(ConfigError, match="no longer in the conversation"):
        await post(agent, await opened(), body(messages=held[:3]))


@in_loop
async def test_a_reconnect_is_no_request_to_regenerate_and_a_leftover_event_id_is_no_reconnect(opened):
    client, held = await chat(agent := counting(), opened, "a")
    for event_id, answer in [("1", "1: a"), (client.last_id, "2: a")]:
        again = await post(agent, await opened(), body(messages=held[:1]), last_event_id=event_id)
        assert again.said[-1] == ("assistant", answer)


@pytest.mark.parametrize(
    ("options", "in_child", "runs"),
    [
        ({}, False, 1),
        ({}, True, 1),
        ({"idempotent": True, "writes": True}, False, 1),
        ({"idempotent": True}, False, 2),
    ],
)
@in_loop
async def test_only_a_turn_with_no_side_effects_is_run_again(opened, options, in_child, runs):
    ran = []

    @tool(**options)
    def act() -> None:
        """Act."""
        ran.append(1)

    agent = Agent(ScriptedModel([call("act"), "Done."] * 2), tools=[act])
    if in_child:
        agent = Agent(ScriptedModel([call("ask_agent", task="Act."), "Done."]), tools=[agent])
    before, held = await chat(agent, opened, "Act.")
    for content in ("Act.", "Act now.")[: 3 - runs]:
        client = await post(agent, await opened(), body(messages=[held[0] | {"content": content}]))
        assert len(ran) == runs and client.said == before.said
        assert client.last.get("code") == (None if runs == 2 else "side_effects")


@in_loop
async def test_an_upload_is_not_lost_to_an_edit(opened):
    _, held = await chat(agent := counting(), opened, "a")
    await aupload(await opened(), "notes.txt", b"Mine.")
    client = await post(agent, await opened(), body(messages=[held[0] | {"content": "A"}]))
    assert client.last["code"] == "side_effects" and list((await opened()).files.values()) == [b"Mine."]


@in_loop
async def test_the_turns_come_back_if_no_run_starts(opened, monkeypatch):
    before, held = await chat(agent := counting(), opened, "a", "b")
    with pytest.raises(ConfigError, match="max_steps"):
        await post(agent, await opened(), body(messages=held[:1]), max_steps=0)
    monkeypatch.setattr("toolring.agui.prompts.MOST_TURNS_BACK", 1)
    with pytest.raises(ConfigError, match="Only the latest 1 messages"):
        await post(agent, await opened(), body(messages=held[:1]))
    assert (await reloaded(await opened())).messages == before.messages


@in_loop
async def test_an_edit_withdraws_a_call_that_waits_for_approval(opened):
    @tool(approval=True)
    def refund() -> None:
        """Refund."""

    agent = Agent(ScriptedModel([call("refund"), "Fine."]), tools=[refund])
    client, held = await chat(agent, opened, "Refund.")
    cancelled = [{"interruptId": client.interrupts[0]["id"], "status": "cancelled"}]
    request = body(messages=[held[0] | {"content": "Never mind."}], resume=cancelled)
    for _ in range(2):
        assert (await post(agent, await opened(), request)).said == [("user", "Never mind."), ("assistant", "Fine.")]
    assert (await opened()).pending == []


@pytest.mark.parametrize("text", ["What?", "Who?"])
@in_loop
async def test_an_image_stays_with_its_message(opened, text):
    image = {"type": "image", "source": {"type": "data", "value": base64.b64encode(b"\x89PNG cat").decode()}}
    agent = Agent(model := ScriptedModel(["A cat.", "Tom."]))
    _, held = await chat(agent, opened, [{"type": "text", "text": "What?"}, image])
    await post(agent, await opened(), body(messages=[held[0] | {"content": f"{text}\n(attachment)"}]))
    [prompt] = model.requests[1].messages
    assert (prompt.text, prompt.parts[1].data) == (text, b"\x89PNG cat")


@pytest.mark.parametrize("undone", [1, 2])
@in_loop
async def test_a_regenerate_whose_process_died_after_its_undo_runs_when_it_comes_again(opened, undone):
    _, held = await chat(agent := counting(), opened, "a", "b", "c")
    for _ in range(undone):
        await (await opened()).aundo()
    assert (await post(agent, await opened(), body(messages=held[:3]))).said[-1] == ("assistant", "4: a b")


@in_loop
async def test_an_undone_turn_is_not_run_again_if_it_had_side_effects_or_its_history_is_gone(opened):
    def pay() -> str:
        """Pay."""
        return "Paid."

    _, held = await chat(agent := Agent(ScriptedModel(["Hi.", call("pay"), "Done."]), tools=[pay]), opened, "a", "b")
    await (await opened()).aundo()
    assert (await post(agent, await opened(), body(messages=held[:3]))).last["code"] == "side_effects"
    await (await opened()).aundo()
    with pytest.raises(ConfigError, match="no longer in the conversation"):
        await post(agent, await opened(), body(messages=held[:3]))
