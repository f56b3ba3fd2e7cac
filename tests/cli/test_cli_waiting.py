"""Calls that wait for a result or a decision, on the command line."""

import json
import re

import pytest
from cli_driver import flags_for, posix, stored, terminal, toolring
from scripted import Call, Reply

from toolring import Agent, Session
from toolring._util.home import default_store
from toolring.testing import ScriptedModel, call

EDITING = "\x1b[?2004h"  # The line editor turns on bracketed paste when it is ready.
CLEAR_LINE = "\x15"
TIME = r"\d{4}-\d\d-\d\d [\d:]{8} UTC"
AGAIN = ("run", "--session", "s")
TOOLS = """
from toolring import Agent, Deferred, Tool, tool
from toolring.testing import ScriptedModel, call

schema = {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]}
ask_user = Tool(name="ask_user", description="Ask the user.", schema=schema)

@tool
def export(month: str):
    raise Deferred("The export has started.")

@tool(approval=True)
def refund(dollars: int):
    return f"Refunded ${dollars}."

def _clerk(seen):
    if not seen.results:
        return [call("refund", dollars=400), call("ask_user", question="Which card?")]
    return " ".join(result.text for result in seen.results)

clerk = Agent(ScriptedModel([_clerk] * 2), tools=[refund, ask_user]).as_tool("clerk")
"""
EXPORT = Call("export", {"month": "March"}, id="e")
QUESTION = Call("ask_user", {"question": "When?"}, id="q")
REFUND = Call("refund", {"dollars": 400}, id="r")


@pytest.fixture
def model_and_flags(serve, monkeypatch, tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)

    def start(*replies):
        model = serve([Reply(calls=one) if isinstance(one, list) else Reply(one) for one in replies])
        return model, [*flags_for(model, monkeypatch), "--tools", tmp_path / "tools.py", "--session", "s"]

    return start


def texts(request):
    return [result.text for result in request.results]


def test_results_are_given_by_flags_and_never_by_yes(model_and_flags):
    model, flags = model_and_flags([EXPORT, QUESTION], "Done.")
    first = toolring("run", "Go.", *flags, "--yes", "--json")
    assert (first.status, first.json["stop"]) == (3, "waiting")
    row = {"id": "e", "name": "export", "arguments": {"month": "March"}, "kind": "result", "preview": ""}
    assert first.json["pending"][0] == row | {"note": "The export has started."}
    assert "export (e) waits for its result. The export has started." in first.err
    assert "[waits] Go." in toolring("sessions").out

    mistyped = toolring(*AGAIN, "--answer", "e=1", "--answer", "x=2")
    assert (mistyped.status, "These do: e (export), q (ask_user)" in mistyped.err) == (1, True)
    assert [toolring(*AGAIN, *wrong).status for wrong in (["--answer", "e"], ["--answer=e=1", "--answer=e=2"])] == [
        2,
        2,
    ]
    assert toolring("run", "Go.", "--answer", "e=1").status == 2

    second = toolring(*AGAIN, "--answer", "e=rows=412", "--yes")
    assert (second.status, "Go on with: toolring run --session s --answer q=TEXT" in second.err) == (3, True)
    assert "export (e) was answered" in second.err
    assert "already has an answer" in toolring(*AGAIN, "--answer", "e=0").err
    assert toolring(*AGAIN, "--answer", "q=Eight.").out == "Done.\n"
    assert texts(model.requests[1]) == ["rows=412", "Eight."]


def test_a_late_result_is_shown_as_its_calls(model_and_flags):
    model, flags = model_and_flags([EXPORT], "Hello.", "It has 412 rows.")
    toolring("run", "Export.", *flags)
    meanwhile = toolring(*AGAIN, "Say hello.")
    assert (meanwhile.status, "--session s --answer e=TEXT" in meanwhile.err) == (0, True)
    assert "export (e) is still under way" in meanwhile.err
    late = toolring(*AGAIN, "--answer", "e=412 rows")
    assert (late.out, "← export (e, late): 412 rows" in late.err) == ("It has 412 rows.\n", True)
    assert "412 rows" in model.requests[2].prompt
    shown = re.sub(TIME, "T", toolring("show", "s").out)
    assert "Deferred at T: `The export has started.`\n\nAnswered from outside at T." in shown
    assert "## Late result of `e`\n\n```\n412 rows\n```\n\n## Assistant" in shown


def test_an_edit_is_checked_and_recorded_with_its_author(model_and_flags):
    model, flags = model_and_flags([REFUND, Call("refund", {"dollars": 9}, id="n")], "Done.")
    toolring("run", "Refund.", *flags)
    for wrong, told in (("r={", "not JSON"), ("r=[]", "JSON object"), ('r={"dollars": "lots"}', "do not fit refund")):
        ended = toolring(*AGAIN, "--edit", wrong)
        assert (ended.status, told in ended.err) == (1, True)
    ended = toolring(*AGAIN, "--edit", 'r={"dollars": 40}', "--deny", "n", "--by", "ann")
    assert all(f in ended.err for f in ("(r) was edited and approved by ann", "(n) was denied by ann", "(dollars=40)"))
    assert "Refunded $40." in texts(model.requests[1])[0]
    assert [(row.by, row.arguments) for row in stored("s").decisions] == [("ann", {"dollars": d}) for d in (9, 40)]
    shown = re.sub(TIME, "T", toolring("show", "s").out)
    assert 'Approved by `ann` at T, with edited arguments:\n\n```\n{"dollars":40}' in shown
    assert "Denied by `ann` at T." in shown


