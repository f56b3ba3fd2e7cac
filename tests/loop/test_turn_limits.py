"""A turn's limits hold across its approvals."""

import pytest

from toolring import Agent, Price, Session, tool
from toolring.testing import ScriptedModel, call


def len_of(text: str) -> int:
    """Count."""
    return len(text)


def test_an_agents_limit_counts_a_turn_across_approvals_and_begins_anew_after_a_stop(caplog):
    model = ScriptedModel(call("len_of", text=str(n)) for n in range(99))
    agent = Agent(model, tools=[tool(len_of, approval=True)], max_steps=3)
    session, prompt = Session(), "Go."
    for requests in (3, 6):
        while (result := agent.run(prompt, session=session)).pending:
            session.approve(result.pending[0].id)
            prompt = None
        assert (result.stop, len(model.requests)) == ("max_steps", requests)
        assert caplog.messages[-1].endswith("Tools called most: 'len_of' 3 times.")


@tool(approval=True)
def pay(cents: int):
    return "Paid."


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("limit", [{"max_steps": 4}, {"max_cost": 0.004}])
def test_a_turns_limits_hold_across_its_approvals(tmp_path, limit, repeated):
    model = ScriptedModel(call("pay", cents=n) for n in range(99))
    agent = Agent(model, tools=[pay], price=Price(2, 10))
    result = agent.run("Pay all.", session=Session.open(tmp_path / "s.db", "s"), **limit)
    while result.pending:
        (session := Session.open(tmp_path / "s.db", "s")).approve(result.pending[0].id)
        result = agent.run(session=session, **(limit if repeated else {}))
    assert result.stop == next(iter(limit))
    assert len(model.requests) == 4 if "max_steps" in limit else 0.002 < session.bill().total <= 0.004
    assert agent.run(session=session).steps == 1  # Going on begins a new count.
    assert agent.run("Another turn.", session=session).steps == 1


@pytest.mark.parametrize(("own", "steps"), [({}, 25), ({"max_steps": 20}, 20)])
def test_a_turns_cap_replaces_the_default_cap_but_not_a_given_one(own, steps):
    agent = Agent(ScriptedModel(call("echo", n=n) for n in range(99)), tools=[tool(lambda n: n, name="echo")], **own)
    assert agent.run("Go.", max_steps=25).steps == steps
