"""`sessions`, `show`, `fork` and `delete`, and what `--session` remembers."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from cli_driver import everything_stored, flags_for, stored, toolring
from scripted import Call, Reply, Request, rules

from toolring import Image
from toolring._util.home import default_store, home


def script(request):
    writes = request.prompt.startswith("Write")
    return Reply("Ok.", [Call("write_file", {"path": "a", "content": "```\n"})] * writes)


@pytest.fixture
def model(serve):
    return serve(script)


@pytest.fixture
def flags(model, monkeypatch):
    return flags_for(model, monkeypatch)


def test_every_run_is_kept_and_listed(flags):
    assert (toolring("sessions", "--json").json, list(home().iterdir())) == ([], [])
    first = toolring("run", "One\nline \x1b[2J", *flags, "--json").json["session"]
    toolring("run", "Two", *flags, "--session", "named")
    listed = toolring("sessions", "--json").json
    assert [(one["id"], one["title"]) for one in listed] == [("named", "Two"), (first, "One\nline \x1b[2J")]
    assert toolring("sessions").out.splitlines()[1].endswith("  One line \\x1b[2J")


@pytest.mark.parametrize("command", ["show", "undo", "fork", "delete"])
def test_a_mistyped_id_or_store_is_an_error_and_creates_nothing(flags, command, tmp_path):
    toolring("run", "Hi.", *flags, "--session", "s")
    for args, told in ((["x"], "no session x"), (["s", "--store", tmp_path / "x.db"], "no store at")):
        ended = toolring(command, *args)
        assert (ended.status, told in ended.err) == (1, True)
    assert (len(toolring("sessions", "--json").json), list(tmp_path.iterdir())) == (1, [])


def test_a_damaged_store_is_one_line_of_error(flags):
    Path(default_store()).write_text("my notes " * 99)
    for args in (["sessions"], ["show", "s"], ["run", "Hi.", *flags]):
        ended = toolring(*args)
        assert (ended.status, ended.err.count("\n"), "is damaged" in ended.err) == (1, 1, True)


@pytest.mark.parametrize("format", ["anthropic", "openai-chat"])
@pytest.mark.parametrize("waiting", [False, True])
def test_show_exports_a_request_that_the_api_would_take(serve, wire, format, waiting, monkeypatch, tmp_path):
    flags = [*flags_for(serve(script, wire), monkeypatch), "--system", "Be brief.", "--session", "s"]
    toolring("run", "Write é.", *flags, *(["--dir", tmp_path] if waiting else []))
    body = toolring("show", "s", "--format", format.upper()).json
    assert body == stored("s").export(format)
    assert ("model" in body) == (format == wire)

    judge = serve([], format)
    body["model"] = "any"
    body["messages"].append({"role": "user", "content": "Go on."})
    request = Request(format, body, judge_headers(serve, format), judge.form)
    rules.check(request)
    judge.form.check(request, judge._issued)
    assert (request.system, "write_file" in request.tools) == ("Be brief.", True)
    assert ("waits for approval" if waiting else "Created a") in json.dumps(body)


def judge_headers(serve, wire):
    model = serve([Reply("Hello.")], wire)
    model.agent().run("Hi.")
    return model.requests[0].headers


def test_show_prints_markdown_and_the_journal(model, flags):
    toolring("run", "Write it.", *flags, "--session", "s")
    model.agent().run(["See.", Image(b"\x89PNG\r\n\x1a\n", "image/png")], session=stored("s"))
    markdown = toolring("show", "s").out
    assert markdown.startswith("## User\n\nWrite it.\n\n## Note to the model\n\n(For context: ")
    assert "\n\n## Assistant\n\nOk.\n\nCall `" in markdown
    assert '````\n{"path":"a","content":"```\\n"}\n````' in markdown
    assert "See.\n[image: image/png]" in markdown
    journal = [json.loads(line) for line in toolring("show", "s", "--format", "journal").out.splitlines()]
    assert [entry["kind"] for entry in journal[:5]] == ["Remembered", "Prompt", "TurnLimits", "Note", "Setup"]


def test_a_fork_goes_on_with_the_same_settings(flags):
    toolring("run", "Write it.", *flags, "--session", "s")
    branch = toolring("fork", "s").out.strip()
    assert toolring("run", "More.", "--session", branch).out == "Ok.\n"
    assert (len(stored("s").messages), len(stored(branch).messages), list(stored(branch).files)) == (5, 7, ["a"])
    assert (toolring("fork", "s", "named").out, toolring("fork", "s", "named").status) == ("named\n", 1)


def test_delete_takes_all_or_none_and_even_a_damaged_session(flags):
    for id in ("one", "two", "three"):
        toolring("run", f"Secret {id}.", *flags, "--session", id)
    with closing(sqlite3.connect(default_store())) as db, db:
        db.execute("UPDATE entries SET checksum = 0 WHERE session = 'two'")
    assert toolring("delete", "one", "absent").status == 1
    assert toolring("delete", "one", "two", "one").status == 0
    assert [one["id"] for one in toolring("sessions", "--json").json] == ["three"]
    assert [f"Secret {id}".encode() in everything_stored() for id in ("one", "two", "three")] == [False, False, True]


def test_a_session_remembers_its_settings_but_not_a_yes(model, flags, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    (tmp_path / "tools.py").write_text("def mail(): return 'sent'")
    monkeypatch.chdir(tmp_path)
    own = ["--system", "Be brief.", "--dir", "work", "--tools", "tools.py", "--without", "list_dir", "--max-steps", 1]
    toolring("run", "Write it.", *flags, *own, "--yes", "--session", "s")
    toolring("undo", "s")
    monkeypatch.chdir(home())
    monkeypatch.setenv("TOOLRING_MODEL", "anthropic:another")

    assert toolring("run", "Write it.", "--session", "s", "--json").json["stop"] == "approval"
    assert model.requests[1].body == model.requests[0].body
    assert toolring("run", "--session", "s", "--yes", "--json").json["stop"] == "max_steps"
    assert (tmp_path / "work" / "a").exists()
    assert toolring("run", "--session", "s", "--json").json["stop"] == "done"
    assert toolring("run", "Write it.", "--session", "s", "--yes", "--json").json["stop"] == "max_steps"


def test_a_session_never_remembers_a_key_or_a_password(serve, monkeypatch):
    model = serve(script, needs_key=False)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-of-hunter2")
    toolring("run", "Hi.", "-m", model.name, "--base-url", model.url.replace("//", "//me:hunter2@"), "--session", "s")
    toolring("run", "Hi.", "-m", model.name, "--base-url", f"{model.url}?key=hunter2", "--session", "t")
    assert b"hunter2" not in everything_stored()
    assert toolring("run", "Again.", "--session", "s").out == "Ok.\n"


def test_another_model_is_not_sent_to_the_remembered_address(serve, model, flags, monkeypatch):
    toolring("run", "Hi.", *flags, "--session", "s")
    other = serve(script, "openai-chat")
    for name, value in other.env.items():
        monkeypatch.setenv(name, value)
    toolring("run", "Again.", "-m", other.name, "--session", "s")
    toolring("run", "And again.", "--session", "s")
    assert (len(model.requests), len(other.requests)) == (1, 2)


def test_file_tools_never_open_the_store(serve, monkeypatch):
    """It holds other sessions, and a process that closes any descriptor of a file loses its locks on it."""
    names = [f"sessions.db{suffix}" for suffix in ("", "-wal", "-shm", "-lock")]
    model = serve([Reply(calls=[Call("read_file", {"path": name}) for name in names]), Reply("Ok.")])
    toolring("run", "Look.", *flags_for(model, monkeypatch), "--dir", home())
    assert ["cannot be read" in result.text for result in model.requests[1].results] == [True] * 4
