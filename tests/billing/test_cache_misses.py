import itertools
import json
from dataclasses import replace

import pytest
from cli_driver import toolring
from scripted import Call, Reply

from toolring import Session, messages
from toolring.billing.ledger import bill_of
from toolring.entries import Compacted, RequestSeen
from toolring.session import journal_of

RULES = "Be careful. " * 2000


def report(size: int = 40_000):
    """Return a report."""
    return "x" * size


def other():
    """Do something else."""


def two_turns(serve, first, second):
    model, session = serve(lambda request: Reply("Fine.")), Session()
    for settings in (first, second):
        model.agent(**{"system": RULES, "tools": [report]} | settings).run("Hi.", session=session)
    return session


@pytest.mark.parametrize(
    ("first", "second", "cause", "words"),
    [
        ({"system": f"It is 12:01. {RULES}"}, {"system": f"It is 12:02. {RULES}"}, "system", "like a clock"),
        ({}, {"tools": [report, other], "appends_tools": False}, "tools", "other"),
        ({"cache_control": False}, {"cache_control": False}, "no_marks", "cache_control"),
    ],
)
def test_a_miss_is_named_and_priced(serve, first, second, cause, words):
    bill, hit = two_turns(serve, first, second).bill(), two_turns(serve, {}, {}).bill()
    miss = bill.requests[1].cache_miss
    assert (bill.requests[0].cache_miss, hit.requests[1].cache_miss) == (None, None)
    assert (miss.cause, words in miss.place) == (cause, True)
    assert miss.dollars == pytest.approx(bill.requests[1].dollars - hit.requests[1].dollars, rel=0.05)
    assert bill.could_save["caching"] > 0 == hit.could_save["caching"]


@pytest.mark.parametrize(
    ("pause", "seen", "cause"),
    [(400, [], "expired"), (5, [], "provider"), (400, [RequestSeen("messages", "messages[0]", True)], "messages")],
)
def test_a_miss_with_no_change_of_ours(serve, pause, seen, cause):
    *before, last, _ = journal_of(two_turns(serve, {}, {})).entries
    cold = replace(
        last, at=last.at + pause, usage=messages.Usage(last.usage.input_tokens, 1, 0, last.usage.input_tokens)
    )
    assert bill_of([*before, *seen, cold]).requests[1].cache_miss.cause == cause


@pytest.mark.parametrize(("minutes", "cause"), [(20, "provider"), (40, "expired")])
def test_openais_cache_lives_for_half_an_hour(serve, minutes, cause):
    entries = journal_of(two_turns(serve, {}, {})).entries
    *before, last, _ = (replace(e, model="openai:gpt-6.2-sol") if isinstance(e, messages.Reply) else e for e in entries)
    cold = replace(last, at=last.at + minutes * 60, usage=messages.Usage(last.usage.input_tokens, 1))
    assert bill_of([*before, cold]).requests[1].cache_miss.cause == cause


def says(wire, reason):
    """The fields of a reply in which the provider says why its cache missed."""
    if wire == "anthropic":
        return {"diagnostics": {"cache_miss_reason": {"type": reason, "cache_missed_input_tokens": 9}}}
    return {"prompt_cache_diagnostics": {"type": "cache_miss", "reason": reason, "cache_missed_tokens": 9}}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("wire", "reason", "cause", "place"),
    [
        ("anthropic", "tools_changed", "tools", "The provider says tools_changed."),
        ("anthropic", "system_changed", "system", "The provider says system_changed: system, character 0"),
        ("anthropic", "previous_message_not_found", "system", "system, character 0"),
        ("openai", "service_tier_changed", "settings", "The provider says service_tier_changed."),
        ("openai", "input_changed", "system", "The provider says input_changed: system, character 0"),
    ],
)
def test_the_providers_own_reason_wins_over_our_inference(serve, wire, reason, cause, place, stream):
    script, name = [Reply("Fine."), Reply("Fine.", extra=says(wire, reason))], {"openai": "gpt-6.2-sol"}.get(wire)
    model, session = serve(script, wire, model=name), Session()
    for first in "AB":
        model.agent(system=first + RULES, stream=stream).run("Hi.", session=session)
    miss = session.bill().requests[1].cache_miss
    assert (miss.cause, miss.place.startswith(place), miss.dollars > 0) == (cause, True, True)
    assert miss.provider_reason == (reason if "provider says" in place else None)


def test_a_reported_miss_with_no_request_before_it_has_an_unknown_cost(serve):
    model = serve([Reply("Fine.", extra=says("anthropic", "model_changed"))])
    bill = model.agent(system=RULES).run("Hi.").session.bill()
    assert (bill.requests[0].cache_miss.cause, bill.requests[0].cache_miss.dollars) == ("settings", None)


