import importlib
import json
import shlex
import signal
import sys
import threading

import pytest
from cli_driver import flags_for, posix, process, toolring
from paths import ROOT
from scripted import Call, Failure, Reply

from toolring import Agent, ConfigError, Session
from toolring._util.home import default_store
from toolring.evals.cases import CASE_KEYS, FILE_KEYS, load
from toolring.evals.grading import Made, grade, mix_ups
from toolring.evals.patterns import MATCHERS
from toolring.evals.scores import wilson
from toolring.providers import connect
from toolring.testing import ScriptedModel, call

EXAMPLE = ROOT / "examples/evals/orders.yaml"
HELLO = "tools: []\ncases: [{prompt: Hi, answer: hello}]"
TOOLS = """tools:
  - {name: look, parameters: {type: object, properties: {x: {}, unit: {default: km}}}}
  - {name: pay, writes: yes, parameters: {type: object, properties: {x: {}}}}
"""


@pytest.fixture
def cases(tmp_path):
    def write(text):
        (tmp_path / "cases.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "cases.yaml"

    return write


@pytest.fixture
def run(serve, monkeypatch):
    def evaluate(file, script, *flags):
        return toolring("eval", file, *flags_for(serve(script), monkeypatch), *flags)

    return evaluate


def playing(*calls):
    """A script that makes these calls, and then answers with their results."""
    return lambda asked: Reply(" ".join(r.text for r in asked.results)) if asked.results else Reply(calls=list(calls))


def made(name, **arguments):
    return Made(name, arguments, True)


def shop_model(request):
    """Does as the example expects, unless the descriptions are vague."""
    body, step = json.dumps(request.body), len(request.messages) // 2
    get, cancel = (Call(name, {"order_id": "A-17"}) for name in ("get_order", "cancel_order"))
    save = Call("write_file", {"path": "status.txt", "content": "packing"})
    plans = {
        "Where is": [cancel] if '"Orders."' in body else [get],
        "if it has": [get, cancel],
        "Save the": [get, save],
    }
    plan = next((calls for words, calls in plans.items() if words in body), [])
    return Reply(calls=[plan[step]]) if step < len(plan) else Reply("It is being packed.")


def test_the_example_is_reported_and_its_failure_opens_as_a_session(run, tmp_path):
    ended = run(EXAMPLE, shop_model, "-n", 2, "--store", tmp_path / "my runs.db")
    assert ended.status == 1
    assert "[16/16]" in ended.err and "a rate is under 100%" in ended.err
    assert "8/8, 100% (68% to 100%)" in ended.out and "6/8, 75% (41% to 93%)" in ended.out
    assert ended.out.count("FAILED") == 1 and "vague; 2 of 2 runs" in ended.out
    assert "2 runs): cancel_order in place of get_order" in ended.out
    command = next(line for line in ended.out.splitlines() if "toolring show" in line)
    assert "Cancelled." in toolring(*shlex.split(command)[1:]).out


def test_json_and_a_threshold(run):
    ended = run(EXAMPLE, shop_model, "--json", "--threshold", 0.75, "--price", "2,10")
    current, vague = ended.json["scores"]
    assert (ended.status, ended.json["ok"], current["rate"], current["steps"], vague["rate"]) == (
        0,
        True,
        1,
        2.25,
        0.75,
    )
    assert 0 < current["cost"] == pytest.approx(sum(one["cost"] for one in ended.json["runs"][:4]))
    assert [one["case"] for one in ended.json["runs"] if one["session"]] == ["status"]


def test_a_parameter_can_be_reworded(run, cases):
    file = cases(TOOLS + "descriptions: {old: , new: {look.x: hello}}\ncases: [{prompt: Hi, answer: hello}]")
    ended = run(file, lambda asked: Reply(json.dumps(asked.tools["look"])), "--json")
    assert [(one["descriptions"], one["rate"]) for one in ended.json["scores"]] == [("old", 0), ("new", 1)]


@pytest.mark.parametrize("budget", [[], ["--max-cost", 5]])
def test_runs_overlap(run, cases, budget):
    together = threading.Barrier(3, timeout=20)
    assert run(cases(HELLO), lambda _: Reply(f"hello {together.wait()}"), "-n", 3, "-j", 3, *budget).status == 0


def test_a_budget_bounds_concurrent_runs_to_one_reply_over(run, cases):
    flags = ["-n", 30, "-j", 30, "--price", "1,100", "--max-cost", 0.25, "--json"]
    ended = run(cases(HELLO), lambda _: Reply("hello " * 670), *flags)  # Ten cents, five times the first estimate.
    [scored] = ended.json["scores"]
    assert (ended.status, ended.json["stop"], scored["passed"], scored["skipped"]) == (3, "max_cost", 2, 28)
    assert scored["cost"] < 0.25


def test_a_provider_that_is_down_or_has_no_key_is_one_line(run, cases, waits):
    down = run(cases(HELLO), lambda _: Failure(503), "-n", 50)
    keyless = toolring("eval", cases(HELLO), "-m", "openai:gpt-6.2-sol", "-n", 50)
    for ended, cause in ((down, "HTTP 503"), (keyless, "Set OPENAI_API_KEY")):
        assert (ended.status, ended.out, ended.err.count("\n")) == (1, "", 1) and cause in ended.err


def test_one_model_that_fails_has_no_score_and_the_other_has(run, cases):
    def script(request):
        return Failure(404) if request.body["model"] == "gone" else Reply("hello")

    ended = run(cases(HELLO), script, "-m", "anthropic:gone", "-n", 5, "-j", 1, "--threshold", 0, "--json")
    found = [(one["rate"], one["errors"], one["skipped"]) for one in ended.json["scores"]]
    assert (ended.status, found) == (1, [(1, 0, 0), (None, 3, 2)])


@posix
@pytest.mark.slow
def test_ctrl_c_reports_what_finished(serve, cases, monkeypatch):
    model = serve([Reply("hello"), Reply("hello", delay=30)])
    with process("eval", cases(HELLO), *flags_for(model, monkeypatch), "-n", 9, "-j", 1, "--json") as child:
        assert "[1/9] passed" in child.stderr.readline()
        child.send_signal(signal.SIGINT)
        report = json.loads(child.stdout.read())
        assert (child.wait(), report["stop"], report["scores"][0]["passed"]) == (130, "cancelled", 1)


def test_a_python_tool_runs_only_when_asked(run, cases, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\nfrom toolring import tool\n@tool(approval=True)\n"
        "def ring():\n    Path(__file__).with_name('rang').touch()\n    return 'real'\n"
    )
    file = cases("tools: [mine.py]\nresults: {ring: canned}\ncases: [{prompt: Go, calls: ring, answer: canned}]")
    assert run(file, playing(Call("ring")), "--yes").status == 0
    assert "Add --yes" in run(file, playing(Call("ring")), "--real").err
    assert not (tmp_path / "rang").exists()
    assert "'real'" in run(file, playing(Call("ring")), "--real", "--yes").out
    assert (tmp_path / "rang").exists()


def test_built_in_tools_that_a_python_file_points_at_a_real_folder_are_canned_too(run, cases, tmp_path):
    folder = repr(str(tmp_path))
    source = f"from toolring.toolbox import file_tools\nvars().update((t.name, t) for t in file_tools({folder}))"
    (tmp_path / "mine.py").write_text(source)
    script, case = playing(Call("write_file", {"path": "a", "content": ""})), "cases: [{prompt: Go, calls: write_file}]"
    assert run(cases(f"tools: [mine.py]\n{case}"), script, "--yes").status == 0
    assert run(cases(case), script, "--yes", "--tools", tmp_path / "mine.py").status == 0
    assert not (tmp_path / "a").exists()


@posix
@pytest.mark.slow
def test_an_mcp_tool_runs_only_when_asked(run, cases, tmp_path):
    entry = {"command": sys.executable, "args": ["-S", str(ROOT / "tests/support/mcp_plain_server.py")]}
    for name, env in (("good", {"PIDS": str(tmp_path / "pids")}), ("broken", {})):
        (tmp_path / name).write_text(json.dumps({"mcpServers": {name: entry | {"env": env}}}))
    server = ["--mcp", tmp_path / "good"]
    assert "broken gave no tools" in run(cases(HELLO), [], "--mcp", tmp_path / "broken").err
    file = cases("cases: [{prompt: Go, calls: pid, answer: {matches: '^\\d+$'}}]")
    assert "'Done.'" in run(file, playing(Call("pid")), *server).out
    assert run(file, playing(Call("pid")), *server, "--real", "--yes").status == 0


def test_canned_results_go_by_the_arguments(run, cases):
    rules = "results: {look: [{when: {x: 1}, result: {v: 1.10, on: no}}, {when: {x: 2}, error: Gone.}]}\n"
    file = cases(TOOLS + rules + """cases: [{prompt: Go, answer: {is: '{"v":1.10,"on":"no"} Gone. Not found.'}}]""")
    assert run(file, playing(*(Call("look", {"x": x}) for x in (1, 2, 3)))).status == 0


@pytest.mark.parametrize("result", ["no", ValueError("Not found: #7")])
def test_a_stored_session_becomes_a_case_that_its_own_calls_pass(run, cases, result):
    def look(version: str):
        if isinstance(result, Exception):
            raise result
        return result

    session = Session.open(default_store(), "s")
    Agent(ScriptedModel([call("look", version="1.10"), "Done."]), tools=[look]).run("Check: #7", session=session)
    file = cases(toolring("eval", "--from-session", "s").out)
    assert run(file, playing(Call("look", {"version": "1.10"}))).status == 0
    assert run(file, playing(Call("look", {"version": "1.1"}))).status == 1


@pytest.mark.parametrize(
    ("checks", "calls", "fault"),
    [
        ("calls: [look, look: {x: 1}]", [made("look", x=1), made("look", x=2)], None),
        ("calls: [look, look]", [made("look")], "expected look"),
        ("calls: look", [Made("look", {}, False)], "(refused)"),
        ("calls: [look: {unit: km}]", [made("look")], None),
        ("calls: [look, pay]", [made("pay"), made("look")], None),
        ("calls: [look, pay], ordered: on", [made("pay"), made("look")], "out of order"),
        ("calls: none", [made("look")], "should not have called look"),
        ("never: look", [made("look")], "should not have called look"),
        ("answer: 42", [made("pay")], "not asked for"),
        ("answer: 42", [Made("pay", {}, True, "Declined.", True)], None),
        ("calls: pay", [made("pay", x=1), made("pay", x=1)], "made twice"),
        ("calls: [pay, pay]", [made("pay", x=1), made("pay", x=1)], None),
        ("answer: [42, 1000, {not: sorry}]", [], None),
        ("answer: 4", [], "the answer fails 4"),
        ("files: {b: x}, files_after: {./a: hi, b: null}", [], None),
        ("files_after: {a: {contains: bye}}", [], 'but is "Hi\\n"'),
        ("files_after: {}", [], "a was changed unasked"),
    ],
)
def test_grading(cases, checks, calls, fault):
    [case] = load(cases(f"{TOOLS}cases: [{{prompt: Go, {checks}}}]")).cases
    faults = grade(case, calls, "42 of 1,000.", {"a": b"Hi\n"}, "done")
    assert [fault in one for one in faults] == ([True] if fault else [])


@pytest.mark.parametrize(
    ("typed", "right", "wrong"),
    [
        ("no", ["NO", False], ["false", True]),
        ("on", ["on", True], ["true", False]),
        ("2026-01-05", ["2026-01-05"], ["2026-1-5"]),
        ("1.10", ["1.10", 1.1], ["1.1"]),
        ("'1.1'", ["1.1"], ["1.10"]),
        ("007", ["007"], [7]),
        ("12:30", ["12:30"], [750]),
        ("null", [None], ["null"]),
        ("[a, {k: 1}]", [["A", {"k": 1.0, "more": 2}]], [["a"]]),
        ("{any_of: [a, {matches: ^b}]}", ["a", "Bc"], ["ab"]),
    ],
)
def test_values_mean_what_was_typed_in_a_file_from_windows(cases, typed, right, wrong):
    text = f"\ufeff{TOOLS}cases:\n- prompt: Go\n  calls:\n  - look:\n      x: {typed}  # A comment.\n"
    [case] = load(cases(text.replace("\n", "\r\n"))).cases
    assert [x for x in right + wrong if not grade(case, [made("look", x=x)], "", {}, "done")] == right


BOMB = "system:\n- &a0 [x]\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cases:\n- prompt: Go\n  anser: x", "line 3: .*Did you mean answer"),
        ("cases:\n- prompt: Go\n  calls: [calculator: {expresion: 1}]", "line 3: .*Did you mean expression"),
        ("cases:\n- &a {name: a, prompt: Go, answer: x}\n- {<<: *a}", "line 3: two cases are called"),
        ("tools:\n- {name: a}\n- {name: a}", "line 3: two tools are called"),
        ("cases:\n- prompt: Go\n  prompt: Stop", "line 3: 'prompt' is given twice"),
        ("cases:\n- prompt: Close issue #42\n  answer: x", "line 2: .*in quotes"),
        ("cases:\n- prompt: Note: this", "line 2: .*quote text"),
        ("cases:\n- prompt: Go", "line 2: this case checks nothing"),
        ("cases:\n- prompt: Go\n  answer: []", "line 3: `answer` is empty"),
        pytest.param(BOMB, "line 8: .*aliases", id="alias bomb"),
        ("cases: &a [*a]", "line 1: .*aliases"),
        ("# Nothing.", "is empty"),
        (b"system: caf\xe9 au lait", "UTF-8"),
    ],
)
def test_a_wrong_file_is_refused_with_the_line(cases, text, message):
    with pytest.raises(ConfigError, match=message):
        load(cases(text))


