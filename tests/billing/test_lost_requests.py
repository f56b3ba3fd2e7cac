"""A request that was under way when its run was killed."""

import contextlib
import sqlite3

import pytest
from batch_jobs import PRICE, call_then_answer, jobs_for  # noqa: F401
from scripted import Call, Failure, Reply

from toolring import ProviderError, Session

# ruff: noqa: F811


def copy_of(path, id):
    """The session as a kill at this moment would leave it."""
    with contextlib.closing(sqlite3.connect(path)) as live, contextlib.closing(sqlite3.connect(f"{path}.{id}")) as copy:
        live.backup(copy)
    return f"{path}.{id}"


@pytest.mark.parametrize("killed_in", [0, 1, 2], ids=["first request", "child's request", "last request"])
def test_the_bill_names_it_and_still_gives_the_known_total(serve, tmp_path, killed_in):
    copies = []

    def script(request):
        copies.append(copy_of(tmp_path / "s.db", len(copies)))
        return Reply(calls=[Call("helper", {"task": "a"})]) if request.tools and not request.results else Reply("Done.")

    model = serve(script)
    agent = model.agent(tools=[model.agent(price=PRICE).as_tool("helper")], price=PRICE)
    assert agent.run("Hi", session=Session.open(tmp_path / "s.db", "s")).session.bill().left_out == []
    result = agent.run(session=(session := Session.open(copies[killed_in], "s")))
    agent.run("More", session=session)
    bill = session.bill()
    assert bill.left_out == ["1 request may have been under way when a run was killed, and may have been billed."]
    assert (len(bill.requests), bill.total, result.cost > 0) == (6, bill.known_total, True)
    assert bill.left_out[0] in str(bill)
    assert session.fork("other").bill().left_out == []


def test_a_map_that_was_stopped_by_a_bad_key_has_lost_nothing(jobs_for):
    refusals = [Failure(401, "authentication_error")]
    jobs = jobs_for(script=lambda request: refusals.pop() if refusals else call_then_answer(request))
    with pytest.raises(ProviderError):
        jobs.run(batch=False)
    jobs.check(jobs.run(batch=False))
    assert [jobs.session(key).bill().left_out for key in jobs.prompts] == [[]] * 3