def test_a_childs_calls_are_answered_like_any_other(model_and_flags):
    model, flags = model_and_flags([Call("clerk", {"task": "Refund."})], "Done.")
    first = toolring("run", "Go.", *flags, "--json", "--yes", "--by", "ann")
    (question,) = first.json["pending"]
    assert f"  [clerk] · ask_user ({question['id']}) waits" in first.err
    second = toolring(*AGAIN, "--answer", f"{question['id']}=Visa.")
    assert f"  [clerk] · ask_user ({question['id']}) was answered" in second.err
    assert (texts(model.requests[1]), stored("s").decisions[0].by) == (["Refunded $400. Visa."], "ann")
    assert all(text in toolring("show", "s").out for text in ("> Approved by `ann`", "> Answered from outside"))


def test_chat_answers_by_command(model_and_flags, tmp_path):
    model, flags = model_and_flags([EXPORT], "Done.")
    (tmp_path / "input").write_text("/answer\nExport.\n/answer\n/answer e\n/answer x 1\n/ANSWER e 412  Rows\n")
    ended = toolring("chat", *flags, stdin=tmp_path / "input")
    told = ("No call waits", "/answer ID TEXT gives it", '? e: export(month="March")', "Write /answer", "These do: e")
    assert [text for text in told if text not in ended.err] == []
    assert (ended.status, texts(model.requests[1])) == (0, ["412  Rows"])


def test_tool_choice_holds_until_a_call_is_made(serve, monkeypatch):
    model = serve([Reply(calls=[Call("calculate", {"expression": "1+1"})]), Reply("Two.")], wire="openai-chat")
    assert toolring("run", "Add.", *flags_for(model, monkeypatch), "--tool-choice", "required").out == "Two.\n"
    assert [request.body.get("tool_choice") for request in model.requests] == ["required", None]


@pytest.mark.parametrize(("begun_with", "steps"), [(42, 42), (None, 40)])
def test_the_default_cap_does_not_lower_that_of_a_turn(begun_with, steps, monkeypatch):
    def count(number: int):
        return number

    def agent(model, **limits):
        return Agent(ScriptedModel(model), tools=[count], **limits)

    session = Session.open(default_store(), "s")
    agent([call("count", number=-1)], max_steps=1).run("Count.", session=session, max_steps=begun_with)
    script = [call("count", number=number) for number in range(50)]
    monkeypatch.setattr("toolring.cli.run.agent_for", lambda settings, _: agent(script, max_steps=settings.max_steps))
    assert toolring(*AGAIN, "-m", "openai-chat:any", "--json").json["steps"] == steps


@posix
@pytest.mark.slow
def test_a_terminal_offers_an_edit_and_asks_what_only_a_person_can_answer(model_and_flags):
    model, flags = model_and_flags([Call("clerk", {"task": "Refund."}), EXPORT], "Done.")
    with terminal("run", "Go.", *flags, "--by", "ann") as child:
        for key in ("\x03", f'{CLEAR_LINE}{{"dollars": "lots"}}\r'):  # Ctrl-C goes back to the question.
            child.expect_exact("Allow it? [y]es, [n]o, [e]dit")
            child.sendline("e")
            child.expect_exact('{"dollars": 400}')
            child.send(key)
        child.expect_exact("do not fit refund")
        child.expect_exact(EDITING)
        child.send(f'{CLEAR_LINE}{{"dollars": 40}}\r')
        child.expect_exact("was edited and approved by ann")
        child.expect_exact("Your answer")
        assert 'ask_user(question="Which card?")' in child.before
        child.sendline("")
        child.expect_exact("Your answer")
        child.sendline("Visa.")
        rest = child.read()
        assert (child.wait(), "Your answer" in rest, "--answer e=TEXT" in rest, "1 step" in rest) == (
            3,
            False,
            True,
            True,
        )
    toolring(*AGAIN, "--answer", "e=412 rows")
    assert all(text in texts(model.requests[1])[0] for text in ("Refunded $40.", "Visa."))


@posix
@pytest.mark.slow
def test_a_terminal_says_why_it_asks_again_and_keeps_to_the_sessions_always(serve, monkeypatch, tmp_path):
    def write(path):
        return Reply(calls=[Call("write_file", {"path": path, "content": "new\n"})])

    model = serve([write("a"), write("b"), write("c"), Reply("Done.")])
    (tmp_path / "a").write_text("old\n")
    with terminal(*AGAIN, "Write.", *flags_for(model, monkeypatch), "--dir", tmp_path, "--json") as child:
        child.expect_exact("Allow it?")
        assert child.before.index("→ write_file") < child.before.index("-old")
        (tmp_path / "a").write_text("changed\n")
        child.sendline("y")
        child.expect_exact("It asks again, because the files that it acts on changed.")
        child.expect_exact("Allow it?")
        child.sendeof()
        rest = child.read()
    (waiting,) = json.loads(rest[rest.index("{\r\n") :])["pending"]
    stored("s").approve(waiting["id"], always=True)
    with terminal(*AGAIN) as child:
        assert ("Allow it?" not in child.read(), child.wait(), (tmp_path / "c").exists()) == (True, 0, True)
