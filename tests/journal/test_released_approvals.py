"""Approvals that were left waiting in format 2 can be decided after the migration, and their runs go on."""

from dataclasses import replace

import pytest
from postgres_server import postgres  # noqa: F401
from store_driver import address, from_fixture  # noqa: F401

from toolring import Agent, ConfigError, Session, tool
from toolring.testing import ScriptedModel
from toolring.toolbox import file_tools


@pytest.fixture
def store(address):  # noqa: F811
    return from_fixture(address, 2, "-approvals")


def agent_for(id, paid, cents=None):
    """An agent like the one that began the session. With `cents`, a hook sets the amount."""

    @tool(approval=True)
    def pay(cents: int) -> str:
        """Pay."""
        paid.append(cents)
        return "paid"

    def set_amount(call, ctx):
        return replace(call, arguments={"cents": cents}) if cents else None

    payer = Agent(ScriptedModel(["Done."]), tools=[pay], before_tool=set_amount)
    return Agent(ScriptedModel(["Done."]), tools=[payer]) if "child" in id else payer


@pytest.mark.parametrize(
    ("id", "hooked", "asked", "already_approved"),
    [
        ("once", None, 5, []),
        ("one of two", None, 6, [5]),
        ("child", None, 5, []),
        ("twice", 7, 7, []),
        ("child twice", 7, 7, []),
    ],
)
@pytest.mark.parametrize("approved", [True, False])
def test_a_decision_counts_once_and_the_run_goes_on(store, id, hooked, asked, already_approved, approved):
    paid, session = [], Session.open(store, id)
    assert agent_for(id, paid, hooked).run(session=session).stop == "approval"
    [pending] = session.pending
    assert (pending.arguments, asked in paid) == ({"cents": asked}, False)
    (session.approve if approved else session.deny)(pending.id)
    result = agent_for(id, paid, hooked).run(session=Session.open(store, id))
    assert (result.stop, result.text, paid) == ("done", "Done.", already_approved + [asked] * approved)
    assert id not in [row.id for row in Session.find(store) if row.waiting]


@pytest.mark.parametrize("id", ["twice", "child twice"])
def test_a_third_question_has_an_id_of_its_own(store, id):
    paid, session = [], Session.open(store, id)
    session.approve(second := session.pending[0].id)
    assert agent_for(id, paid, 9).run(session=session).stop == "approval"
    with pytest.raises(ConfigError):
        session.approve(second)
    session.approve(session.pending[0].id)
    assert (agent_for(id, paid, 9).run(session=session).stop, paid) == ("done", [9])


def test_a_yes_to_a_diff_does_not_count_for_another_folder(store, tmp_path):
    (folder := tmp_path / "work").mkdir()
    (file := folder / "a.txt").write_bytes(b"one\ntwo\n")
    session = Session.open(store, "diff twice")
    for stop, content in [("approval", b"one\ntwo\n"), ("done", b"one\ntwo\nthree\n")]:
        session.approve(session.pending[0].id)
        result = Agent(ScriptedModel(["Done."]), tools=file_tools(folder)).run(session=session)
        assert (result.stop, file.read_bytes()) == (stop, content)
