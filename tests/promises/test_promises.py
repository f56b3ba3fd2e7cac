"""Random mixes of all that a user can do to a session. Four things hold throughout.

1. Every request is valid: the scripted server fails the test on any that a hosted API would reject.
2. No effect runs twice unasked.
3. Nothing that was acknowledged is lost.
4. A call runs with the arguments that were approved, and the model is told an answer once, as that call's.
"""

import itertools
import json
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from scripted import WIRES, Call, Reply
from web_driver import serving

from toolring import ConfigError, Context, Deferred, Session, SessionError, events, tool
from toolring._util.home import default_store
from toolring.journal.stores import open_store
from toolring.toolbox import file_tools

STEPS = st.lists(
    st.lists(st.sampled_from(["pay", "mail", "export", "read", "write_file"]), min_size=1, max_size=3), max_size=3
)
CANCEL_AT = st.sampled_from([None, None, events.StepStarted, events.TextDelta, events.CallStarted, events.ToolResult])
# How many appends succeed before one fails, and whether that one is stored all the same.
FAILURE = st.none() | st.none() | st.tuples(st.integers(0, 7), st.booleans())
WIRE = st.sampled_from(sorted(WIRES))


class FlakyStore:
    def __init__(self):
        self.real, self.failure = open_store(default_store()), None
        self.claim, self.read, self.sessions = self.real.claim, self.real.read, self.real.sessions
        self.delete = self.real.delete

    async def append(self, *arguments):
        left, lands = self.failure or (1, True)
        self.failure = (left - 1, lands) if self.failure and left else None
        if left or lands:
            await self.real.append(*arguments)
        if not left:
            raise SessionError("The disk is full.")


@dataclass
class World:
    """What lies outside the session: the model, the effects of the tools, and what the user said yes to."""

    numbers: object = field(default_factory=lambda: itertools.count(1))
    plan: list = field(default_factory=list)
    asked: dict = field(default_factory=dict)
    effects: list = field(default_factory=list)
    yeses: dict = field(default_factory=dict)  # The number that each call may run with, by its id.
    faults: list = field(default_factory=list)
    seen: Counter = field(default_factory=Counter)

    def reply(self, request):
        if not request.tools:
            self.seen["summary"] += 1
            return Reply("Notes so far.", stop="cut_off" if self.seen["summary"] % 3 == 0 else None)
        # Like a real model, it asks again for whatever has an unknown outcome.
        again = [self.asked[r.id] for r in request.results if "Outcome unknown" in r.text and r.id in self.asked]
        self.seen["unknown"] += len(again)
        wanted = [(call.name, call.args) for call in again]
        for name in self.plan.pop(0) if self.plan else []:
            number = next(self.numbers)
            wanted.append((name, {"path": "a.txt", "content": str(number)} if "file" in name else {"number": number}))
        calls = [Call(name, arguments, f"call_{next(self.numbers)}") for name, arguments in wanted]
        self.asked |= {call.id: call for call in calls}
        return Reply("Let me think aloud. " * 60, calls, thinking="Hm.")

    def take_effect(self, name, number, call_id):
        if any(earlier_id == call_id for _, _, earlier_id in self.effects):
            self.faults.append(f"{call_id} ran twice")
        is_repeat = any(effect[:2] == (name, number) for effect in self.effects)
        if (is_repeat or name == "mail") and self.yeses.get(call_id) != number:
            self.faults.append(f"{name}({number}) ran without a yes")
        self.effects.append((name, number, call_id))
        self.seen[name] += 1
        return "took effect"

    def tools(self):
        async def pay(number: int, ctx: Context):
            return self.take_effect("pay", number, ctx.call_id)

        @tool(approval=True, writes=True)
        def mail(number: int, ctx: Context):
            return self.take_effect("mail", number, ctx.call_id)

        def export(number: int, ctx: Context):
            self.take_effect("export", number, ctx.call_id)
            raise Deferred

        @tool(idempotent=True)
        async def read(number: int):
            return "A long report. " * 100

        return [pay, mail, export, read, *(one for one in file_tools() if one.name == "write_file")]


