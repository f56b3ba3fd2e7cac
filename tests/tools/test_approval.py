import json
from dataclasses import replace

import pytest
from cli_driver import flags_for, posix, process, stored, terminal, toolring
from scripted import Call, Reply

from toolring import ConfigError, Session, tool


def pay(cents, id=None):
    return Call("pay", {"cents": cents}, id)


def write(path, content="new\n", id=None):
    return Call("write_file", {"path": path, "content": content}, id)


def paying(paid, **options):
    @tool(**{"approval": True} | options)
    def pay(cents: int, note: str = ""):
        paid.append(cents)
        return f"paid {cents}"

    return pay


def texts(request):
    return [result.text for result in request.results]


def test_one_yes_and_one_no_rerun_nothing(serve, wire, tmp_path):
    model, paid = serve([Reply(calls=[pay(100, "a"), pay(1, "b"), pay("200", "c")]), Reply("Done.")], wire), []
    agent = model.agent(tools=[paying(paid, approval=lambda cents: cents > 50)])

    def reopened():
        return Session.open(tmp_path / "db", "s")

    result = agent.run("Pay.", session=reopened())
    assert (result.stop, paid) == ("approval", [1])
    assert [(call.id, call.arguments) for call in result.pending] == [("a", {"cents": 100}), ("c", {"cents": 200})]
    assert agent.run(session=reopened()).pending == result.pending

    reopened().approve("c")
    assert [call.id for call in agent.run(session=reopened()).pending] == ["a"]
    reopened().deny("a", "Too much.")
    assert (agent.run(session=reopened()).text, paid) == ("Done.", [1, 200])
    denied, *others = model.requests[1].results
    assert (denied.is_error, "denied" in denied.text, "Too much." in denied.text) == (True, True, True)
    assert [result.text for result in others] == ["paid 1", "paid 200"]


def test_a_yes_is_for_one_call_though_the_next_has_its_id_and_arguments(serve):
    agent = serve([Reply(calls=[pay(5, "a")])] * 2).agent(tools=[paying(paid := [])])
    session = agent.run("Pay.").session
    session.approve("a")
    assert (agent.run(session=session).stop, paid) == ("approval", [5])
    with pytest.raises(ConfigError, match=r"'a' does not wait for approval\. These do"):
        session.approve("a")


@pytest.mark.parametrize("prompt", [None, "And?"])
def test_a_yes_does_not_cover_other_arguments(serve, prompt):
    model, paid = serve([Reply(calls=[pay(5, "a")]), Reply("Ok.")]), []
    session = model.agent(tools=[paying(paid)]).run("Pay.").session
    session.approve("a")
    changing = model.agent(tools=[paying(paid)], before_tool=lambda call, ctx: replace(call, arguments={"cents": 9}))
    pending = changing.run(prompt, session=session).pending
    assert (paid, [call.arguments for call in pending]) == ([], [] if prompt else [{"cents": 9}])


def test_editing_a_pending_call_does_not_change_what_runs(serve):
    agent = serve([Reply(calls=[pay(5, "a")]), Reply("Ok.")]).agent(tools=[paying(paid := [])])
    result = agent.run("Pay.")
    result.pending[0].arguments["cents"] = 9
    result.session.approve("a")
    agent.run(session=result.session)
    assert 9 not in paid


def test_a_waiting_call_still_waits_under_an_agent_with_no_gate(serve):
    model, paid = serve([Reply(calls=[pay(5)])]), []
    session = model.agent(tools=[paying(paid)]).run("Pay.").session
    assert (model.agent(tools=[paying(paid, approval=False)]).run(session=session).stop, paid) == ("approval", [])


def test_a_new_prompt_is_not_a_yes(serve, wire):
    model = serve([Reply(calls=[pay(1, "a"), pay(2, "b")]), Reply("Ok.")], wire)
    agent = model.agent(tools=[paying(paid := [])])
    session = agent.run("Pay.").session
    session.approve("b")
    assert agent.run("yes", session=session).stop == "done"
    assert "Not run" in texts(model.requests[1])[0]
    assert (paid, model.requests[1].prompt) == ([2], "yes")
    with pytest.raises(ConfigError, match="No call does"):
        session.approve("a")


def test_a_decision_can_change_until_the_call_starts(serve):
    agent = serve([Reply(calls=[pay(5, "a")]), Reply("Ok.")]).agent(tools=[paying(paid := [])])
    session = agent.run("Pay.").session
    session.approve("a")
    session.deny("a")
    assert (agent.run(session=session).stop, paid) == ("done", [])


def test_writes_keep_their_order_whatever_the_order_of_the_answers(serve):
    paid = []
    tools = [paying(paid, writes=True), tool(name="total")(lambda: sum(paid))]
    model = serve([Reply(calls=[pay(1, "a"), pay(2, "b"), Call("total")]), Reply("Ok.")])
    session = (agent := model.agent(tools=tools)).run("Pay.").session
    session.approve("b")
    assert (agent.run(session=session).stop, paid) == ("approval", [])
    session.approve("a")
    agent.run(session=session)
    assert (paid, texts(model.requests[1])[2]) == ([1, 2], "3")


async def slow_gate(cents):
    return cents > 5


@pytest.mark.parametrize(
    "gate", [slow_gate, lambda args: args["cents"] > 5, lambda **args: args["cents"] > 5, lambda cents, note: cents > 5]
)
def test_the_ways_to_write_a_gate(serve, gate):
    result = serve([Reply(calls=[pay("5"), pay("6")])]).agent(tools=[paying(paid := [], approval=gate)]).run("Pay.")
    assert (paid, [call.arguments for call in result.pending]) == ([5], [{"cents": 6}])


