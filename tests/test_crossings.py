"""Features that were built apart, used together."""

import json
from itertools import count, permutations

import pytest
from scripted import EVERY_WIRE, Call, Failure, Reply
from scripted.billing import unmarked
from test_bill import adds_up, fetch, fetching

from toolring import Image, Price, Session, check, tool
from toolring.entries import Compacted
from toolring.toolbox import file_tools

PNG = Image(b"\x89PNG\r\n\x1a\n" + b"\0" * 20)


def test_a_fork_of_a_fork_and_an_undone_inheritance_pay_only_for_their_own(serve, tmp_path):
    models = [serve([fetching(name, 2000), Reply("done")]) for name in "abc"]
    first = Session.open(tmp_path / "s.db")
    models[0].agent(tools=[fetch]).run("A.", session=first)
    models[1].agent(tools=[fetch]).run("B.", session=(second := first.fork()))
    third = second.fork()
    third.undo()
    assert (third.bill().total, third.bill().results, third.bill().advice) == (0, [], None)
    models[2].agent(tools=[fetch]).run("C.", session=third)
    for session, model, carried in zip((first, second, third), models, ("a", "ab", "ac"), strict=True):
        bill = Session.open(tmp_path / "s.db", session.id).bill()
        assert bill.total == pytest.approx(model.bill.dollars)
        assert sorted(result.call_id for result in bill.results) == list(carried)
        adds_up(bill)


def test_a_fork_at_an_approval_pays_for_the_result_that_it_sends(serve):
    model = serve([fetching("a", 2000), Reply("done")])
    agent = model.agent(tools=[tool(fetch, approval=True)])
    waiting = agent.run("Go.").session
    (fork := waiting.fork()).approve("a")
    agent.run(session=fork)
    assert (waiting.bill().results, fork.bill().results[0].resends) == ([], 0)
    assert fork.bill().requests[0].new_tokens > 2000
    assert waiting.bill().total + fork.bill().total == pytest.approx(model.bill.dollars)


def compacting(serve, session):
    """A turn that writes a file at each step, and talks until the window needs a summary."""
    writes = [Call("write_file", {"path": f"{n}.md", "content": "x"}) for n in range(10)]
    script = [*(Reply("Hm. " * 900, [write], thinking="Next.") for write in writes), Reply("done")]
    model = serve(lambda request: script.pop(0) if request.tools else Reply("A summary. " * 50))
    model.agent(tools=[fetch, *file_tools()], window=8192).run("Write.", session=session)
    assert any(isinstance(entry, Compacted) and entry.summary for entry in session._journal.entries)
    return model


def test_after_undoing_a_compaction_the_old_request_goes_again_and_the_summary_is_still_billed(serve):
    model = serve([Reply(calls=fetching("a", 900).calls, thinking="Hm."), Reply("done"), Reply("again")])
    agent = model.agent(tools=[fetch, *file_tools()])
    session = agent.run("Go.").session
    long = compacting(serve, session)
    session.undo()
    agent.run("Once more.", session=session)
    before, after = (unmarked(model.form.prompt_blocks(request.body)) for request in model.requests[1:])
    assert after[: len(before)] == before
    assert session.files == {}
    bill = session.bill()
    assert bill.total == pytest.approx(model.bill.dollars + long.bill.dollars)
    assert bill.parts["summaries"].dollars > 0
    assert bill.requests[-1].new_tokens < 100
    adds_up(bill)


def test_undoing_a_later_turn_keeps_the_compaction_and_its_summary_is_not_new_again(serve):
    compacting(serve, session := Session())
    compacted = session.messages
    agent = serve([Reply("one"), Reply("two")]).agent(tools=[fetch, *file_tools()])
    agent.run("More.", session=session)
    session.undo()
    assert (session.messages, len(session.files)) == (compacted, 10)
    agent.run("Other.", session=session)
    assert session.bill().requests[-1].new_tokens < 50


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


def photo():
    """Take a photo."""
    return ["The view:", PNG]


@pytest.mark.parametrize(("first", "second"), list(permutations(EVERY_WIRE, 2)))
@pytest.mark.slow
def test_a_switch_of_provider_and_back_keeps_the_images_and_offers_the_new_tools(serve, tmp_path, first, second):
    """The scripted servers reject foreign thinking, a call with no result and a tool change that they do not know."""
    shoot = Reply(calls=[Call("photo")], thinking="Hm.")
    one, other = serve([shoot, Reply("one"), Reply("three")], first), serve([fetching("a"), Reply("two")], second)
    appends = {"appends_tools": True} if first in ("anthropic", "openai") else {}

    def take_turn(agent, prompt):
        return agent.run(prompt, session=Session.open(tmp_path / "s.db", "s"))

    take_turn(one.agent(tools=lambda ctx: [photo, fetch][: ctx.step], **appends), ["Like this?", PNG])
    take_turn(other.agent(tools=[fetch]), "Now fetch.")
    result = take_turn(one.agent(tools=[photo, fetch], **appends), "And back.")
    for request, offered in ((other.requests[0], {"fetch"}), (one.requests[-1], {"photo", "fetch"})):
        assert request.tools.keys() == offered | {"read_result"}
        assert json.dumps(request.body).count(PNG.base64) == 2
    assert result.text == "three"
    assert check(result.session.export("anthropic")) == []
