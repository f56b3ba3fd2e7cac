"""Whatever fails, and wherever: every request is valid, and no call's effect happens twice.

The scripted server fails a test on any request that a hosted API would reject.
"""

import asyncio
import copy
import itertools
import random
import signal
from dataclasses import dataclass, field, replace

import pytest
from cli_driver import flags_for, posix, process, stored, toolring
from scripted import WIRES, Call, Reply

from toolring import Context, Session, ToolError, tool
from toolring.journal.stores.memory import MemoryStore
from toolring.toolbox import file_tools


class Crash(Exception):
    pass


class DyingStore(MemoryStore):
    """Takes `writes` appends. The process then dies, just before the next one lands or just after."""

    def __init__(self, entries, writes, lands):
        super().__init__()
        self._journals["s"] = list(entries)
        self.writes, self.lands = writes, lands

    async def append(self, *args):
        self.writes -= 1
        if self.writes >= (-1 if self.lands else 0):
            await super().append(*args)
        if self.writes < 0:
            raise Crash


@dataclass
class World:
    entries: list = field(default_factory=list)
    effects: list = field(default_factory=list)  # Each is (call id, tool, number).
    yeses: set = field(default_factory=set)  # Each is (call id, number).


class Game:
    """A model that asks at random, and asks again for whatever has an unknown outcome."""

    ACTIONS = ("prompt",) * 4 + ("resume", "resume", "undo", "wipe", "fork")
    ANSWERS = ("approve", "approve and resume", "approve and fork", "deny", "deny and resume")

    def __init__(self, serve):
        self.world, self.seed, self.asked, self.faults, self.seen = World(), 0, {}, [], set()
        self.numbers = itertools.count(1)

        async def pay(number: int, ctx: Context):
            return self.take_effect(ctx.call_id, "pay", number)

        @tool(approval=True, writes=True)
        async def wire(number: int, ctx: Context):
            return self.take_effect(ctx.call_id, "wire", number)

        async def fussy(number: int, ctx: Context):
            if number > 0:
                raise ToolError("Try the negative.")
            return self.take_effect(ctx.call_id, "fussy", number)

        @tool(idempotent=True, cache=60)
        async def look(number: int):
            return "seen"

        async def before_tool(call, ctx):
            return replace(call, arguments={"number": call.arguments["number"] * 10}) if call.name == "wire" else None

        async def after_tool(call, result, ctx):
            if result.text == "Try the negative.":
                return replace(call, arguments={"number": -call.arguments["number"]})
            return None

        settings = {"before_tool": before_tool, "after_tool": after_tool, "max_steps": 2}
        tools = [pay, wire, fussy, look, *(one for one in file_tools() if one.name == "write_file")]
        self.agents = [serve(self.reply, name).agent(tools=tools, **settings) for name in WIRES]

    def take_effect(self, call_id, name, number):
        effects = self.world.effects
        needs_yes = name == "wire" or any(effect[1:] == (name, number) for effect in effects)
        if any(effect[0] == call_id for effect in effects):
            self.faults.append(f"{call_id} ran twice")
        if needs_yes and (call_id, number) not in self.world.yeses:
            self.faults.append(f"{name}({number}) ran without a yes")
        effects.append((call_id, name, number))
        return "took effect"

    def reply(self, request):
        ran, calls = {effect[0] for effect in self.world.effects}, []
        for result in request.results:
            self.seen |= {kind for kind in ("unknown", "denied", "new message", "took effect") if kind in result.text}
            if "Outcome unknown" in result.text:
                calls.append(self.asked[result.id])
            elif ("took effect" in result.text) != (result.id in ran):
                self.faults.append(f"{result} is untrue")
        chance = random.Random(f"{self.seed} {len(request.body['messages'])}")
        for name in chance.choices(["pay", "wire", "fussy", "look", "write_file"], k=chance.choice([0, 1, 2, 3])):
            number = 1 if name == "look" else next(self.numbers)
            calls.append(Call(name, {"path": "a", "content": str(number)} if "file" in name else {"number": number}))
        calls = [replace(call, id=f"call_{next(self.numbers)}") for call in calls]
        self.asked |= {call.id: call for call in calls}
        stop = chance.choice([None] * 9 + ["cut_off"])
        return Reply("Well.", calls, stop, thinking=chance.choice([None, "Hm."]))

    def play(self, world, seed, action=None, writes=10**9, lands=False):
        """One action, in a process of its own. Returns the world after it, and whether the process died."""
        self.world, self.seed = World(world.entries, list(world.effects), copy.copy(world.yeses)), seed
        chance, store = random.Random(seed), DyingStore(world.entries, writes, lands)
        session = Session.open(store, "s")
        action = action or chance.choice(self.ACTIONS + self.ANSWERS * 3 * bool(session.pending))
        try:
            session = self.act(action, session, chance) or session
        except Crash:
            assert store.writes < 0
        self.world.entries = store._journals[session.id]
        assert not self.faults
        return self.world, store.writes < 0

    def act(self, action, session, chance):
        agent = chance.choice(self.agents)
        if action.startswith("approve"):
            call = chance.choice(session.pending)
            self.world.yeses.add((call.id, call.arguments.get("number")))
            session.approve(call.id)
        elif action.startswith("deny"):
            call = chance.choice(session.pending)
            self.world.yeses.discard((call.id, call.arguments.get("number")))
            session.deny(call.id, "No.")
        if action.endswith("fork"):
            branch = session.fork()
            self.world.yeses = set()  # They were the parent's.
            return branch
        if action in ("undo", "wipe"):
            getattr(session, action)()
        elif action not in ("approve", "deny"):
            result = agent.run(None if action != "prompt" and session.messages else "Go.", session=session)
            assert (result.stop == "approval") == bool(result.pending)
        return None


