"""Undo, wipe and fork, as users meet them."""

import pytest
from cli_driver import flags_for, toolring
from file_turns import on_disk
from scripted import Call, Reply

from toolring import ConfigError, Session, SessionError, tool
from toolring.journal.stores.memory import MemoryStore
from toolring.toolbox import file_tools

ORIGINAL = b"\xef\xbb\xbfone\r\ntwo \xff"


def script(request):
    """The prompt "a=1 b=2" writes two files, and "mail" sends a mail."""
    words = request.prompt.split()
    writes = [dict(zip(("path", "content"), word.split("="), strict=True)) for word in words if "=" in word]
    return Reply("Ok.", [Call("write_file", args) for args in writes] + [Call("mail")] * words.count("mail"))


def mail():
    return "sent"


class Desk:
    def __init__(self, model, folder, store):
        self.model, self.folder, self.store = model, folder, store
        self.agent = model.agent(tools=[mail, *(tool(one, approval=False) for one in file_tools(folder))])

    @property
    def session(self):
        """Opened afresh each time, as by another process."""
        return Session.open(self.store, "s")

    @property
    def state(self):
        return self.session.messages, on_disk(self.folder) if self.folder else self.session.files

    def say(self, prompt):
        self.agent.run(prompt, session=self.session)
        return self.state


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "a").write_bytes(ORIGINAL)
    return tmp_path / "work"


@pytest.fixture
def real(serve, folder, tmp_path):
    return Desk(serve(script), folder, tmp_path / "db")


@pytest.fixture
def virtual(serve, tmp_path):
    return Desk(serve(script), None, tmp_path / "db")


@pytest.fixture(params=["virtual", "real"])
def desk(request):
    return request.getfixturevalue(request.param)


def test_each_undo_takes_back_one_turn_of_files_and_conversation(desk):
    prompts = ["a=1 deep/er/b=2", "hello", "a=3 a=4 c=5"]
    states = [desk.state, *map(desk.say, prompts)]
    assert states[3][1]["a"].endswith(b"4")
    for prompt, state in zip(reversed(prompts), reversed(states[:-1]), strict=True):
        undone = desk.session.undo()
        assert (undone.prompt, undone.kept, undone.effects, desk.state) == (prompt, {}, [], state)
    assert desk.session.undo() is None


def test_the_model_never_hears_of_an_undone_turn(desk):
    desk.say("first"), desk.say("b=regret")
    desk.session.undo()
    desk.say("third")
    assert "regret" not in str(desk.model.requests[-1].body)
    assert [desk.session.undo().prompt for _ in range(2)] == ["third", "first"]


def test_a_later_edit_is_kept_and_named(real, folder):
    real.say("a=1 b=2")
    (folder / "a").write_text("mine")
    undone = real.session.undo()
    assert (list(undone.kept), undone.restored, real.state) == (["a"], ["b"], ([], {"a": b"mine"}))


def test_undo_names_the_effects_that_it_cannot_take_back(desk):
    desk.say("b=1 mail")
    assert [call.name for call in desk.session.undo().effects] == ["mail"]


def test_undo_takes_back_a_turn_that_waits_for_approval(serve):
    agent = serve(script).agent(tools=[tool(mail, approval=True)])
    result = agent.run("mail")
    assert (result.session.undo().effects, result.session.pending) == ([], [])
    with pytest.raises(ConfigError):
        result.session.approve(result.pending[0].id)
    assert agent.run("hello", session=result.session).stop == "done"


def test_an_undo_that_fails_half_way_can_be_repeated(serve, folder, monkeypatch):
    async def full(*args):
        raise SessionError("The disk is full.")

    desk = Desk(serve(script), folder, MemoryStore())
    before, _ = desk.state, desk.say("a=1 new/b=2")
    with monkeypatch.context() as patch, pytest.raises(SessionError):
        patch.setattr(desk.store, "append", full)
        desk.session.undo()
    assert (desk.session.undo().kept, desk.state) == ({}, before)


def test_a_wipe_spares_a_real_folder_and_undo_brings_everything_back(desk):
    full = desk.say("a=1 b=2")
    desk.session.wipe()
    assert desk.state == ([], full[1] if desk.folder else {})
    desk.say("b=3")
    assert len(desk.model.requests[-1].body["messages"]) == 3
    assert ([desk.session.undo().prompt for _ in range(2)], desk.state) == (["b=3", None], full)


def test_a_fork_goes_its_own_way(virtual):
    before = virtual.say("a=1")
    branch = virtual.session.fork("branch")
    virtual.agent.run("a=2", session=branch)
    assert (virtual.state, branch.files) == (before, {"a": b"2"})
    with pytest.raises(ConfigError, match="already a session called branch"):
        virtual.session.fork("branch")
    virtual.session.delete()
    branch = Session.open(virtual.store, "branch")
    assert [branch.undo() and branch.files for _ in range(3)] == [{"a": b"1"}, {}, None]


def test_undo_from_the_command_line(serve, folder, tmp_path, monkeypatch):
    (tmp_path / "tools.py").write_text("def mail(): return 'sent'")
    flags = [*flags_for(serve(script), monkeypatch), "--tools", tmp_path / "tools.py", "--dir", folder]
    for prompt in ("a=1", "b=2 c=3 mail"):
        assert toolring("run", prompt, *flags, "--session", "s", "--yes").status == 0
    (folder / "c").write_text("mine")
    assert toolring("undo", "s").out.splitlines() == [
        "Took back: b=2 c=3 mail",
        "  reverted b",
        "  left alone c: It has been changed since.",
        "  cannot take back whatever this did: mail()",
    ]
    assert toolring("undo", "s", "--json").json == {"prompt": "a=1", "restored": ["a"], "kept": {}, "effects": []}
    assert on_disk(folder) == {"a": ORIGINAL, "c": b"mine"}
    assert toolring("undo", "s").out == "There is nothing to undo.\n"
