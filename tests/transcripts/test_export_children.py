"""Exports of a session in which a child agent is still at work."""

import pytest

from toolring import Agent, tool
from toolring.testing import ScriptedModel, call


@tool(approval=True)
def pay(cents: int) -> str:
    """Pay an amount."""
    return "paid"


@pytest.mark.parametrize("format", ["markdown", "anthropic", "openai-chat"])
def test_an_agent_that_waits_for_approval_is_not_exported_as_an_unknown_outcome(format):
    agent = Agent(ScriptedModel([call("pay", cents=5)]), tools=[pay])
    for name in ("clerk", "manager"):
        agent = Agent(ScriptedModel([call(name, task="Pay.")]), tools=[agent.as_tool(name, "Pays bills.")])
    exported = str(agent.run("Pay the bill.").session.export(format))
    assert "its agent waits for approval" in exported
    assert "Outcome unknown" not in exported