def survive(serve, seed, rounds):
    game, chance, world = Game(serve), random.Random(seed), World()
    for _ in range(rounds):
        action, outcomes = chance.random(), []
        for writes, lands in ((writes, lands) for writes in itertools.count() for lands in (False, True)):
            after, died = game.play(world, action, writes=writes, lands=lands)
            outcomes.append(after)
            game.play(after, chance.random(), chance.choice(["resume", "resume", "prompt", None]) if died else "resume")
            if not died:
                break
        world = chance.choice([outcomes[-1], chance.choice(outcomes)])
    return game.seen


@pytest.mark.slow
def test_a_crash_at_every_write(serve):
    assert survive(serve, 1, 12) | survive(serve, 5, 12) == {"unknown", "denied", "new message", "took effect"}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10, 16))
def test_a_crash_at_every_write_of_longer_sessions(serve, seed):
    assert "unknown" in survive(serve, seed, 30)


def test_a_cancellation_at_every_write(serve, wire):
    class Cancelling(MemoryStore):
        async def append(self, session, position, *rest):
            if position == at:
                task.cancel()
            await asyncio.sleep(0)
            await super().append(session, position, *rest)

    def script(request):
        return Reply("Paid.") if request.assistant else Reply(calls=[Call("pay", {"to": to}) for to in "ab"])

    async def pay(to: str):
        paid.append(to)

    async def cancel_and_resume(session):
        nonlocal task
        task = asyncio.create_task(agent.arun("Pay.", session=session))
        with pytest.raises(asyncio.CancelledError):
            await task
        return await agent.arun(None if session.messages else "Pay.", session=session)

    agent, task = serve(script, wire).agent(tools=[pay]), None
    for at in range(10):
        paid, session = [], Session.open(Cancelling())
        assert asyncio.run(cancel_and_resume(session)).text == "Paid.", at
        for to, result in zip("ab", session.messages[2].results, strict=True):
            assert paid.count(to) == 1 or (result.unknown and to not in paid)


TOOLS = """
import asyncio, pathlib, threading
from toolring import Context, tool

def _count(name):
    with pathlib.Path(__file__).with_name("effects").open("a+") as file:
        print(name, file=file)
        file.seek(0)
        return file.read().split().count(name)

def _block(ctx):
    ctx.progress("blocked")
    threading.Event().wait()

@tool(writes=True)
def quick():
    return f"quick {_count('quick')}"

@tool
def charge(ctx: Context):
    _count("charge")
    _block(ctx)

@tool(idempotent=True)
def look(ctx: Context):
    return "seen" if _count("look") > 1 else _block(ctx)

@tool
async def pooled(ctx: Context):
    _count("pooled")
    await asyncio.to_thread(_block, ctx)
"""


@posix
@pytest.mark.parametrize(
    ("name", "stop", "status"),
    [
        ("charge", signal.SIGINT, 130),
        ("charge", 9, -9),
        ("look", 9, -9),
        ("pooled", signal.SIGINT, 130),
    ],
)
@pytest.mark.slow
def test_a_signal_inside_a_tool_that_never_returns(serve, tmp_path, monkeypatch, name, stop, status):
    (tmp_path / "tools.py").write_text(TOOLS)
    model = serve([Reply(calls=[Call("quick"), Call(name)]), Reply("Went on.")])
    flags = [*flags_for(model, monkeypatch), "--tools", tmp_path / "tools.py", "--session", "s"]
    with process("run", "Go.", *flags) as child:
        assert "blocked\n" in child.stderr
        second = toolring("run", "Me too.", "--session", "s")
        assert (second.status, "Session s is in use" in second.err) == (1, True)
        child.send_signal(stop)
        assert child.wait() == status
        assert "Traceback" not in child.stderr.read()

    assert toolring("run", "--session", "s").out == "Went on.\n"
    quick, blocked = model.requests[1].results
    assert quick.text == "quick 1"
    assert blocked.text == "seen" if name == "look" else blocked.text.startswith("Outcome unknown")
    assert (tmp_path / "effects").read_text().split() == ["quick", *[name] * (2 if name == "look" else 1)]
    assert len(stored("s").messages) == 5  # With the note of the date.
