"""Who pays for what after a fork, an undo or a compaction."""

import pytest
from bills import adds_up, fetch, fetching
from scripted import Call, Reply
from scripted.billing import unmarked

from toolring import Session, tool
from toolring.entries import Compacted
from toolring.toolbox import file_tools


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
