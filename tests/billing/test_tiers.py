"""A request is priced by the tier, the region and the paid tools that it was served with."""

import json
from dataclasses import replace

import pytest
from cli_driver import toolring
from pytest import approx
from scripted import Call, Reply

from toolring import ConfigError, Price, Session, Usage
from toolring.entries import Spent
from toolring.messages import Terms
from toolring.pricing.prices import quote

TOKENS = (100_000, 1000)
SOL, OPUS, HYDROGEN = 0.21, 0.42, 0.1575  # What those tokens cost in the standard tier.
SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}}


def said(**fields):
    return Reply("Hi.", tokens=TOKENS, **fields)


@pytest.mark.parametrize(
    ("wire", "name", "settings", "reply", "dollars"),
    [
        ("openai", "gpt-6.2-sol", {"service_tier": "priority"}, said(), SOL * 2),
        ("openai", "gpt-6.2-sol", {"service_tier": "priority"}, said(tier="default"), SOL),
        ("openai", "gpt-6.2-sol", {}, said(tier="priority"), SOL * 2),
        ("openai", "gpt-6.1-sol", {"service_tier": "flex"}, said(), SOL / 2),
        ("openai-chat", "gpt-6.1-sol", {}, said(tier="flex"), SOL / 2),
        ("openai", "gpt-6.2-sol", {}, said(blocks=[SEARCH, SEARCH | {"action": {"type": "open_page"}}]), SOL + 0.01),
        ("anthropic", "claude-opus-5-5", {"speed": "fast"}, said(), OPUS * 2),
        ("anthropic", "claude-opus-5-5", {"speed": "fast"}, said(usage={"speed": "standard"}), OPUS),
        ("anthropic", "claude-opus-5-5", {"speed": "fast", "inference_geo": "us"}, said(), OPUS * 2.2),
        ("anthropic", "claude-opus-5-6", {}, said(usage={"inference_geo": "not_available"}), OPUS),
        ("anthropic", "claude-opus-5-6", {}, said(tier="batch"), OPUS / 2),
        ("anthropic", "claude-opus-5-6", {}, said(usage={"server_tool_use": {"web_search_requests": 3}}), OPUS + 0.03),
        ("gemini", "gemini-4-hydrogen", {"service_tier": "flex"}, said(), HYDROGEN / 2),
        ("gemini", "gemini-4-hydrogen", {"service_tier": "priority", "stream": False}, said(), HYDROGEN * 1.8),
        (
            "gemini",
            "gemini-4-hydrogen",
            {},
            said(usage={"grounding_tool_count": [{"type": "google_search", "count": 2}]}),
            HYDROGEN + 0.028,
        ),
        ("openai", "gpt-6.2-sol", {"service_tier": "priority", "price": Price(1, 10)}, said(), 0.11),
    ],
)
def test_a_request_costs_what_its_terms_say(serve, wire, name, settings, reply, dollars):
    result = serve([reply], wire, model=name).agent(**settings).run("Go.")
    bill = result.session.bill()
    assert (result.cost, bill.total, bill.requests[0].dollars) == approx((dollars,) * 3)
    assert sum(part.dollars for part in bill.parts.values()) == approx(dollars)


@pytest.mark.parametrize(
    ("wire", "name", "settings", "reply", "at_least"),
    [
        ("anthropic", "claude-opus-5-6", {"speed": "fast"}, said(), OPUS),
        ("gemini", "gemini-4-hydrogen", {"service_tier": "priority"}, said(), HYDROGEN),
        ("openai", "gpt-6.2-sol", {}, said(blocks=[{"type": "code_interpreter_call", "id": "ci_1"}]), SOL),
        ("openai", "gpt-6.2-sol", {}, said(tier="scale"), 0),
    ],
)
def test_what_is_not_listed_makes_a_lower_bound(serve, wire, name, settings, reply, at_least):
    result = serve([reply], wire, model=name).agent(**settings).run("Go.")
    bill = result.session.bill()
    assert (result.cost, bill.total) == (None, None)
    assert bill.known_total == approx(at_least)
    assert sum(part.known_dollars for part in bill.parts.values()) == approx(at_least)


