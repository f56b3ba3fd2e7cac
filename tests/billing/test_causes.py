"""The causes of a bill."""

import json

import pytest
from cli_driver import toolring
from scripted import Call, Reply

from toolring import Session

RULES = "Be careful. " * 4000


def report():
    """Return a report."""
    return "x" * 3000


def turns(serve, system, wire="anthropic", store=None, count=8, **options):
    model = serve(lambda request: Reply("Fine.") if request.results else Reply(calls=[Call("report")]), wire, **options)
    session = Session.open(store, "s") if store else Session()
    for turn in range(count):
        model.agent(system=system.format(turn), tools=[report]).run("Report.", session=session)
    return session


def test_a_clock_in_the_system_prompt_outranks_the_prompt_itself_and_the_results(serve, tmp_path):
    steady = turns(serve, "It is 12:00. " + RULES).bill()
    bill = turns(serve, "It is 12:0{}. " + RULES, store=tmp_path / "s.db").bill()
    clock, *others = bill.causes
    assert (clock.kind, clock.what, "12:0" in clock.place) == ("cache_miss", "7 cache misses (system)", True)
    assert clock.cure == "Move the clock out of the system prompt, into the latest message."
    assert clock.dollars == pytest.approx(bill.total - steady.total, rel=0.01)
    assert {one.kind: one.dollars for one in others} == pytest.approx(
        {one.kind: one.dollars for one in steady.causes}, rel=0.03, abs=0.001
    )
    assert sum(one.dollars for one in bill.causes) == pytest.approx(bill.total)
    assert bill.advice.startswith(clock.what) and bill.advice.endswith(clock.cure)
    assert steady.advice.startswith("The system prompt cost")
    shown = toolring("cost", "s", "--store", tmp_path / "s.db").out
    assert clock.cure in shown.split("Causes, the dearest first (estimated)\n")[1].splitlines()[0]
    assert toolring("cost", "s", "--store", tmp_path / "s.db", "--json").json["causes"][0]["cure"] == clock.cure


def test_with_no_price_the_causes_are_ranked_by_tokens(serve):
    model, session = serve(lambda request: Reply("Fine."), "openai", model="unlisted"), Session()
    for turn in range(4):
        model.agent(system=f"It is 12:0{turn}. {RULES}").run("Hi.", session=session)
    bill = session.bill()
    assert [(one.kind, one.dollars) for one in bill.causes[:2]] == [("cache_miss", None), ("system", None)]
    assert sum(one.tokens for one in bill.causes) == bill.usage.input_tokens + bill.usage.output_tokens


def test_a_forks_first_request_is_compared_with_its_parents_last(serve):
    fork = turns(serve, RULES, count=1).fork("other")
    serve([Reply("Fine.")]).agent(system=f"New. {RULES}", tools=[report]).run("Hi.", session=fork)
    assert fork.bill().causes[0].what == "1 cache miss (system)"


def test_a_folder_adds_up_the_causes_that_one_cure_serves(tmp_path):
    says = {"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}
    for name in "ab":
        messages = []
        for number, more in enumerate(({}, says)):
            usage = {"input_tokens": 20_000 + number, "output_tokens": 5}
            said = {"role": "assistant", "content": f"{name}{number}", "model": "claude-sonnet-5-6", "usage": usage}
            messages += [{"role": "user", "content": f"Go, {name}."}, said | more]
        (tmp_path / f"{name}.json").write_text(json.dumps({"system": RULES, "messages": messages}))
    bill = toolring("cost", tmp_path, "--json").json
    [miss] = [cause for cause in bill["causes"] if cause["kind"] == "cache_miss"]
    assert (miss["tokens"], miss["dollars"]) == (40_000, pytest.approx(40_000 * (2 - 0.1) / 1e6))
    assert sum(cause["dollars"] for cause in bill["causes"]) == pytest.approx(bill["total"])
    assert f"1 cache miss (tools), and more of the kind. {miss['cure']}" in toolring("cost", tmp_path).out
