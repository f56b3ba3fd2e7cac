"""An attempt that the provider bills is in the bill, and counts against the budget, even if it gave no reply."""

import pytest
from pydantic import BaseModel
from pytest import approx
from scripted import Call, Failure, Reply

from toolring import Agent, ConfigError, Model, Price, ProviderError, Session, SharedBudget
from toolring.events import Retrying

PRICE = Price(2, 0)
TOKENS = (125_000, 10)  # They cost $0.25.
DONE = Reply("Done.", tokens=TOKENS)
BROKEN = Reply("Half of it", tokens=TOKENS, quirk="unfinished")
DISCARDED = Reply('{"city": ', tokens=TOKENS, stop="schema_enforcement_failed")
FAILED = Reply("Half", tokens=TOKENS, extra={"status": "failed", "error": {"code": "server_error", "message": "No."}})
KINDS = [
    ("anthropic", BROKEN),
    ("anthropic", Reply("Half", tokens=TOKENS, quirk="error-event")),
    ("anthropic", DISCARDED),
    ("openai", FAILED),
    ("gemini", Reply("Half", tokens=TOKENS, stop="failed")),
]
pytestmark = pytest.mark.usefixtures("waits")


class Place(BaseModel):
    city: str


@pytest.mark.parametrize(("wire", "failed"), KINDS)
def test_each_attempt_is_billed(serve, wire, failed):
    result = serve([failed, failed, DONE], wire).agent(price=PRICE).run("Go.")
    bill = result.session.bill()
    assert (result.text, result.steps, result.cost, bill.total) == ("Done.", 1, 0.75, 0.75)
    assert [request.purpose for request in bill.requests] == ["failed", "failed", "step"]
    assert bill.parts["failed"].dollars == 0.5


@pytest.mark.parametrize(("wire", "failed"), KINDS)
def test_a_retry_must_fit_the_budget(serve, wire, failed):
    model = serve([failed], wire)
    result = model.agent(price=PRICE, max_cost=0.4).run("Go.")
    assert (result.stop, result.cost, len(model.requests)) == ("max_cost", 0.25, 1)


def test_a_refusal_with_no_work_behind_it_is_free(serve):
    assert serve([Failure(529, "overloaded_error"), DONE]).agent(price=PRICE).run("Go.").cost == 0.25


def test_the_text_of_a_broken_stream_counts_as_output(serve):
    result = serve([Reply("word " * 800, quirk="unfinished"), DONE]).agent().run("Go.")
    assert result.session.bill().requests[0].usage.output_tokens == approx(1000, rel=0.3)


@pytest.mark.parametrize("wire", ["openai", "openai-chat", "gemini"])
@pytest.mark.parametrize("failed", [BROKEN, Reply(calls=[Call("ping")], quirk="error-event")])
def test_a_stream_that_broke_before_its_count_makes_a_lower_bound(serve, wire, failed):
    result = serve([failed, DONE], wire).agent(price=PRICE).run("Go.")
    assert (result.cost, result.session.bill().known_total) == (None, 0.25)


def test_a_run_that_fails_still_pays(serve):
    session, budget = Session(), SharedBudget(5)
    with pytest.raises(ProviderError):
        serve([BROKEN, BROKEN]).agent(price=PRICE, retries=1).run("Go.", session=session, budget=budget)
    assert (session.bill().total, budget.left) == (0.5, 4.5)


def test_the_model_before_a_fallback_is_billed_at_its_own_price(serve):
    models = [
        Model(one.name, base_url=one.url, api_key=one.key, price=Price(rate, 0), retries=0)
        for one, rate in ((serve([BROKEN]), 2), (serve([DONE], "openai"), 4))
    ]
    assert Agent(models).run("Go.").cost == 0.75


def test_a_childs_failed_attempt_is_its_parents_too(serve):
    child = serve([BROKEN, DONE]).agent(price=PRICE).as_tool("helper", "Helps.")
    script = [Reply(calls=[Call("helper", {"task": "Go."})], tokens=TOKENS), DONE]
    assert serve(script).agent(price=PRICE, tools=[child]).run("Go.").cost == 1


def test_a_childs_lower_bound_is_its_parents_too(serve):
    child = serve([Reply(thinking="", quirk="unfinished"), DONE]).agent(price=PRICE).as_tool("helper", "Helps.")
    script = [Reply(calls=[Call("helper", {"task": "Go."})]), DONE]
    assert serve(script).agent(price=PRICE, tools=[child]).run("Go.").cost is None


def test_a_discarded_answer_is_asked_for_again_without_the_format(serve):
    model = serve([DISCARDED, Reply('{"city": "Oslo"}'), Reply('{"city": "Bergen"}')])
    agent = model.agent(output=Place, retries=0)
    *events, result = agent.stream("Where?")
    assert sum(isinstance(event, Retrying) for event in events) == 1  # So that the text which was shown is taken back.
    assert result.output == Place(city="Oslo")
    agent.run("And in another session?")
    assert ["output_config" in request.body for request in model.requests] == [True, False, True]


@pytest.mark.parametrize("wire", ["openai", "gemini"])
@pytest.mark.parametrize("settings", [{"background": True, "stream": False}, {"extra_body": {"background": True}}])
def test_no_job_is_started_that_nobody_would_read(serve, wire, settings):
    with pytest.raises(ConfigError, match="background is not supported"):
        serve([], wire).agent(**settings)


def test_a_summary_pays_for_its_failed_attempts_too(serve):
    def script(request):
        yield Reply("Some words. " * 900, tokens=(100, 2700))
        yield Reply("More words. " * 900, tokens=(2800, 2700))
        yield Reply("Half", tokens=(1000, 1), quirk="unfinished")
        while True:
            yield Reply("Notes.", tokens=(1000, 1))

    agent, session = serve(script).agent(price=PRICE, window=6000), Session()
    results = [agent.run(prompt, session=session) for prompt in ("One.", "Two.", "Three.")]
    purposes = [request.purpose for request in session.bill().requests]
    assert purposes[2:4] == ["failed", "summary"]
    assert results[-1].cost == approx(0.002 * len(purposes[2:]))


def test_hidden_thinking_in_a_broken_stream_makes_a_lower_bound(serve):
    result = serve([Reply(thinking="", tokens=TOKENS, quirk="unfinished"), DONE]).agent(price=PRICE).run("Go.")
    assert (result.cost, result.session.bill().known_total) == (None, 0.5)
