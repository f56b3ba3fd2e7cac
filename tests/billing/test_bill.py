import itertools
import json
import random
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from bills import adds_up, fetch, fetching
from click.testing import CliRunner
from scripted import Call, Reply

from toolring import Agent, ConfigError, Price, Session, Usage, messages
from toolring.cli import main
from toolring.pricing.price_list import listed_price
from toolring.testing import ScriptedModel, call

FIVE = Price(5, 25)


class Counted:
    """A model that reports the given usage, and calls `fetch` in all but its last reply."""

    window, secrets = None, ()

    def __init__(self, usages, name="anthropic:claude-opus-5", free=False):
        self.usages, self.name, self.free, self.asked = usages, name, free, 0

    async def ask(self, request, emit):
        usage, self.asked = self.usages[self.asked], self.asked + 1
        call = messages.Call(f"c{self.asked}", "fetch", {"name": str(self.asked)})
        part = call if self.asked < len(self.usages) else messages.Text("done")
        return messages.Reply((part,), usage=usage, model=self.name)


def run_counted(usages, price=None, **model):
    return Agent(Counted(usages, **model), tools=[fetch], price=price).run("Go.")


def test_five_requests_bill_two_and_a_half_times_the_conversation():
    bill = run_counted([Usage(n) for n in (300, 900, 2000, 2900, 4200)], FIVE).session.bill()
    assert bill.usage.input_tokens == 10_300
    assert round(bill.usage.input_tokens / bill.requests[-1].usage.input_tokens, 1) == 2.5
    assert [r.new_tokens for r in bill.requests] == [300, 600, 1100, 900, 1300]
    assert [r.resent_tokens for r in bill.requests] == [0, 300, 900, 2000, 2900]
    assert bill.total == pytest.approx(0.0515)
    adds_up(bill)


def test_an_8k_result_carried_by_8_requests_adds_32_cents():
    usages = [Usage(300, 20), *(Usage(8320 + 50 * n, 20) for n in range(8))]
    bill = run_counted(usages, FIVE).session.bill()
    worst = bill.results[0]
    assert (worst.call_id, worst.tokens, worst.resends, worst.billed_tokens) == ("c1", 8000, 7, 64_000)
    assert worst.dollars == pytest.approx(0.32)
    assert worst.carried_by == [(1, 8)]
    assert "fetch (c1)" in bill.advice
    assert "$320.00 a day" in bill.advice
    adds_up(bill)


def test_the_advice_names_the_dearest_tool_though_another_has_the_dearest_result(serve):
    def once() -> str:
        return "word " * 400

    script = [Reply(calls=[Call("once"), *(fetching(name, 400).calls[0] for name in "abcd")]), Reply("done")]
    bill = serve(script).agent(tools=[once, fetch], price=FIVE).run("Go.").session.bill()
    assert (bill.results[0].tool, bill.tools[0].tool) == ("once", "fetch")
    assert bill.advice.startswith(f"The 4 results of fetch, billed as {bill.tools[0].billed_tokens:,} tokens, cost")
    assert f"${bill.tools[0].dollars * 1000:.2f} a day" in bill.advice


def test_a_bill_prints_as_a_table():
    lines = str(run_counted([Usage(300, 20), Usage(2320, 5)], FIVE).session.bill()).splitlines()
    assert lines[0] == "Total: $0.0137; 2,620 tokens in, 25 out"
    assert lines[-3:-1] == ["By tool:", "  fetch         2,000 tokens   $0.0100"]
    assert "By tool:" not in str(Session().bill())


def test_a_result_is_priced_by_its_place_in_the_cache():
    usages = [Usage(1000, 0, 0, 1000), Usage(3000, 0, 1000, 2000), Usage(3100, 0, 3000, 100)]
    bill = run_counted(usages).session.bill()
    assert bill.results[0].dollars == pytest.approx(2000 * (6.25 + 0.5) / 1e6)
    assert bill.saved_by_caching == pytest.approx((4000 * 4.5 - 3100 * 1.25) / 1e6)


