import pytest
from cli_driver import toolring
from file_turns import on_disk

from toolring import Agent, Price, Session, SessionError, tool
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools

WORK = [
    call("write_file", path="new/deep/a.txt", content="A"),
    call("edit_file", path="long.txt", old_text="middle", new_text="centre"),
    call("append_file", path="long.txt", content="!"),
    call("move_file", source="old.txt", destination="new/moved.txt"),
    call("delete_file", path="gone.txt"),
    call("pay"),
]


@pytest.fixture
def worked(tmp_path):
    """A stored session whose one turn has changed a real folder, with the folder as it was before."""
    (folder := tmp_path / "work").mkdir()
    for name, text in {"long.txt": "x" * 5000 + "middle" + "y" * 5000, "old.txt": "Old", "gone.txt": "Gone"}.items():
        (folder / name).write_text(text)
    before, paid = on_disk(folder), []
    tools = [*(tool(one, approval=False) for one in file_tools(folder)), tool(lambda: paid.append(1), name="pay")]
    session = (
        Agent(ScriptedModel([WORK, "Done."]), tools=tools)
        .run("Work.", session=Session.open(tmp_path / "s.db", "s"))
        .session
    )
    yield session, folder, before
    assert paid == [1]


def test_redo_brings_back_the_turn_and_its_real_files_in_another_process(worked, tmp_path):
    session, folder, before = worked
    after, messages = on_disk(folder), session.messages
    for _ in range(2):
        session.undo()
        assert on_disk(folder) == before
        assert "Brought back: Work." in toolring("redo", "s", "--store", tmp_path / "s.db").out
        assert (on_disk(folder), Session.open(tmp_path / "s.db", "s").messages) == (after, messages)
    assert session.redo() is None


def test_redo_never_overwrites_a_later_edit(worked):
    session, folder, _ = worked
    session.undo()
    (folder / "old.txt").write_text("Mine")
    edited = on_disk(folder)
    with pytest.raises(SessionError, match=r"old\.txt has been changed"):
        session.redo()
    assert (on_disk(folder), session.messages) == (edited, [])


def test_a_loaded_copy_cannot_redo_into_a_real_folder(worked):
    session, folder, before = worked
    session.undo()
    assert (Session().load(session.export("journal")).redo(), on_disk(folder)) == (None, before)


def test_redo_goes_back_through_several_undos_until_something_else_happens():
    replies = [reply for n in "abc" for reply in (call("write_file", path=n, content=n), "Done.")]
    agent, session = Agent(ScriptedModel(replies), tools=file_tools(), price=Price(2, 10)), Session()
    agent.run("A.", session=session)
    agent.run("B.", session=session)
    session.wipe()
    assert [session.undo().prompt for _ in range(3)] == [None, "B.", "A."]
    assert [session.redo().prompt for _ in range(2)] == ["A.", "B."]
    assert session.files == {"a": b"a", "b": b"b"}
    agent.run("C.", session=session)
    assert session.redo() is None
    bill = session.bill()
    assert sum(part.dollars for part in bill.parts.values()) == pytest.approx(bill.total)
    assert sorted(result.resends for result in bill.results) == [0, 2, 4]
