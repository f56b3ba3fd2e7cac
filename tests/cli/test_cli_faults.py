"""Every command meets a fault in the same way: one line, the documented status, and JSON if it was asked for."""

import socket
import sys

import pytest
from cli_driver import flags_for, process, toolring, typed
from scripted import Call, Failure, Reply

MODEL = ["-m", "anthropic:claude-sonnet-5-6"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.yaml").write_text("cases: [{prompt: Hi, answer: Hi}]")
    (tmp_path / "empty.py").write_text("")


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        *(([name, "nope"], 1, "no session nope") for name in ("show", "cost", "undo")),
        *(([name, "nope.json"], 1, "Cannot read nope.json") for name in ("check", "lint", "eval")),
        *(([name, "--store", "typo.db"], 1, "no store at typo.db") for name in ("sessions", "cost")),
        *(
            ([*command, "--tools", file], status, cause)
            for command in (["run", "Hi", *MODEL], ["eval", "cases.yaml", *MODEL], ["tools"])
            for file, status, cause in (("empty.py", 1, "has no tools"), ("nope.py", 2, "'nope.py' does not exist"))
        ),
        (["lint", "empty.py"], 1, "has no tools"),
        (["run"], 2, "Give a prompt, or --session ID. (See `toolring run --help`.)"),
    ],
)
def test_a_fault_is_one_line_and_with_json_one_value(command, status, cause, tmp_path):
    plain, as_json = toolring(*command), toolring(*command, "--json")
    assert (plain.status, plain.out, plain.err.count("\n")) == (status, "", 1) and cause in plain.err
    assert (as_json.status, as_json.err) == (status, plain.err)
    assert as_json.json == {"error": plain.err.removeprefix("error: ").rstrip()}
    assert not (tmp_path / "typo.db").exists()


@pytest.mark.parametrize("command", [["web", "--no-open", *MODEL], ["chat", *MODEL], ["tools"], ["mcp"]])
@pytest.mark.slow
def test_a_misspelt_tool_is_not_left_on(command):
    with process(*command, "--without", "calculater") as child:
        out, err = child.communicate(timeout=60)
    assert (child.returncode, out) == (1, "") and err.startswith("error: --without calculater: there is no such tool.")


def test_an_error_is_never_printed_in_place_of_a_repaired_conversation():
    ended = toolring("check", "nope.json", "--fix", "--json")
    assert (ended.status, ended.out) == (1, "")


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        (b"x = 1\ndef f(:\n", "line 2: SyntaxError: invalid syntax."),
        (b"import no_such", f"No module named 'no_such'. Install it for {sys.executable}."),
        ("def f(): return 'café'".encode("cp1252"), "Save it as UTF-8."),
        ("def f(): return 1".encode("utf-16"), "Save it as UTF-8."),
    ],
)
def test_a_broken_tools_file_gets_the_cure_for_its_own_fault(source, ending, tmp_path):
    (tmp_path / "tools.py").write_bytes(source)
    assert toolring("tools", "--tools", "tools.py").err.endswith(f"{ending}\n")


@pytest.mark.parametrize(
    ("answer", "status"), [(Reply("Hi."), 0), (Failure(404), 1), (Reply(calls=[Call("list_dir")]), 3)]
)
def test_a_piped_chat_ends_with_the_status_of_its_last_turn(answer, status, serve, tmp_path, monkeypatch):
    (tmp_path / "input").write_text("Hi\n/cost\n/exit\n")
    flags = flags_for(serve([answer]), monkeypatch)
    assert toolring("chat", *flags, "--max-steps", 1, stdin="input").status == status


@pytest.mark.parametrize("command", ["run", "chat"])
@pytest.mark.parametrize(
    ("encoding", "status", "prompts", "warned"),
    [("utf-8-sig", 0, ["café"], False), ("cp1252", 0, ["caf\ufffd"], True), ("utf-16", 1, [], True)],
)
def test_piped_text_is_never_misread_silently(command, encoding, status, prompts, warned, serve, tmp_path, monkeypatch):
    (tmp_path / "input").write_bytes("café\r\n".encode(encoding))
    model = serve(lambda request: Reply("Hi."))
    ended = toolring(command, *flags_for(model, monkeypatch), stdin="input")
    assert [typed(request) for request in model.requests] == prompts
    assert (ended.status, "UTF-8" in ended.err) == (status, warned)


@pytest.mark.slow
def test_mcp_does_not_claim_to_serve_on_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken, process("mcp", "--port", taken.getsockname()[1]) as child:
        (line,) = child.communicate()[1].splitlines()
    assert child.returncode == 1 and line.startswith("error: Cannot listen on port")


def test_the_bill_does_not_speak_of_trimming_where_there_was_none(serve, monkeypatch):
    toolring("run", "Hi", "--session", "s", *flags_for(serve([Reply("Hi.")]), monkeypatch), "--price", "2,10")
    assert "Caching saved $0.00.\n" in toolring("cost", "s").out