@pytest.mark.parametrize(
    ("model", "source", "terms", "dollars"),
    [
        ("openai:gpt-6.2-sol", "", Terms("batch"), SOL / 2),
        ("anthropic:claude-opus-5-5", "", Terms("batch"), OPUS / 2),
        ("bedrock:us.anthropic.claude-opus-5-5", "", Terms(), OPUS * 1.1),
        ("bedrock:us.anthropic.claude-opus-5-6", "", Terms(), OPUS * 1.1),
        ("bedrock:global.anthropic.claude-opus-5-6", "", Terms(), OPUS),
        ("vertex:claude-opus-5-5", "", Terms(region="us-east5"), OPUS * 1.1),
        ("vertex:claude-opus-5-5", "anthropic@aiplatform.googleapis.com", Terms(), OPUS),
        ("vertex:gemini-4-hydrogen", "", Terms(region="eu"), None),
        ("openai:gpt-6.2-sol", "openai@eu.api.openai.com/gpt-6.2-sol", Terms(), None),
    ],
)
def test_batches_and_regions(model, source, terms, dollars):
    charge = Spent("summary", model, Usage(*TOKENS), at=1_798_000_000, source=source, terms=terms)
    assert quote(charge).dollars == approx(dollars)


@pytest.mark.parametrize(("tokens", "dollars"), [(200_000, 0.615), (300_000, 1.8225)])
def test_a_long_prompt_on_sonnet_4_pays_its_premium(tokens, dollars):
    charge = Spent("summary", "anthropic:claude-sonnet-4-20250514", Usage(tokens, 1000), at=1_798_000_000)
    assert quote(charge).dollars == approx(dollars)


def test_a_batch_halves_the_users_own_price_but_not_a_reported_cost():
    charge = Spent("summary", "openai:mine", Usage(*TOKENS), Price(2, 10), terms=Terms("batch"))
    assert quote(charge).dollars == approx(SOL / 2)
    assert quote(replace(charge, price=None, cost=0.3)).dollars == approx(0.3)


def test_a_childs_tier_is_in_the_stored_bill_of_its_parent(serve, tmp_path):
    child = serve([said()], "openai", model="gpt-6.2-sol").agent(service_tier="priority")
    script = [Reply(calls=[Call("helper", {"task": "Go."})], tokens=TOKENS), said()]
    parent = serve(script, "openai", model="gpt-6.2-sol").agent(tools=[child.as_tool("helper", "Helps.")])
    assert parent.run("Go.", session=Session.open(tmp_path / "s.db", "s")).cost == approx(SOL * 4)
    bill = Session.open(tmp_path / "s.db", "s").bill()
    assert [(one.tier, one.dollars) for one in bill.requests] == [("", SOL), ("priority", SOL * 2), ("", SOL)]


@pytest.mark.parametrize(("tier", "stop"), [("flex", "done"), ("default", "max_cost"), ("priority", "max_cost")])
def test_the_budget_foresees_the_tier_that_it_asks_for(serve, tier, stop):
    most = 0.003 if tier == "priority" else 0.0015  # A first reply is expected to cost $0.002 in the standard tier.
    model = serve([Reply("Hi.")], "openai", model="gpt-6.1-sol")
    assert model.agent(service_tier=tier, max_cost=most).run("Go.").stop == stop


def test_the_budget_foresees_a_tier_that_the_account_chose(serve):
    model = serve([said(tier="priority")], "openai", model="gpt-6.2-sol")
    session = model.agent().run("Go.").session
    assert model.agent(max_cost=0.4).run("Again.", session=session).stop == "max_cost"


def test_a_budget_needs_the_price_of_a_dearer_tier(serve):
    with pytest.raises(ConfigError, match="claude-opus-5-6 in the fast tier is unknown"):
        serve([], model="claude-opus-5-6").agent(speed="fast", max_cost=1).run("Go.")


@pytest.mark.parametrize(
    ("ttl", "minutes", "stop"), [("30m", 20, "done"), ("30m", 40, "max_cost"), ("12h", 600, "done")]
)
def test_the_budget_counts_on_openais_cache_for_as_long_as_it_lives(serve, monkeypatch, ttl, minutes, stop):
    cached = {"input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": TOKENS[0]}}
    model = serve(lambda request: Reply("Hi.", tokens=(TOKENS[0], 10), usage=cached), "openai", model="gpt-6.2-sol")
    agent = model.agent(prompt_cache_options={"ttl": ttl})
    session = agent.run("Go.").session
    later = session.bill().requests[0].at + minutes * 60
    monkeypatch.setattr("time.time", lambda: later)
    assert agent.run("Again.", session=session, max_cost=0.1).stop == stop


