"""`toolring map`."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import pytest
from cli_driver import flags_for, posix, terminal, toolring, typed
from scripted import Call, Failure, Reply

TOKENS = (100, 10)  # At --price 100,0 a request costs a cent.
PAY = '''
from pathlib import Path
from toolring import tool

@tool(approval=True)
def pay(row: str) -> str:
    """Pay."""
    with Path("paid").open("a") as file:
        file.write(row + "\\n")
    return "paid"
'''


def echo(request):
    return Reply(typed(request), tokens=TOKENS)


def pay_then_answer(request):
    return Reply(request.results[0].text) if request.results else Reply(calls=[Call("pay", {"row": typed(request)})])


@pytest.fixture
def mapped(serve, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(content, *flags, script=echo, prompt="Hi {name}", file="in.csv", out="out.csv", start=toolring):
        Path(file).write_bytes(content if isinstance(content, bytes) else content.encode())
        run.model = serve(script)
        model = flags_for(run.model, monkeypatch)
        return start("map", file, "--prompt", prompt, "--out", out, "--price", "100,0", *model, *flags)

    return run


def written(separator=","):
    return list(
        csv.reader(io.StringIO(Path("out.csv").read_bytes().decode("utf-8-sig"), newline=""), delimiter=separator)
    )


def test_the_rows_come_back_as_they_were_with_answers_and_a_second_run_is_free(mapped):
    content = 'zip,name,cost\n007,"Ann, {zip}",=1+1\n 1.10 ,Zoë,\n5,,x\n'
    for requests in (2, 0):
        ended = mapped(content, prompt="{{Hi}} {name}")
        assert (ended.status, len(mapped.model.requests)) == (0, requests)
        assert written() == [
            ["zip", "name", "cost", "answer", "stop", "cost_2", "note"],
            ["007", "Ann, {zip}", "=1+1", "{Hi} Ann, {zip}", "done", "0.01", ""],
            [" 1.10 ", "Zoë", "", "{Hi} Zoë", "done", "0.01", ""],
            ["5", "", "x", "", "skipped", "0", ""],
        ]
        assert "2 of 2 done, 0 failed, 0 waiting; $0.0200" in ended.err
    before = written()
    ended = mapped(content, prompt="Bye {name}")
    assert ended.status == 1 and "another prompt" in ended.err and written() == before


@pytest.mark.parametrize(
    ("content", "separator", "flags"),
    [
        ("\ufeffid,name\r\n1,Zoë\r\n\r\n,\r\n", ",", ()),
        ("sep=;\nid;name\n1;Zoë\n", ";", ()),
        ("Name,\nExported by Ann\n\nid, Name \n1,Zoë\n", ",", ()),
        ("id\tname\r1\tZoë\r".encode("utf-16"), "\t", ()),
        ("id;name;;\n1;Zoë\n".encode("cp1252"), ";", ("--encoding", "cp1252")),
    ],
)
def test_files_as_spreadsheets_save_them(mapped, content, separator, flags):
    assert mapped(content, *flags).status == 0
    [row] = written(separator)[1:]
    assert (row[:2], row[-4]) == (["1", "Zoë"], "Hi Zoë")


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("id,nme\n1,a\n", {}, "There is no column 'name'. It has 'id', 'nme'. Did you mean 'nme'?"),
        ("name,name\na,b\n", {}, "2 columns are called 'name'"),
        ("id,name\n1,Smith, Ann\n", {}, "Line 2 has 3 cells"),
        ('id,name\n1,"Ann\n2,Bo\n', {}, "A quote on line 2"),
        ("name\nZoë\n".encode("cp1252"), {}, "Line 2 is not UTF-8"),
        ("name\n", {}, "no rows"),
        (b"PK\x03\x04", {}, "workbook"),
        ('{"name": "a"}\n{"nom": "b"}\n', {"file": "in.jsonl"}, "Line 2 has no 'name'"),
        ('[{"name": "a"}]', {"file": "in.json"}, "Line 1 is not a JSON object"),
        ("name\na\n", {"prompt": "Hi"}, "names no column"),
        ("name\na\n", {"out": "./in.csv"}, "would overwrite in.csv"),
        ("name\na\n", {"out": "nowhere/out.csv"}, "Cannot write nowhere"),
    ],
)
def test_what_cannot_work_is_named_before_anything_is_sent(mapped, content, options, words):
    ended = mapped(content, script=[], **options)
    assert ended.status == 1 and words in ended.err
    assert [path.name for path in Path().iterdir()] == [options.get("file", "in.csv")]


def test_a_key_lets_rows_move_and_must_tell_them_apart(mapped):
    mapped("id,name\na,Ann\n", "--key", "id")
    mapped("id,name\nb,Bo\na,Ann\n", "--key", "id")
    assert [row[2] for row in written()[1:]] == ["Hi Bo", "Hi Ann"] and len(mapped.model.requests) == 1
    assert "lines 2 and 3 both have the 'id' 'a'" in mapped("id,name\na,Ann\na,Bo\n", "--key", "id").err


def test_typed_fields_are_columns_and_no_text_becomes_a_formula(mapped):
    Path("type.json").write_text(json.dumps({"type": "object", "properties": {"v": {}}}))
    values = ["=1+1", " @SUM(A1)", "-2+3", "+A1", "\t=1", "a\r=1", -5, "-5", ["=1"], None]
    script = lambda request: Reply(json.dumps({"v": values[int(typed(request))], "=mine": 1}))  # noqa: E731
    mapped("name\n" + "\n".join(map(str, range(10))), "--schema", "type.json", script=script, prompt="{name}")
    assert written()[0] == ["name", "answer", "stop", "cost", "note", "v"]
    safe = ["'=1+1", "' @SUM(A1)", "'-2+3", "'+A1", "'\t=1", "a\r=1", "-5", "-5", '["=1"]', ""]
    assert [row[-1] for row in written()[1:]] == safe


def test_no_header_becomes_a_formula(mapped):
    Path("type.json").write_text(json.dumps({"type": "object", "properties": {"=field": {}}}))
    script = lambda request: Reply('{"=field": 1}')  # noqa: E731
    mapped('{"name": "Ann", "@key": 1}', "--schema", "type.json", file="in.jsonl", script=script)
    assert written()[0] == ["name", "'@key", "answer", "stop", "cost", "note", "'=field"]


def test_a_csv_that_is_made_from_a_file_with_tabs_has_commas(mapped):
    mapped("id\tname\n1\tAnn\n", file="in.tsv", script=lambda request: Reply("Yes,=1+1"))
    assert [row[:3] for row in written()] == [["id", "name", "answer"], ["1", "Ann", "Yes,=1+1"]]


def test_json_lines_keep_their_own_text(mapped):
    mapped('{"n": 1.10, "name": {"a": 1e3}}\r\n\r\n', file="in.jsonl", out="out.jsonl")
    added = '"answer": "Hi {\\"a\\": 1e3}", "stop": "done", "cost": 0.01, "note": ""'
    assert Path("out.jsonl").read_text() == '{"n": 1.10, "name": {"a": 1e3}, ' + added + "}\n"


def test_a_trial_estimates_the_bill_and_max_cost_is_for_all_rows(mapped):
    content = "name\n" + "".join(f"n{number}\n" for number in range(8))
    ended = mapped(content, "--try", 2, "--json")
    assert (ended.json["cost"], ended.json["estimate"], len(written())) == (0.02, 0.08, 3)
    ended = mapped(content, "--max-cost", 0.025, "--json")
    assert (ended.status, ended.json["stops"], mapped.model.requests) == (3, {"done": 2, "max_cost": 6}, [])


def test_what_was_finished_is_written_when_the_map_stops(mapped):
    failures = {"Hi b": Failure(400, message="Not this"), "Hi c": Failure(402, message="No credit")}
    ended = mapped("name\na\nb\nc\nd\n", "--concurrency", 1, script=lambda r: failures.get(typed(r)) or echo(r))
    assert ended.status == 1 and "No credit" in ended.err
    assert [row[2] for row in written()[1:]] == ["done", "error", "unfinished", "unfinished"]


def test_calls_wait_until_yes(mapped):
    Path("pay.py").write_text(PAY)
    assert mapped("name\na\nb\n", "--tools", "pay.py", script=pay_then_answer).status == 3
    assert not Path("paid").exists() and written()[1][2] == "approval"
    assert mapped("name\na\nb\n", "--tools", "pay.py", "--yes", script=pay_then_answer).status == 0
    assert sorted(Path("paid").read_text().splitlines()) == ["Hi a", "Hi b"]


def test_a_deferred_call_takes_the_answer_that_it_says_how_to_give(mapped):
    Path("pay.py").write_text("import toolring\ndef pay(row: str): raise toolring.Deferred")
    ended = mapped("name\na\n", "--tools", "pay.py", script=pay_then_answer)
    assert toolring(*shlex.split(re.search("Give a result with: toolring (.*)", ended.err)[1])).status == 0
    assert mapped("name\na\n", "--tools", "pay.py", script=[]).status == 0
    assert written()[1][1:3] == ["TEXT", "done"]


@pytest.mark.slow
def test_in_batches_a_row_costs_half(mapped):
    assert mapped("name\na\nb\n", "--batch").status == 0
    assert [row[1:4] for row in written()[1:]] == [["Hi a", "done", "0.005"], ["Hi b", "done", "0.005"]]


@posix
@pytest.mark.slow
def test_in_a_terminal_it_shows_a_bar_and_asks_once_for_always(mapped):
    Path("pay.py").write_text(PAY)
    child = mapped("name\na\nb\nc\n", "--tools", "pay.py", script=pay_then_answer, start=terminal)
    child.expect("░ 0 of 3 done")
    child.expect("In in.csv/1:.*Allow it")
    child.sendline("a")
    child.expect("3 of 3 done, 0 failed, 0 waiting;")
    assert child.wait() == 0