def test_a_write_that_lasts_an_hour_costs_double():
    assert run_counted([Usage(1000, 0, 0, 1000, 1000)]).cost == pytest.approx(0.01)


def test_hidden_reasoning_is_not_blamed_on_the_next_prompt():
    bill = run_counted([Usage(300, 5000), Usage(350, 10)], FIVE).session.bill()
    assert 0 < bill.results[0].tokens < 50
    adds_up(bill)


def test_the_total_is_the_servers_own(serve, wire):
    model = serve(
        [fetching("a", 3000), fetching("b", 30_000), fetching("c"), Reply("done")], wire, model="claude-opus-5"
    )
    result = model.agent(tools=[fetch], system="Be brief.").run("Go.")
    bill = result.session.bill()
    assert result.cost == bill.total == pytest.approx(model.bill.dollars)
    assert [(r.call_id, r.resends, r.trimmed) for r in bill.results] == [
        ("a", 2, False),
        ("b", 1, True),
        ("c", 0, False),
    ]
    assert bill.results[0].tokens == pytest.approx(3000, rel=0.05)
    assert bill.saved_by_trimming > 10 * bill.results[1].dollars
    assert [(tool.tool, tool.results) for tool in bill.tools] == [("fetch", 3)]
    adds_up(bill)


@pytest.mark.parametrize("seed", range(8))
def test_the_parts_add_up_whatever_happens(serve, seed):
    dice = random.Random(seed)

    def script(request):
        calls = [Call("fetch", {"name": str(dice.random()), "tokens": dice.choice([9, 900, 9000])}) for _ in "ab"]
        return Reply("Well.", calls[: dice.randrange(3)] if request.tools else [], thinking="Hm. " * 20)

    models = [serve(script, wire, model="claude-opus-5") for wire in ("anthropic", "openai-chat")]
    session = Session()
    for _ in range(10):
        settings = {"system": dice.choice([None, None, "Be brief."]), "window": dice.choice([None, 4000])}
        dice.choice(models).agent(tools=[fetch], max_steps=4, **settings).run("Go.", session=session)
        dice.choice([session.undo, session.wipe, *[session.bill] * 4])()
    assert session.bill().total == pytest.approx(sum(model.bill.dollars for model in models))
    adds_up(session.bill())


def test_undo_does_not_refund_and_a_fork_pays_only_for_its_own(serve):
    model = serve([fetching("a", 2000), Reply("done"), Reply("again"), Reply("other")])
    agent = model.agent(tools=[fetch])
    first = agent.run("Go.")
    session, fork = first.session, first.session.fork()
    assert fork.bill().total == 0
    second = agent.run("More.", session=session)
    session.undo()
    assert session.bill().total == pytest.approx(first.cost + second.cost)
    assert agent.run("Other.", session=fork).cost == fork.bill().total
    assert [result.call_id for result in fork.bill().results] == ["a"]
    assert fork.bill().requests[0].resent_tokens > 2000
    adds_up(fork.bill())


def test_an_unknown_price_is_unknown_but_tokens_still_show():
    result = run_counted([Usage(300, 20), Usage(2320, 5)], name="openai-chat:some-model")
    bill = result.session.bill()
    assert result.cost is bill.total is bill.results[0].dollars is bill.saved_by_caching is None
    assert bill.results[0].tokens == 2000
    assert "2,000,000 tokens a day" in bill.advice


def test_missing_usage_is_unknown():
    result = run_counted([Usage(300, 20), None, Usage(900, 5)])
    bill = result.session.bill()
    assert result.cost is bill.total is None
    assert [request.dollars is None for request in bill.requests] == [False, True, False]
    assert {r.call_id: r.dollars is None for r in bill.results} == {"c1": True, "c2": False}


