import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolring import Agent, ConfigError, Price, SharedBudget, Usage
from toolring.messages import Reply, Text
from toolring.testing import ScriptedModel


def agent_at_a_cent():
    async def reply(seen):
        await asyncio.sleep(0.005)
        return Reply((Text("Done."),), usage=Usage(0, 200))

    return Agent(ScriptedModel([reply] * 20), price=Price(0, 50))


def test_runs_on_several_event_loops_keep_one_budget():
    agent, budget = agent_at_a_cent(), SharedBudget(0.055)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: asyncio.run(agent.arun("Hi.", budget=budget)), range(12)))
    assert sorted(result.stop for result in results) == ["done"] * 5 + ["max_cost"] * 7
    assert budget.left == pytest.approx(0.005)


def test_a_runs_own_limit_applies_too():
    budget = SharedBudget(1)
    assert agent_at_a_cent().run("Hi.", budget=budget, max_cost=0.001).stop == "max_cost"
    assert budget.left == 1


def test_a_wrong_budget_is_refused():
    with pytest.raises(ConfigError, match="SharedBudget"):
        agent_at_a_cent().run("Hi.", budget=5)
    with pytest.raises(ConfigError, match="from 0 up"):
        SharedBudget(float("nan"))
