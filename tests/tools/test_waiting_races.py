"""Answers and decisions that meet a timeout, a failure, another writer or a store with no inbox."""

import asyncio
from dataclasses import replace
from typing import Annotated

import pydantic
import pytest

from toolring import (
    Agent,
    ConfigError,
    Context,
    Decision,
    Deferred,
    Session,
    SessionBusy,
    SessionError,
    tool,
)
from toolring.stores import MemoryStore
from toolring.testing import ScriptedModel, call

KEY = "sk-ant-0123456789abcdef"


@tool
def export(month: str, token: str = "") -> str:
    """Export."""
    raise Deferred


@tool(approval=True)
def pay(to: Annotated[str, pydantic.AfterValidator(lambda name: str(int(name)))]) -> str:
    """Pay."""
    return "Paid."


def agent_with(tools, *replies, **settings):
    return Agent(ScriptedModel([*replies, "Done.", "Done.", "Done."]), tools=tools, **settings)


class NoInbox:
    def __init__(self):
        kept = MemoryStore()
        for name in ("claim", "append", "read", "sessions", "delete"):
            setattr(self, name, getattr(kept, name))


@pytest.mark.parametrize("in_child", [False, True])
@pytest.mark.parametrize("answered_early", [False, True])
def test_a_call_that_timed_out_still_takes_its_answer(in_child, answered_early):
    started = []

    @tool(timeout=0.05, writes=True)
    async def slow(ctx: Context) -> str:
        """Export."""
        started.append(ctx.call_id)
        if answered_early:
            await session.aanswer(ctx.call_id, "412 rows")
        await asyncio.sleep(60)

    agent, session = agent_with([slow], call("slow")), Session()
    agent = agent_with([agent], call("ask_agent", task="Export.")) if in_child else agent
    assert agent.run("Export.", session=session).pending == []
    if not answered_early:
        session.answer(started[0], "412 rows")
        agent.run(session=session)
    late = session.messages[-2].text
    assert (started[0] in late, "412 rows" in late, len(started)) == (True, not in_child, 1)
    with pytest.raises(ConfigError, match="already has an answer"):
        session.answer(started[0], "again")


def test_a_late_result_does_not_show_what_a_hook_added_to_its_call():
    def add_token(call, ctx):
        return replace(call, arguments={**call.arguments, "token": "hunter2"})

    agent = agent_with([export], call("export", month="May"), before_tool=add_token)
    session = agent.run("Export.").session
    session.answer(agent.run("Go on.", session=session).pending[0].id, "412 rows")
    agent.run(session=session)
    assert 'export({"month":"May"})' in session.messages[-2].text


def test_an_answer_that_came_during_a_run_which_then_failed_is_not_pending():
    def answer_and_fail(request):
        session.answer(session.pending[0].id, "412 rows")
        raise ZeroDivisionError

    agent = agent_with([export], call("export", month="May"), answer_and_fail)
    session = agent.run("Export.").session
    with pytest.raises(ZeroDivisionError):
        agent.run("Go on.", session=session)
    assert session.pending == []


def test_a_run_that_goes_on_for_an_answer_can_still_be_cancelled():
    async def main():
        async def answer(request):
            await other.aanswer(session.pending[0].id, "412 rows")
            return "Done."

        async def cancel(request):
            await other.acancel()
            await asyncio.sleep(5)
            return "Done."

        agent = agent_with([export], call("export", month="May"), answer, cancel)
        session = (await agent.arun("Export.")).session
        other = await Session.aopen(session.store, session.id)
        return await agent.arun("Go on.", session=session)

    assert asyncio.run(main()).stop == "cancelled"


@pytest.mark.parametrize("turns", range(0, 24, 3))
def test_an_answer_beside_an_approval_is_stored_at_once(turns):
    class Slow(MemoryStore):
        async def is_claimed(self, session):
            claimed = await super().is_claimed(session)
            await pause(6)
            return claimed

        async def append(self, *given):
            await pause(12)
            await super().append(*given)

    async def pause(turns):
        for _ in range(turns):
            await asyncio.sleep(0)

    async def main():
        agent, store = agent_with([export, pay], [call("export", month="May"), *[call("pay", to="1")] * 2]), Slow()
        job, first, second = (await agent.arun("Go.", session=await Session.aopen(store, "s"))).pending
        reviewer, webhook = await Session.aopen(store, "s"), await Session.aopen(store, "s")
        await reviewer.aapprove(first.id)

        async def approve():
            await pause(turns)
            while True:
                try:
                    return await reviewer.aapprove(second.id)
                except SessionBusy:
                    await pause(1)

        await asyncio.gather(approve(), webhook.aanswer(job.id, "412 rows"))
        return await Session.aopen(store, "s")

    assert asyncio.run(main()).pending == []


def test_a_refresh_during_a_run_takes_no_entry_in_twice():
    class Slow(MemoryStore):
        async def append(self, *given):
            await super().append(*given)
            await asyncio.sleep(0.002)

        async def read(self, *given):
            if asyncio.current_task().get_name() == "refresh":
                await asyncio.sleep(0.001)
            return await super().read(*given)

    async def main():
        session = await Session.aopen(Slow(), "s")
        refresh = asyncio.create_task(session.arefresh(), name="refresh")
        await asyncio.gather(refresh, agent_with([]).arun("Hello.", session=session))
        return session

    assert [message.text for message in asyncio.run(main()).messages] == ["Hello.", "Done."]


def test_a_store_with_no_inbox_takes_an_answer_only_between_runs():
    def answer_too_soon(request):
        with pytest.raises(SessionBusy):
            Session.open(store, "s").answer(waiting.id, "too soon")
        return "Done."

    agent, store = agent_with([export], call("export", month="May"), answer_too_soon), NoInbox()
    [waiting] = agent.run("Export.", session=Session.open(store, "s")).pending
    agent.run("Go on.", session=Session.open(store, "s"))
    Session.open(store, "s").answer(waiting.id, "412 rows")
    assert agent.run(session=Session.open(store, "s")).session.messages[-2].text.endswith("412 rows")


def test_a_copy_that_would_lose_an_unread_answer_is_refused_whole():
    def answer_and_copy(request):
        session.answer(session.pending[0].id, "412 rows")
        with pytest.raises(SessionError, match="unread answers"):
            session.copy_to(target)
        return "Done."

    agent, target = agent_with([export], call("export", month="May"), answer_and_copy), NoInbox()
    session = agent.run("Export.").session
    agent.run("Go on.", session=session)
    assert Session.open(target, session.id).messages == []


def test_a_decision_stores_no_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    session = agent_with([pay], call("pay", to="1")).run("Pay.").session
    with pytest.raises(ConfigError, match="API key"):
        session.approve(session.pending[0].id, arguments={"to": KEY})
    session.approve(session.pending[0].id, by=f"the holder of {KEY}")
    assert KEY not in session.export("journal")


def test_an_approver_that_insists_on_a_refused_edit_leaves_the_call_waiting():
    result = agent_with([pay], call("pay", to="1")).run(
        "Pay.", approver=lambda _: Decision(True, arguments={"to": "x"})
    )
    assert (result.stop, len(result.session.decisions)) == ("approval", 10)
    assert "not valid" in result.pending[0].note