def test_a_free_model_costs_nothing_and_shows_tokens():
    result = run_counted([Usage(300, 20), Usage(900, 5)], name="local:x", free=True)
    assert result.cost == 0
    assert result.session.bill().results[0].tokens == 580


@pytest.mark.parametrize(
    ("model", "tokens", "expected"),
    [
        ("anthropic:claude-sonnet-5-6", 1, Price(2, 10, 0.1, 2.5)),
        ("anthropic:claude-opus-5-6-20261221", 1, Price(4, 20, 0.2, 5)),
        ("openai-chat:anthropic/claude-opus-5", 1, Price(5, 25, 0.5, 6.25)),
        ("anthropic:claude-haiku-5-5", 100_001, Price(0.5, 2.5, 0.05, 0.625)),
        ("openai-chat:gpt-4o", 1, Price(2.5, 10, 1.25)),
        ("openai-chat:deepseek-r1:8b", 1, None),
        ("ollama:gpt-oss-120b-cloud", 1, None),
        ("anthropic:claude-opus-9", 1, None),
    ],
)
def test_list_prices(model, tokens, expected):
    assert listed_price(model, tokens, 1_798_000_000) == (expected and (expected, True))


def endless(request):
    return fetching(f"n{len(request.body['messages'])}", 2000)


@pytest.mark.parametrize("budget", [0.02, 0.05, 0.2])
def test_max_cost_stops_just_before_the_budget(serve, wire, budget):
    model = serve(endless, wire, model="claude-opus-5")
    result = model.agent(tools=[fetch], max_cost=budget).run("Go.")
    assert result.stop == "max_cost"
    assert result.cost <= budget
    one_more = model.agent(tools=[fetch], max_steps=1).run(session=result.session)
    assert result.cost + one_more.cost > budget * 0.9


def test_max_cost_is_for_one_run(serve):
    agent = serve(endless).agent(tools=[fetch], max_cost=0.05)
    first = agent.run("Go.")
    assert agent.run(session=first.session).steps > 0


def test_a_budget_below_the_first_request_sends_nothing(serve):
    result = serve([]).agent(max_cost=0.01).run("word " * 20_000)
    assert (result.stop, result.steps, result.cost) == ("max_cost", 0, 0)


def test_max_cost_needs_a_price(serve):
    model, session = serve([Reply("done")], "openai-chat", model="some-model"), Session()
    with pytest.raises(ConfigError, match=r"price of openai-chat:some-model is unknown.*Price\(.*--price"):
        model.agent(max_cost=1).run("Go.", session=session)
    assert not session.messages
    assert model.agent(max_cost=1, price=FIVE).run("Go.").cost > 0


def test_a_server_that_reports_no_usage_still_meets_the_budget():
    result = Agent(Counted([None] * 500), tools=[fetch], max_cost=0.05, max_steps=500).run("Go.")
    assert (result.stop, result.cost) == ("max_cost", None)