def miss_after(first, second, marks=(True, True), parts=None, source="anthropic@api.anthropic.com"):
    """The miss of the second of two watched requests. Each is given as its tokens: sent, read and written."""
    entries = [messages.Prompt((messages.Text("Hi."),))]
    for (sent, read, written), has_marks in zip((first, second), marks, strict=True):
        usage = messages.Usage(sent, 1, read, written)
        reply = messages.Reply(parts or (messages.Text("Fine."),), usage=usage, source=source)
        entries += [RequestSeen(None, "", has_marks), reply]
    miss = bill_of(entries).requests[1].cache_miss
    return miss and miss.cause


def test_a_prompt_below_the_models_minimum_is_named():
    assert miss_after((2000, 0, 0), (2100, 0, 0)) == "too_short"
    assert miss_after((2000, 0, 0), (2100, 0, 0), (None, None), source="gemini@g") == "too_short"
    assert miss_after((2000, 0, 0), (2100, 0, 0), (None, None), source="openai-chat@localhost") is None
    assert miss_after((700, 0, 0), (800, 0, 0)) is None


def test_a_first_mark_and_a_repeated_request_are_not_blamed_on_the_provider():
    assert miss_after((5000, 0, 0), (5100, 0, 5100), (False, True)) == "no_marks"
    assert miss_after((5000, 0, 5000), (5000, 0, 5000)) == "retry"
    assert miss_after((5000, 0, 5000), (5100, 0, 5100)) == "provider"


def test_a_run_of_calls_is_one_block_of_the_look_back_except_on_bedrock():
    cold = (5000, 0, 5000), (6000, 0, 6000)
    calls = tuple(messages.Call(str(number), "report", {}) for number in range(12))
    assert miss_after(*cold, parts=calls) == "provider"
    assert miss_after(*cold, parts=calls, source="anthropic@bedrock-runtime.us-east-1.amazonaws.com") == "lookback"
    assert (
        miss_after(*cold, parts=tuple(part for call in calls for part in (messages.Text("And:"), call))) == "lookback"
    )


def saved_forms(session):
    """The same conversation as a body in each form, and as a log with usage whose replies are split over lines."""
    body = session.export("anthropic")
    call = {"type": "function_call", "call_id": "c", "name": "report", "arguments": "{}"}
    output = {"type": "function_call_output", "call_id": "c", "output": report(120_000)}
    items = [{"role": "user", "content": "Read."}, call, output, {"role": "assistant", "content": "Read."}]
    usages, log = (request.usage for request in session.bill().requests), []
    for message in body["messages"]:
        if message["role"] == "assistant":
            used = next(usages)
            usage = {"cache_creation_input_tokens": used.cache_write_tokens, "output_tokens": used.output_tokens}
            usage["cache_read_input_tokens"] = used.cache_read_tokens
            usage["input_tokens"] = used.input_tokens - used.cache_read_tokens - used.cache_write_tokens
            log += [
                message | {"content": [block], "usage": usage, "model": body["model"]} for block in message["content"]
            ]
        else:
            log.append(message)
    return {
        "anthropic": json.dumps(body),
        "chat": json.dumps(session.export("openai-chat") | {"model": "gpt-6.1-sol"}),
        "responses": json.dumps({"model": "gpt-6.1-sol", "input": items}),
        "log": "\r\n".join(json.dumps({"type": message["role"], "message": message}) for message in log),
    }


def test_a_saved_conversation_gets_the_same_bill(serve, tmp_path):
    model = serve([Reply("Reading.", [Call("report", {"size": 120_000})]), Reply("Read.")])
    session = model.agent(tools=[report], max_result_chars=150_000).run("Read.").session
    for (name, text), number in zip(saved_forms(session).items(), itertools.count()):
        (file := tmp_path / f"{number}.json").write_text(text, encoding="utf-8-sig")
        bill = toolring("cost", file, "--json").json
        assert (bill["is_estimate"], len(bill["requests"])) == (name != "log", 2), name
        assert (bill["results"][0]["tool"], bill["results"][0]["tokens"]) == ("report", pytest.approx(30_000, rel=0.03))
        assert bill["could_save"]["trimming"] > 0
        assert ("is an estimate" in toolring("cost", file).out) == bill["is_estimate"]
    assert bill["total"] == session.bill().total
    (file := tmp_path / "notes.json").write_text('{"a": 1}')
    assert "notes.json" in toolring("cost", file).err


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_new_summary_is_no_part_of_the_miss_after_a_compaction(is_watched):
    def reply(tokens, read):
        usage = messages.Usage(tokens, 1, read, tokens - read)
        return messages.Reply((messages.Text("Fine."),), usage=usage, model="anthropic:claude-opus-5")

    summary = "word " * 2400  # 3,000 tokens.
    as_prompt = [messages.Prompt((messages.Text(summary),)), Compacted({}, None, 2), RequestSeen("messages", "[0]")]
    cut = as_prompt if is_watched else [Compacted({}, summary, 2)]
    bill = bill_of([messages.Prompt((messages.Text("Go."),)), reply(100_000, 0), *cut, reply(10_000, 5000)])
    assert bill.requests[1].cache_miss.tokens == pytest.approx(2000, abs=20)