def test_a_gate_that_raises_asks_and_a_call_that_is_invalid_does_not(serve):
    agent = serve([Reply(calls=[pay(0), pay("much")])]).agent(
        tools=[paying(paid := [], approval=lambda cents: 1 / cents)]
    )
    result = agent.run("Pay.")
    assert (paid, [call.arguments for call in result.pending]) == ([], [{"cents": 0}])


@pytest.mark.parametrize("behind_a_wipe", [False, True])
def test_a_fork_does_not_inherit_a_yes(serve, behind_a_wipe):
    agent = serve([Reply(calls=[pay(5, "a")]), Reply("Ok.")]).agent(tools=[paying(paid := [])])
    session = agent.run("Pay.").session
    session.approve("a")
    if behind_a_wipe:
        session.wipe()
    branch = session.fork()
    if behind_a_wipe:
        session.undo(), branch.undo()
    assert ([agent.run(session=one).stop for one in (session, branch)], paid) == (["done", "approval"], [5])


@pytest.mark.slow
def test_approval_goes_on_in_another_process(serve, tmp_path, monkeypatch):
    model = serve([Reply(calls=[write("a", id="a"), write("b", id="b")]), Reply("Done.")])
    with process("run", "Write.", *flags_for(model, monkeypatch), "--dir", tmp_path, "--json") as child:
        out, err = child.communicate()
    waiting = json.loads(out)
    assert (child.returncode, waiting["stop"], list(tmp_path.iterdir())) == (3, "approval", [])
    first = waiting["pending"][0]
    assert "+new" in first.pop("preview")
    assert first.pop("arguments") == {"path": "a", "content": "new\n"}
    assert first == {"id": "a", "name": "write_file", "kind": "approval", "note": ""}
    assert "+new" in err

    go_on = ("run", "--session", waiting["session"])
    mistyped = toolring(*go_on, "--approve", "x")
    assert (mistyped.status, "These do: a (write_file), b (write_file)" in mistyped.err) == (1, True)
    assert toolring(*go_on, "--approve", "a", "--deny", "a").status == 2
    assert toolring(*go_on, "--approve", "b", "--deny", "a", "--reason", "Not that.").out == "Done.\n"
    assert [file.name for file in tmp_path.iterdir()] == ["b"]
    assert "Not that." in texts(model.requests[1])[0]


def test_the_yes_flag_covers_what_waits_and_what_follows_but_not_what_is_denied(serve, tmp_path, monkeypatch):
    model = serve([Reply(calls=[write("a"), write("b", id="b")]), Reply(calls=[write("c")]), Reply("Done.")])
    assert toolring("run", "Write.", *flags_for(model, monkeypatch), "--dir", tmp_path, "--session", "s").status == 3
    assert toolring("run", "--session", "s", "--yes", "--deny", "b").status == 0
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a", "c"]


def test_the_yes_flag_covers_a_repeat_only_once_it_has_been_shown(serve, tmp_path, monkeypatch):
    code = "import time, toolring\n@toolring.tool(timeout=0.01)\ndef pay(cents: int): time.sleep(1)"
    (tmp_path / "tools.py").write_text(code)
    model = serve([Reply(calls=[pay(5)]), Reply(calls=[pay(5)]), Reply("Done.")])
    flags = [*flags_for(model, monkeypatch), "--tools", tmp_path / "tools.py"]
    first = toolring("run", "Pay.", *flags, "--session", "s", "--yes")
    assert (first.status, "It may take effect twice" in first.err) == (3, True)
    assert toolring("run", "--session", "s", "--yes").out == "Done.\n"


@posix
@pytest.mark.slow
def test_the_question_in_a_terminal(serve, tmp_path, monkeypatch):
    (tmp_path / "a").write_text("old\n")
    calls = [write("a", "new \x1b[2J\n"), write("b"), write("c"), write("d"), write("e")]
    model = serve([Reply(calls=calls), Reply(calls=[write("f")]), Reply("Done.")])
    with terminal("run", "Write.", *flags_for(model, monkeypatch), "--dir", tmp_path) as child:
        child.sendline("always")  # Typed before there is a question, so it answers none.
        child.expect_exact("Allow it?")
        assert "-old" in child.before
        assert "+new \\x1b[2J" in child.before
        for unclear in ("", "a word first", "yes but not that file"):
            child.sendline(unclear)
            child.expect_exact("Allow it?")
            assert "+new" not in child.before
        child.sendline("Y")
        child.expect_exact("Allow it?")
        child.sendline("no, wrong name")
        child.expect_exact("Allow it?")
        child.sendline("n")
        child.expect_exact("Why not?")
        child.sendline("Déjà vu.")
        child.expect_exact("Allow it?")
        child.sendline("a")
        assert "Allow it?" not in child.read()
        assert child.wait() == 0
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a", "d", "e", "f"]
    assert [text.partition("reason: ")[2] for text in texts(model.requests[1])[1:3]] == ["wrong name", "Déjà vu."]


@posix
@pytest.mark.slow
def test_ctrl_c_at_the_question_leaves_the_call_waiting(serve, tmp_path, monkeypatch):
    model = serve([Reply(calls=[write("a", id="a")])])
    with terminal("run", "Write.", *flags_for(model, monkeypatch), "--dir", tmp_path, "--session", "s") as child:
        child.expect_exact("Allow it?")
        child.sendintr()
        assert "\nStopped: it was interrupted. Go on with: toolring run --session s" in child.read()
        assert child.wait() == 130
    assert ([call.id for call in stored("s").pending], list(tmp_path.iterdir())) == (["a"], [])