@pytest.mark.parametrize("settings", [{"max_cost": -1}, {"max_cost": float("nan")}, {"max_cost": "1"}, {"price": 2}])
def test_bad_limits_are_refused(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        Agent("anthropic:claude-opus-5", **settings)


def test_a_bad_price_is_refused():
    with pytest.raises(ConfigError, match="from 0 up"):
        replace(FIVE, output=-1)


def cost(*arguments):
    outcome = CliRunner().invoke(main, ["cost", *map(str, arguments)], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.stdout


def test_the_cost_command(serve, tmp_path):
    store = tmp_path / "s.db"
    for id, name in (("known", "claude-opus-5"), ("unknown", "some-model")):
        model = serve([fetching("big", 4000), fetching("small"), Reply("done")], model=name)
        model.agent(tools=[fetch]).run("Go.", session=Session.open(store, id))
    bill = json.loads(cost("known", "--store", store, "--json"))
    assert bill["total"] == pytest.approx(model.bill.dollars)
    assert {"new_tokens", "resent_tokens", "dollars"} <= bill["requests"][0].keys()
    assert bill["results"][0].items() >= {"call_id": "big", "tool": "fetch", "resends": 1}.items()
    shown = cost("known", "--store", store)
    assert all(words in shown for words in ("░█", "(estimated)", "Caching saved $", "a day at 1,000 runs"))
    assert "price of anthropic:some-model is unknown" in cost("unknown", "--store", store)
    assert json.loads(cost("unknown", "--store", store, "--json", "--price", "5,25,0.5,6.25"))["total"] == bill["total"]
    assert "1 session of unknown cost" in cost("--store", store)
    everything = json.loads(cost("--store", store, "--json"))
    assert (everything["total"], everything["tools"][0]["results"]) == (None, 4)


def test_undos_do_not_multiply_the_work_of_a_bill():
    def look():
        return "found " * 50

    def calls_made(undos):
        model = ScriptedModel(itertools.cycle([call("look"), "Seen."]))
        agent, session = Agent(model, tools=[look], price=Price(2, 10)), Session()
        for turn in range(40 + undos):
            agent.run("Look.", session=session)
            if turn >= 40:
                session.undo()
        counter = itertools.count()
        sys.setprofile(lambda *_: next(counter))
        try:
            bill = session.bill()
        finally:
            sys.setprofile(None)
        assert sum(part.dollars for part in bill.parts.values()) == pytest.approx(bill.total)
        assert sum(part.tokens for part in bill.parts.values()) == bill.usage.input_tokens + bill.usage.output_tokens
        assert max(result.resends for result in bill.results) == 2 * (40 + undos) - 2
        return next(counter)

    assert calls_made(40) < 2.5 * calls_made(0)


def billed(*replies, **settings):
    """The bill of these replies, from a provider that passes them on as they are."""
    script = iter(replies)

    async def ask(request, emit):
        return next(script)

    agent = Agent(SimpleNamespace(name=replies[0].model, window=None, secrets=(), ask=ask), **settings)
    session = Session()
    for _ in replies:
        agent.run("Hi.", session=session)
    return session.bill()


def said(model, usage, **fields):
    return messages.Reply((messages.Text("Hello."),), usage=usage, model=model, **fields)


def test_the_host_decides_the_list_price():
    usage = Usage(1_000_000, 0)
    named = {host: billed(said(f"{host}:openai/gpt-oss-120b", usage)).total for host in ("groq", "openrouter")}
    assert None not in named.values()
    assert named["groq"] != named["openrouter"]
    assert (
        billed(said("openai-chat:openai/gpt-oss-120b", usage, source="openai-chat@api.groq.com")).total == named["groq"]
    )
    assert billed(said("groq:gpt-6-luna", usage)).total is None
    assert billed(said("bedrock:us.anthropic.claude-sonnet-5-6-v1:0", usage)).total > 0


@pytest.mark.parametrize("model", ["openrouter:anthropic/claude-opus-5", "openrouter:nobody/knows"])
def test_a_reported_cost_is_the_total_unless_the_user_gave_a_price(model):
    reply = said(model, Usage(1000, 100, 400), cost=0.0123)
    bill = billed(reply)
    assert bill.total == pytest.approx(0.0123) == sum(part.dollars for part in bill.parts.values())
    assert billed(reply, price=Price(1, 0)).total == pytest.approx(0.001)


def test_the_rounds_of_a_providers_own_tools_are_no_part_of_the_conversation():
    first = said("anthropic:claude-opus-5", Usage(90_000, 10), context_tokens=100)
    bill = billed(first, said(first.model, Usage(130, 10)))
    assert (bill.parts["server_tools"].tokens, bill.requests[1].resent_tokens) == (89_900, 100)
    assert bill.total == pytest.approx(sum(part.dollars for part in bill.parts.values()))
