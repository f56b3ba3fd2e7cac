"""toolring check: files as people save them, what is printed where, and the exit status."""

import json

import pytest
from click.testing import CliRunner
from wire_messages import ASK, assistant, calls, item, result, tool, use, user

from toolring.cli import main

BROKEN = [user("Weather\u2028in Zürich?"), calls("call_abc123"), tool("call_abc132")]
FIXED = [*BROKEN[:2], tool("call_abc123")]


def run(data, *flags):
    return CliRunner().invoke(main, ["check", "-", *flags], input=data, catch_exceptions=False)


def as_lines(entries, end="\n"):
    return "".join(json.dumps(entry, ensure_ascii=False) + end for entry in entries)


def from_lines(text):
    return [json.loads(line) for line in text.strip().split("\n")]


def test_a_finding_has_its_position_the_apis_error_and_the_cure(tmp_path):
    (path := tmp_path / "chat.json").write_text(json.dumps(BROKEN))
    ran = CliRunner().invoke(main, ["check", str(path)])
    assert ran.exit_code == 1
    assert ran.stdout.startswith("messages[2]: error: No call has the id 'call_abc132'.")
    assert "not found in 'tool_calls' of previous message" in ran.stdout
    assert "Set tool_call_id to 'call_abc123'." in ran.stdout


def test_json_prints_the_findings():
    [finding] = json.loads(run(json.dumps(BROKEN), "--json").stdout)
    assert finding.keys() == {"rule", "severity", "index", "position", "message", "api_error", "cure"}
    assert json.loads(run(json.dumps(FIXED), "--json").stdout) == []


def test_a_warning_exits_with_0():
    ran = run(json.dumps([assistant(use("a"), use("b")), user(result("a")), user(result("b"))]))
    assert (ran.exit_code, "warning" in ran.stdout) == (0, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\n \n"])
def test_fix_keeps_the_shape_however_the_file_was_saved(encoding, end):
    body = json.dumps({"model": "m", "messages": BROKEN}, indent=1).replace("\n", end)
    ran = run(body.encode(encoding), "--fix")
    assert (ran.exit_code, json.loads(ran.stdout)) == (0, {"model": "m", "messages": FIXED})
    assert "misspelt-id" in ran.stderr
    assert from_lines(run(as_lines(BROKEN, end).encode(encoding), "--fix").stdout) == FIXED


def test_fix_prints_a_valid_file_as_it_is():
    text = '[ {"role": "user",\r\n\t"content": "caf\\u00e9", "n": 1.10} ]'
    assert run(text, "--fix").stdout_bytes == text.encode()


def test_a_log_keeps_its_wrappers_and_its_other_records():
    log = [{"type": "summary"}, {"type": "assistant", "uuid": "1", "message": assistant(use("a"))}]
    assert run(as_lines(log, "\n\n")).stdout.startswith("line 3, content[0]: error")
    *kept, added = from_lines(run(as_lines(log), "--fix").stdout)
    assert (kept, added["type"], added["message"]["content"][0]["tool_use_id"]) == (log, "user", "a")


def test_one_line_is_json_lines_too():
    _, added = from_lines(run(as_lines([{"type": "response_item", "payload": item("a")}]), "--fix").stdout)
    assert (added["type"], added["payload"]["type"]) == ("response_item", "function_call_output")


def test_an_id_cannot_steer_the_terminal():
    assert "\x1b" not in CliRunner().invoke(main, ["check", "-"], json.dumps([calls("\x1b[2J")]), color=True).stdout


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b" \n", "empty"),
        (b'["caf\xe9"]', "Byte 5"),
        (b'[\n{"role": "user",\n}]', "this is not JSON"),
        (as_lines([ASK, ASK]) + '{"role": "us', "line 3, column 10"),
        (as_lines([ASK, []]), "line 2: a message must be an object"),
        (b"[" * 100_000, "nested"),
        (b"[" + b"9" * 5000 + b"]", "too long"),
    ],
    ids=range(7),
)
def test_an_unreadable_file_is_an_error_and_prints_nothing(data, complaint):
    ran = run(data, "--fix")
    assert (ran.exit_code, ran.stdout) == (1, "")
    assert complaint in ran.stderr


def test_a_missing_file_is_an_error_and_no_file_is_misuse(tmp_path):
    assert CliRunner().invoke(main, ["check", str(tmp_path / "none")], catch_exceptions=False).exit_code == 1
    assert CliRunner().invoke(main, ["check"]).exit_code == 2