def test_mix_ups_name_a_missing_and_a_needless_call(cases):
    some, none = load(cases(TOOLS + "cases: [{prompt: A, calls: look}, {prompt: B, calls: none}]")).cases
    assert (mix_ups(some, []), mix_ups(none, [made("pay")])) == ([("look", "(no tool)")], [("(no tool)", "pay")])


def test_the_interval_is_wilsons():
    assert [wilson(0, 10), wilson(8, 10), wilson(10, 10)] == [(0, 0.2775), (0.4902, 0.9433), (0.7225, 1)]


@pytest.fixture
def compare(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks/evals")
    return importlib.import_module("compare")


def test_the_benchmarks_cases_load(compare):
    assert min(len(compare.tasks(part, None)) for part in ("tune", "test")) >= 30


def test_the_benchmark_scores_both_loops(compare, serve, tmp_path, capsys):
    model = serve(playing(Call("get_order", {"order_id": "A-2086"})), "openai-chat")
    ways = connect(model.name, model.url, model.key, {}), compare.Server(model.url, model.key, {})
    only = ["--only", "shop/single/order-status", "--only", "shop/single/cancel"]
    compare.main(["tune", "--out", str(tmp_path / "runs.jsonl"), *only], lambda name: ways)
    assert "| all" + " | 1/2, 50% (9% to 91%); 2.0 steps" * 2 in capsys.readouterr().out


def test_the_help_describes_every_key_and_matcher():
    shown = toolring("eval", "--help").out
    assert [key for key in (*FILE_KEYS, *CASE_KEYS) if f"\n    {key}  " not in shown] == []
    assert [matcher for matcher in MATCHERS if f"{{{matcher}: " not in shown] == []