def test_a_saved_reply_is_priced_by_its_terms(tmp_path):
    usage = {"input_tokens": TOKENS[0], "output_tokens": TOKENS[1], "speed": "fast"}
    reply = {"role": "assistant", "model": "claude-opus-5-5", "content": "Hello.", "usage": usage}
    saved = {"system": "Be brief.", "messages": [{"role": "user", "content": "Hi"}, reply]}
    (path := tmp_path / "chat.json").write_text(json.dumps(saved))
    assert json.loads(toolring("cost", path, "--json").out)["total"] == approx(OPUS * 2)


def iteration(kind, model, tokens_in, tokens_out):
    return {"type": kind, "model": model, "input_tokens": tokens_in, "output_tokens": tokens_out}


OWN = iteration("message", "claude-sonnet-5-6", *TOKENS)
BY_OPUS = iteration("fallback_message", "claude-opus-5-6", *TOKENS)


@pytest.mark.parametrize(
    ("iterations", "dollars", "is_exact"),
    [
        ([iteration("advisor_message", "claude-opus-5-6", *TOKENS), OWN], OPUS / 2 + OPUS, True),
        ([iteration("advisor_message", "claude-unlisted", *TOKENS), OWN], OPUS / 2, False),
        ([iteration("compaction", None, *TOKENS), OWN], OPUS, True),
        ([BY_OPUS], OPUS, True),
        ([OWN, BY_OPUS], OPUS / 2 + OPUS, True),
        ([OWN | {"output_tokens": 0}, BY_OPUS], OPUS, False),
    ],
)
def test_each_iteration_has_the_price_of_its_own_model(serve, tmp_path, iterations, dollars, is_exact):
    usage = {"input_tokens": TOKENS[0], "output_tokens": TOKENS[1], "iterations": iterations}
    model, store = serve([Reply("Hi.", extra={"usage": usage})], model="claude-sonnet-5-6"), tmp_path / "s.db"
    result = model.agent().run("Go.", session=Session.open(store, "s"))
    reply = {"role": "assistant", "model": "claude-sonnet-5-6", "content": "Hi.", "usage": usage}
    (tmp_path / "chat.json").write_text(json.dumps({"messages": [{"role": "user", "content": "Go."}, reply]}))
    assert result.cost == (approx(dollars) if is_exact else None)
    for what in (["s"], [], [str(tmp_path / "chat.json")]):
        bill = json.loads(toolring("cost", *what, "--store", str(store), "--json").out)
        assert (bill["total"], bill["known_total"]) == (approx(dollars) if is_exact else None, approx(dollars))
        if what:
            assert sum(part["known_dollars"] for part in bill["parts"].values()) == approx(dollars)


def test_a_saved_chat_pays_for_its_cache_writes_in_the_tier_that_it_asked_for(tmp_path):
    usage = {"prompt_tokens": 100_000, "completion_tokens": 0, "prompt_tokens_details": {"cache_write_tokens": 100_000}}
    messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "Hi.", "usage": usage}]
    (chat := tmp_path / "c.json").write_text(
        json.dumps({"model": "gpt-6.1-sol", "service_tier": "flex", "messages": messages})
    )
    assert toolring("cost", chat, "--json").json["total"] == approx(0.2 * 1.25 / 2)


def test_langchain_names_a_cache_write_by_its_tier(tmp_path):
    usage = {"input_tokens": 100_000, "output_tokens": 0, "input_token_details": {"priority_cache_creation": 100_000}}
    about = {"model_name": "gpt-6.2-sol", "model_provider": "openai", "service_tier": "priority"}
    reply = {"type": "ai", "content": "Hi.", "usage_metadata": usage, "response_metadata": about}
    (chat := tmp_path / "c.json").write_text(json.dumps([{"type": "human", "content": "Go."}, reply]))
    assert toolring("cost", chat, "--json").json["total"] == approx(0.2 * 1.25 * 2)
