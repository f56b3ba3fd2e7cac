"""A budget holds across child agents."""

from itertools import count

import pytest
from bills import fetch, fetching
from scripted import Call, Failure, Reply

from toolring import Price


def test_children_that_run_at_once_share_their_parents_budget(serve):
    child = serve(lambda request: Reply("Read.", delay=0.05))
    tasks = Reply(calls=[Call("ask_agent", {"task": str(n)}) for n in range(8)])
    parent = serve([tasks, Reply("done")])
    reader = child.agent(system="Read it all. " * 2000)  # About 4 cents a request.
    result = parent.agent(tools=[reader], max_cost=0.06).run("Go.")
    assert 0 < len(child.requests) < 8
    assert result.cost == pytest.approx(parent.bill.dollars + child.bill.dollars)
    assert result.cost <= 0.06
    assert sum("max_cost" in answer.text for answer in parent.requests[1].results) == 8 - len(child.requests)


def test_a_childs_request_that_fails_leaves_the_budget_free(serve):
    child = serve([Failure(404), Failure(404), Reply("Read.")])
    parent = serve([*(Reply(calls=[Call("ask_agent", {"task": task})]) for task in "abc"), Reply("done")])
    result = parent.agent(tools=[child.agent(system="Read it all. " * 2000)], max_cost=0.08).run("Go.")
    assert (result.stop, parent.requests[-1].results[0].text) == ("done", "Read.")


def test_a_childs_own_budget_stops_only_the_child(serve):
    names = count()
    child = serve(lambda request: fetching(f"n{next(names)}", 2000))
    parent = serve([Reply(calls=[Call("ask_agent", {"task": "Go on for ever."})]), Reply("done")])
    result = parent.agent(tools=[child.agent(tools=[fetch], max_cost=0.05)], max_cost=1).run("Go.")
    assert (result.stop, "max_cost" in parent.requests[1].results[0].text) == ("done", True)
    assert 0 < result.session.bill().parts["agents"].dollars <= 0.05


@pytest.mark.parametrize("price", [None, Price(100, 100)])
def test_under_a_budget_a_child_needs_a_price_and_pays_its_own(serve, price):
    child = serve([Reply("Hello.")], "openai-chat", model="some-model")
    parent = serve([Reply(calls=[Call("ask_agent", {"task": "Greet."})]), Reply("done")])
    result = parent.agent(tools=[child.agent(price=price)], max_cost=1).run("Go.")
    assert ("some-model is unknown" in parent.requests[1].results[0].text) is (price is None)
    assert result.cost == pytest.approx(
        parent.bill.dollars + sum((used.prompt + used.output) / 1e4 for used in child.bill.charges)
    )
