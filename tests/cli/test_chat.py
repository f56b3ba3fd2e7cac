import threading

import pytest
from cli_driver import flags_for, posix, stored, terminal, toolring, typed
from scripted import Call, Failure, Reply

EDITING = "\x1b[?2004h"  # The line editor turns on bracketed paste when it is ready.
UP, HOME = "\x1b[A", "\x01"
WRITE = Reply(calls=[Call("write_file", {"path": "a", "content": "new\n"})])


def piped_chat(tmp_path, lines, *flags):
    (tmp_path / "input").write_text("\r\n".join(lines), encoding="utf-8-sig")
    return toolring("chat", *flags, "--session", "s", stdin=tmp_path / "input")


def enter(child, line):
    child.expect_exact(EDITING)
    child.send(line + "\r")


def test_the_commands(serve, tmp_path, monkeypatch):
    model = serve([WRITE, Reply("Written."), Reply("It is a path."), Reply("Still here.")])
    lines = ["/HELP", "", "Write.", "/tools", "/nope", "/wipe", "/etc/hosts?", "/undo", "/undo", "And?", "/exit", "No."]
    ended = piped_chat(tmp_path, lines, *flags_for(model, monkeypatch))
    assert ended.status == 0
    assert all(text in ended.out for text in ("/undo ", "/wipe ", "Written.", "write_file ", "Took back the wipe."))
    assert "There is no command /nope" in ended.err
    assert [len(request.body["messages"]) for request in model.requests] == [2, 4, 2, 6]  # With the date.
    assert stored("s").files == {"a": b"new\n"}


def test_an_error_or_an_early_stop_keeps_the_chat(serve, tmp_path, monkeypatch):
    model = serve([Failure(400, message="Bad day"), WRITE, Reply("Written.")])
    lines = ["/continue", "Write.", "/continue", "/continue"]
    ended = piped_chat(tmp_path, lines, *flags_for(model, monkeypatch), "--max-steps", 1)
    assert all(text in ended.err for text in ("nothing to go on with", "Bad day", "cap on steps"))
    assert (ended.status, ended.out) == (0, "Written.\n")


def test_a_piped_yes_approves_nothing(serve, tmp_path, monkeypatch):
    model = serve([WRITE, Reply("Not written.")])
    piped_chat(tmp_path, ["Write.", "y"], *flags_for(model, monkeypatch), "--dir", tmp_path)
    assert model.requests[1].results[0].text.startswith("Not run")
    assert not (tmp_path / "a").exists()


@posix
@pytest.mark.slow
def test_a_chat_in_a_terminal(serve, tmp_path, monkeypatch):
    code = (
        "import threading, toolring\ndef hang(ctx: toolring.Context): ctx.progress('stuck'); threading.Event().wait()"
    )
    (tmp_path / "tools.py").write_text(code)
    asked, release = threading.Event(), threading.Event()

    def script(request):
        if typed(request) == "Think.":
            asked.set()
            release.wait(60)
        latest = typed(request).split("\n")[-1]
        return {"Write.": WRITE, "Hang.": Reply(calls=[Call("hang")])}.get(latest, Reply("Answered."))

    model = serve(script)
    flags = [*flags_for(model, monkeypatch), "--tools", tmp_path / "tools.py", "--dir", tmp_path]
    toolring("run", "from last week", *flags)
    with terminal("chat", *flags) as child:
        # History reaches back to earlier sessions, and a line can be edited.
        child.expect_exact(EDITING)
        child.expect_exact(">")
        child.send(UP)
        child.expect_exact("from last week")
        child.send(f"{HOME}Again, \r")
        child.expect_exact("1 step")
        assert (child.before.count("Answered."), typed(model.requests[-1])) == (1, "Again, from last week")

        # Ctrl-C in a half-typed line, in a request, and in a tool.
        child.expect_exact(EDITING)
        child.send("never sent\x03")
        enter(child, "Think.")
        assert asked.wait(60)
        child.sendintr()
        child.expect_exact("it was interrupted")
        release.set()
        enter(child, "Hang.")
        child.expect_exact("stuck")
        child.sendintr()
        child.expect_exact("it was interrupted")
        enter(child, "/continue")
        child.expect_exact("Answered.")
        assert model.requests[-1].results[0].text.startswith("Outcome unknown")

        # Neither Ctrl-C nor Ctrl-D answers a question, and it is put again.
        enter(child, "Write.")
        for key, told in (("\x03", "it was interrupted"), ("\x04", "needs approval")):
            child.expect_exact("Allow it?")
            child.send(key)
            child.expect_exact(told)
            assert not (tmp_path / "a").exists()
            enter(child, "/continue")
        child.expect_exact("Allow it?")
        child.sendline("y")
        child.expect_exact("Answered.")
        assert (tmp_path / "a").read_text() == "new\n"
        enter(child, "/undo")
        child.expect_exact("reverted a")

        # Ctrl-D leaves, though the tool still blocks its thread.
        child.expect_exact(EDITING)
        child.send("\x04")
        child.read()
        assert child.wait() == 0
    assert "never sent" not in str(model.requests[-1].body)