def entries_of(session):
    return [json.loads(line) for line in session.export("journal").splitlines()]


def state_of(session):
    return session.messages, session.pending, session.files


class User(RuleBasedStateMachine):
    def __init__(self, world, agents, site):
        super().__init__()
        self.world, self.agents, self.site, self.store = world, agents, site, FlakyStore()
        self.session = Session.open(self.store)
        self.stored = []
        self.acknowledged = []  # Each is the fields that some entry must have.

    def waiting_for(self, kind):
        return [call for call in self.session.pending if call.kind == kind]

    def attempt(self, action, failure):
        """Whether the action was acknowledged. After a failure the process starts again."""
        self.store.failure = failure
        try:
            action()
        except SessionError as error:
            assert "disk is full" in str(error)
            self.world.seen["store failure"] += 1
            self.restart()
            return False
        finally:
            self.store.failure = None
        return True

    def run(self, prompt, wire, cancel_at, failure):
        def follow():
            for seen in self.agents[wire].stream(prompt, session=self.session):
                if isinstance(seen, events.ToolResult):
                    self.acknowledged.append({"kind": "ToolResult", "call_id": seen.call_id})
                elif isinstance(seen, events.LateResult):
                    self.world.seen["late result"] += 1
                    assert seen.result.text == f"The answer to {seen.result.call_id}."
                elif isinstance(seen, events.Prompt):
                    self.acknowledged.append({"kind": "Prompt", "parts": [{"text": seen.text}]})
                if cancel_at and isinstance(seen, cancel_at):
                    self.session.cancel()
            self.world.seen[seen.stop] += 1

        self.attempt(follow, failure)

    @rule(steps=STEPS, wire=WIRE, cancel_at=CANCEL_AT, failure=FAILURE)
    def prompt(self, steps, wire, cancel_at, failure):
        self.world.plan = [list(step) for step in steps]
        self.run(f"Task {next(self.world.numbers)}.", wire, cancel_at, failure)

    @rule(wire=WIRE, edit=st.booleans(), upload=st.booleans(), cancel_at=CANCEL_AT, failure=FAILURE, undo=st.booleans())
    def approve_a_mail(self, wire, edit, upload, cancel_at, failure, undo):
        """Chance alone seldom brings these steps together."""
        self.prompt([["mail", "pay"]], wire, None, None)
        while self.waiting_for("approval"):
            self.decide(yes=True, edit=edit, upload=upload, resume=False, failure=None)
        self.run(None, wire, cancel_at, failure)
        if undo:
            self.undo(None)

    @precondition(lambda self: self.session.messages)
    @rule(wire=WIRE, cancel_at=CANCEL_AT, failure=FAILURE)
    def resume(self, wire, cancel_at, failure):
        self.run(None, wire, cancel_at, failure)

    @precondition(lambda self: self.waiting_for("approval"))
    @rule(
        yes=st.sampled_from([True, True, False]),
        edit=st.booleans(),
        upload=st.booleans(),
        resume=st.booleans(),
        failure=FAILURE,
    )
    def decide(self, yes, edit, upload, resume, failure):
        if upload:
            self.upload()
        call = self.waiting_for("approval")[0]
        edited = {"number": next(self.world.numbers)} if yes and edit and "number" in call.arguments else None
        self.world.seen["edit"] += bool(edited)
        self.world.yeses[call.call_id] = (edited or call.arguments).get("number") if yes else None
        decide = partial(self.session.approve, arguments=edited) if yes else self.session.deny
        if self.attempt(lambda: decide(call.id), failure):
            self.acknowledged.append({"kind": "Decided", "call_id": call.call_id, "approved": yes, "arguments": edited})
        if resume:
            self.run(None, "anthropic", None, None)

    @precondition(lambda self: self.waiting_for("result"))
    @rule(resume=st.booleans(), wire=WIRE, cancel_at=CANCEL_AT, failure=FAILURE)
    def answer(self, resume, wire, cancel_at, failure):
        id = self.waiting_for("result")[-1].id
        if self.attempt(lambda: self.session.answer(id, f"The answer to {id}."), failure):
            self.world.seen["answer"] += 1
            self.acknowledged.append({"kind": "Answered", "call_id": id})
            with pytest.raises(ConfigError, match="already has an answer"):
                self.session.answer(id, "Another.")
        if resume:
            self.run(None, wire, cancel_at, None)

    @rule(wire=WIRE, failure=FAILURE, undo=st.booleans())
    def answer_late(self, wire, failure, undo):
        """Chance alone seldom brings these steps together."""
        self.prompt([["export", "read"]], wire, None, None)
        self.prompt([], wire, None, None)
        if self.waiting_for("result"):
            self.answer(True, wire, None, failure)
        if undo:
            self.undo(None)

    @rule()
    def upload(self):
        content = str(next(self.world.numbers)).encode()
        self.site.api("PUT", f"sessions/{self.session.id}/file?path=upload.txt&replace", content)
        self.restart()
        assert self.session.files["upload.txt"] == content

    @rule(failure=FAILURE)
    def undo(self, failure):
        self.attempt(self.session.undo, failure)

    @rule(failure=FAILURE)
    def undo_and_redo(self, failure):
        before = state_of(self.session)
        if self.session.undo() and self.attempt(self.session.redo, failure):
            assert state_of(self.session) == before

    @rule(by_export=st.booleans())
    def go_on_in_a_copy(self, by_export):
        original = self.session
        self.session = Session.open(self.store).load(original.export("journal")) if by_export else original.fork()
        assert (self.session.messages, self.session.files) == (original.messages, original.files)
        assert all(call in self.session.pending for call in original.pending)
        self.world.yeses.clear()  # They were given to the original.

    @precondition(lambda self: self.session.messages)
    @rule(form=WIRE, wire=WIRE)
    def a_loaded_body_is_a_valid_history(self, form, wire):
        self.world.plan, self.world.asked, asked = [], {}, self.world.asked
        assert self.agents[wire].run("Well?", session=Session().load(self.session.export(form))).stop == "done"
        self.world.asked = asked

    @rule()
    def restart(self):
        self.session = Session.open(self.store, self.session.id)

    @invariant()
    def no_effect_ran_twice_unasked(self):
        assert not self.world.faults

    @invariant()
    def each_answer_is_told_once_and_to_its_call(self):
        results = (
            entry.result if isinstance(entry, events.LateResult) else entry for entry in self.session.live_entries
        )
        told = [one for one in results if isinstance(one, events.ToolResult) and one.text.startswith("The answer to")]
        assert [one.text for one in told] == [
            f"The answer to {id}." for id in dict.fromkeys(one.call_id for one in told)
        ]

    @invariant()
    def nothing_is_lost(self):
        reopened = Session.open(default_store(), self.session.id)
        assert state_of(reopened) == state_of(self.session)
        entries = entries_of(reopened)
        assert entries[: len(self.stored)] == self.stored
        self.stored = entries
        for fields in self.acknowledged:
            assert any(fields.items() <= entry.items() for entry in entries), fields


def play(serve, examples):
    """Returns what happened at least once."""
    world = World()
    agents = {wire: serve(world.reply, wire).agent(tools=world.tools(), window=3000, max_steps=6) for wire in WIRES}
    with serving(agents["anthropic"]) as site:
        run_state_machine_as_test(
            lambda: User(world, agents, site),
            settings=settings(
                max_examples=examples,
                stateful_step_count=30,
                derandomize=True,
                database=None,
                deadline=None,
                suppress_health_check=list(HealthCheck),
                # Cancelling races with the run, so a failure need not repeat, and shrinking it would mislead.
                phases=[Phase.generate],
            ),
        )
    return set(+world.seen)


def test_the_promises_hold_in_a_few_orders_of_actions(serve):
    assert play(serve, examples=3) >= {"done", "approval"}


@pytest.mark.slow
def test_the_promises_hold_in_any_order_of_actions(serve):
    seen = play(serve, examples=15)
    assert seen >= {"pay", "mail", "summary", "unknown", "store failure", "cancelled", "approval", "done"}
    assert seen >= {"export", "waiting", "answer", "late result", "edit"}
