"""What holds for a whole turn on the command line: its limits, steering, and what the model is told."""

import threading
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from cli_driver import flags_for, posix, stored, terminal, toolring
from scripted import Call, Reply

from toolring.cli import situation
from toolring.messages import Note

EDITING = "\x1b[?2004h"  # The line editor turns on bracketed paste when it is ready.


def writes(count):
    return [Reply(calls=[Call("write_file", {"path": f"f{n}", "content": "x"})]) for n in range(count)]


def approve_all(ended, *flags):
    """Answer each approval with a command of its own."""
    while ended.json["stop"] == "approval":
        ended = toolring("run", "--session", "s", "--json", "--approve", ended.json["pending"][0]["id"], *flags)
    return ended.json["stop"]


@pytest.mark.parametrize("repeated", [[], ["--max-steps", 3]])
@pytest.mark.slow
def test_the_cap_holds_across_approvals_and_going_on_counts_afresh(serve, monkeypatch, tmp_path, repeated):
    model, again = serve(writes(20)), ["run", "--session", "s", "--json"]
    first = toolring(*again, "Go.", *flags_for(model, monkeypatch), "--dir", tmp_path, "--max-steps", 3)
    assert (approve_all(first, *repeated), len(model.requests)) == ("max_steps", 3)
    assert (approve_all(toolring(*again), *repeated), len(model.requests)) == ("max_steps", 6)
    assert (approve_all(toolring(*again), "--max-steps", 5), len(model.requests)) == ("max_steps", 11)


def test_the_budget_holds_across_approvals_and_going_on_counts_afresh(serve, monkeypatch, tmp_path):
    model, again = serve(writes(40)), ["run", "--session", "s", "--json"]
    flags = [*flags_for(model, monkeypatch), "--dir", tmp_path, "--price", "1,1,1,1", "--max-cost", 0.01]
    assert approve_all(toolring(*again, "Go.", *flags)) == "max_cost"
    first = stored("s").bill().total
    assert approve_all(toolring(*again)) == "max_cost"
    assert 0.005 < first <= 0.01 and 0.005 < stored("s").bill().total - first <= 0.01


def test_the_date_and_folder_are_told_once_and_what_was_sent_stays(serve, monkeypatch, tmp_path):
    model = serve(lambda request: Reply("Ok."))
    flags = [*flags_for(model, monkeypatch), "--dir", tmp_path, "--session", "s"]
    for days in (0, 0, 1):
        today = datetime(2031, 3, 4, 12).astimezone() + timedelta(days)
        monkeypatch.setattr(situation, "datetime", SimpleNamespace(now=lambda today=today: today))
        assert "For context" not in toolring("run", "Hi.", *flags).err
    first, second = (message.text for message in stored("s").messages if isinstance(message, Note))
    assert "Tuesday, 2031-03-04" in first and tmp_path.name in first and "2031-03-05" in second
    assert len({str((request.body.get("system"), request.body["tools"])) for request in model.requests}) == 1
    assert model.requests[1].prompt == "Hi."


def test_sessions_are_searched_limited_and_marked(serve, monkeypatch, tmp_path):
    flags = [*flags_for(serve([Reply("Ok."), *writes(1)]), monkeypatch), "--dir", tmp_path]
    toolring("run", "Rain in Oslo?", *flags, "--session", "a")
    toolring("run", "Write of Rome.", *flags, "--session", "b")
    assert [(row["id"], row["waiting"]) for row in toolring("sessions", "--json").json] == [("b", True), ("a", False)]
    assert [row["title"] for row in toolring("sessions", "oslo", "rain", "--json").json] == ["Rain in Oslo?"]
    assert toolring("sessions", "--limit", 1).out.endswith("[waits] Write of Rome.\n")
    assert "hold those words" in toolring("sessions", "Paris").err


def test_a_mistyped_command_costs_nothing(serve, monkeypatch, tmp_path):
    model = serve([Reply("Ok.")])
    (tmp_path / "input").write_text("//tmp is full\n/model big\n/undo 2\n/new-chat\n/?\n")
    ended = toolring("chat", *flags_for(model, monkeypatch), stdin=tmp_path / "input")
    assert (ended.status, ended.err.count("error: ")) == (1, 4)
    assert [request.prompt.split("\n")[0] for request in model.requests] == ["/tmp is full"]


@posix
@pytest.mark.slow
def test_typing_steers_and_another_process_can_send_and_cancel(serve, monkeypatch, tmp_path):
    asked, release = threading.Semaphore(0), threading.Semaphore(0)
    replies = [*writes(1), Reply("First answer."), Reply("Second answer."), *writes(1)]

    def script(request):
        asked.release()
        release.acquire(timeout=60)
        return replies.pop(0)

    model = serve(script)
    with terminal("chat", *flags_for(model, monkeypatch), "--dir", tmp_path, "--session", "s") as child:
        child.expect_exact(EDITING)
        child.send("Write.\r")
        assert asked.acquire(timeout=60)
        child.send("y\r/help\r")
        child.expect_exact("/help\r\n")
        release.release()
        child.expect_exact("Allow it?")
        child.send("n no\r")
        child.expect_exact("» y")
        assert asked.acquire(timeout=60)
        assert (model.requests[-1].prompt, (tmp_path / "f0").exists()) == ("y", False)

        assert stored("s").send("One more thing.")  # During what would have been the last reply.
        release.release(3)
        child.expect_exact("» One more thing.")
        child.expect_exact("Second answer.")
        child.expect_exact("take back the last turn")

        child.expect_exact(EDITING)
        child.send("Write.\r")
        child.expect_exact("Allow it?")
        assert stored("s").cancel()
        child.expect_exact("It was cancelled.")
        child.expect_exact(EDITING)
