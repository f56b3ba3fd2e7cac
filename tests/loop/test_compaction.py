import itertools
import json
import re

import pytest
from scripted import Call, Failure, Reply

from toolring import Agent, Image, ProviderError, Session
from toolring.entries import Compacted

TASK = "Read every report, and tell me about the walrus."
PNG = Image(b"\x89PNG\r\n\x1a\n" + b"\0" * 20)


def report(number: int, size: int = 3000) -> str:
    """Return a report."""
    lines = [f"report {number} line {n} ".ljust(49, "~") for n in range(size // 50)]
    return "\n".join(lines)


def tokens(request):
    return len(json.dumps(request.body, ensure_ascii=False)) // 4


def reader(steps, size=3000, says="", window=None, error="prompt is too long: {} tokens > {} maximum"):
    """Reads reports, then looks for a line of the first. Past `window` it fails as a provider does."""
    calls = [Call("report", {"number": n, "size": size}, id=f"r{n}") for n in range(steps)]
    calls.append(Call("read_result", {"call_id": "r0", "pattern": "line 3 "}))

    def script(request):
        if window and tokens(request) > window:
            return Failure(400, "invalid_request_error", error.format(tokens(request), window))
        if not request.tools:
            return Reply("So far: no walrus.")
        assert TASK in json.dumps(request.body["messages"]), "the task was lost"
        return Reply(says, [calls.pop(0)], thinking="Next.") if calls else Reply(request.results[0].text)

    return script


def compactions(result):
    return [entry for entry in result.session._journal.entries if isinstance(entry, Compacted)]


def test_old_results_become_stubs_that_read_result_opens(serve, wire):
    model = serve(reader(30), wire)
    result = model.agent(tools=[report], window=8192, max_steps=50).run(TASK)
    assert "report 0 line 3 " in result.text
    assert max(map(tokens, model.requests)) < 8192
    assert not compactions(result)[0].summary
    assert 2 <= len(compactions(result)) <= 8
    assert all("report" in request.results[0].text for request in model.requests[1:] if request.tools)


def test_a_window_with_room_is_left_alone(serve):
    assert not compactions(serve(reader(5)).agent(tools=[report], window=8192).run(TASK))


def test_a_summary_is_made_only_when_stubs_are_not_enough(serve, wire):
    model = serve(reader(25, size=200, says="Let me think aloud. " * 100), wire, model="claude-opus-5")
    result = model.agent(tools=[report], window=8192, max_steps=50).run(TASK)
    assert "report 0 line 3 " in result.text
    assert max(map(tokens, model.requests)) < 8192
    assert "So far: no walrus." in json.dumps(model.requests[-1].body)
    assert 1 <= len(compactions(result)) <= 4
    assert result.steps == 27
    assert result.cost == result.session.bill().total == pytest.approx(model.bill.dollars)
    assert result.session.bill().parts["summaries"].dollars > 0


@pytest.mark.parametrize("error", ["prompt is too long: {} tokens > {} maximum", "context_length_exceeded"])
@pytest.mark.parametrize("size", [3000, 29_000])
def test_when_the_provider_says_so_it_compacts_and_goes_on(serve, wire, error, size):
    model = serve(reader(12, size, window=6000, error=error), wire)
    result = model.agent(tools=[report]).run(TASK)
    assert "report 0 line 3 " in result.text
    if "maximum" in error:  # It learnt the window.
        assert sum(tokens(request) > 6000 for request in model.requests) == 1


def test_trimming_scales_down_with_the_window(serve):
    model = serve(reader(1, size=20_000))
    model.agent(tools=[report], window=8192).run(TASK)
    assert 1500 < len(model.requests[1].results[0].text) < 2500


def test_a_prompt_that_can_never_fit_is_an_error_and_the_session_goes_on(serve, wire):
    def script(request):
        return Failure(400, message="prompt is too long") if tokens(request) > 4000 else Reply("done")

    model, session = serve(script, wire), Session()
    with pytest.raises(ProviderError, match="does not fit"):
        model.agent().run("word " * 10_000, session=session)
    assert len(model.requests) == 1
    assert model.agent().run("Never mind.", session=session).text == "done"


def test_a_long_chat_keeps_its_first_and_latest_prompts(serve):
    model, session = serve(lambda request: Reply("Quite so. " * 150)), Session()
    agent = model.agent(window=4000)
    for prompt in (TASK, *(f"Question {n}." for n in range(30))):
        agent.run(prompt, session=session)
        assert model.requests[-1].prompt.endswith(prompt)
    assert TASK in json.dumps(model.requests[-1].body["messages"][0])
    assert max(map(tokens, model.requests)) < 4000


def test_undo_takes_back_a_compaction_and_a_stored_one_opens_the_same(serve, tmp_path):
    session = Session.open(tmp_path / "s.db")
    serve(reader(3)).agent(tools=[report]).run(TASK, session=session)
    before = session.messages
    script = [*(Reply("Hm. " * 600, [Call("report", {"number": n})]) for n in range(12)), Reply("done")]
    model = serve(lambda request: script.pop(0) if request.tools else Reply("A summary."))
    assert compactions(model.agent(tools=[report], window=8192).run("More.", session=session))
    assert Session.open(tmp_path / "s.db", session.id).messages == session.messages
    session.undo()
    assert session.messages == before


def test_thinking_that_the_provider_rejects_is_cut_once(serve):
    stale = Failure(400, "invalid_request_error", "This block is bound to a different conversation")
    model = serve([Reply(calls=[Call("report", {"number": 1})], thinking="Hm."), stale, Reply("done"), stale, stale])
    agent = model.agent(tools=[report])
    result = agent.run(TASK)
    assert [block["type"] for block in model.requests[2].assistant["content"]] == ["tool_use"]
    with pytest.raises(ProviderError, match="bound to a different"):
        agent.run("More.", session=result.session)


def chat(agent, turns=12):
    session = Session()
    for number in range(turns):
        agent.run(f"Question {number}.", session=session)
    return session


def summaries(session):
    entries = map(json.loads, session.export("journal").splitlines())
    return [entry["summary"] for entry in entries if entry["kind"] == "Compacted" and entry["summary"]]


def is_summary(request):
    return "Write the notes" in request.prompt


@pytest.mark.parametrize(
    "bad", [Reply("The user wa", stop="cut_off"), Reply("I cannot help.", stop="refused"), Reply(" ")], ids=str
)
def test_only_a_complete_summary_replaces_the_history(serve, wire, bad):
    model = serve(lambda request: bad if is_summary(request) else Reply("Quite so. " * 150), wire)
    session = chat(model.agent(window=4000))
    assert any(map(is_summary, model.requests))
    assert not summaries(session)
    assert len(session.messages) == 24


def test_a_summary_that_was_cut_off_is_asked_for_again_and_kept_whole(serve):
    whole = "First. " + "Middle. " * 150 + "Last."
    notes = itertools.cycle([Reply("The user wa", stop="cut_off"), Reply(whole)])
    model = serve(lambda request: next(notes) if is_summary(request) else Reply("Quite so. " * 150))
    found = summaries(chat(model.agent(window=4000)))
    assert found
    assert all(whole in summary for summary in found)


def test_a_summary_falls_back_to_the_next_model(serve):
    def script(request):
        if request.body["model"] == "first" and is_summary(request):
            return Failure(401, message="No more credit")
        return Reply("Notes by the second." if is_summary(request) else "Quite so. " * 150)

    model = serve(script)
    agent = Agent(["anthropic:first", "anthropic:second"], base_url=model.url, api_key=model.key, window=4000)
    assert "Notes by the second." in summaries(chat(agent))[0]


@pytest.mark.parametrize("said", ["40000 > 512 KB", "40000 > 512 maximum", "9000 > 1024 bytes"])
def test_one_sessions_overflow_leaves_the_window_of_the_others_alone(serve, said):
    def script(request):
        if request.prompt == "Too much.":
            return Failure(400, "invalid_request_error", f"prompt is too long: {said}")
        return Reply("done") if request.results else Reply(calls=[Call("report", {"number": 1})])

    model = serve(script)
    agent = model.agent(tools=[report])
    with pytest.raises(ProviderError) as caught:
        agent.run("Too much.", session=(session := Session()))
    assert caught.value.kind == "overflow"
    for later in [Session(), session] if "maximum" not in said else [Session()]:
        assert agent.run(TASK, session=later).text == "done"
        assert model.requests[-1].results[0].text == report(1)


def long_history(turns=46):
    """Messages in the chat form, and the facts in them. Each fact stands in the middle of a long text."""
    facts, messages = [], []

    def holding_a_fact(words=100):
        facts.append(f"fact-{len(facts)}-end")
        return f"{'wörd ' * words}{facts[-1]}{' wörd' * words}"

    for n in range(turns):
        function = {"name": "report", "arguments": json.dumps({"text": holding_a_fact()})}
        messages += [
            {"role": "user", "content": holding_a_fact(5000 if n == 7 else 100)},
            {"role": "assistant", "tool_calls": [{"id": f"r{n}", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": f"r{n}", "content": holding_a_fact()},
            {"role": "assistant", "content": holding_a_fact()},
        ]
    return messages, facts


def note_taker(window):
    """Its notes are the facts that it was shown, so one that no request carried forward is lost."""

    def script(request):
        if tokens(request) > window:
            return Failure(400, "invalid_request_error", "context_length_exceeded")
        return Reply(
            " ".join(re.findall(r"fact-\d+-end", request.prompt)) or "None." if is_summary(request) else "done"
        )

    return script


@pytest.mark.parametrize("settings", [{"window": 8192}, {"window": 30_000}, {}], ids=["known", "overstated", "unknown"])
def test_the_summary_is_made_from_all_that_it_replaces(serve, settings):
    messages, facts = long_history()
    model = serve(note_taker(8192), model="claude-opus-5")
    result = model.agent(**settings).run("Go on.", session=Session().load(messages))
    assert result.text == "done"
    sent = json.dumps(model.requests[-1].body)
    # A result that became a stub before the summary was made is not replaced by it: `read_result` opens that.
    needed = facts[:-4] if settings == {"window": 8192} else sorted({*facts} - {*facts[2::4]})
    assert [fact for fact in needed if fact not in sent] == []
    assert result.cost == result.session.bill().total == pytest.approx(model.bill.dollars)
    if settings == {"window": 8192}:
        assert max(map(tokens, model.requests)) < 8192


def test_the_passes_of_a_summary_stop_at_the_budget_and_lose_nothing(serve):
    messages, _ = long_history()
    model = serve(note_taker(8192), model="claude-opus-5")
    result = model.agent(window=8192, max_cost=0.1).run("Go on.", session=Session().load(messages))
    assert result.stop == "max_cost" and len(model.requests) > 1
    assert result.cost == pytest.approx(model.bill.dollars) and result.cost <= 0.1
    assert not summaries(result.session) and len(result.session.messages) == len(messages) + 1


def test_a_budget_that_ends_within_the_summary_after_an_overflow_stops_the_run(serve):
    def script(request):
        if tokens(request) > 3000:
            return Failure(400, "invalid_request_error", f"prompt is too long: {tokens(request)} tokens > 3000 maximum")
        return Reply("Notes. " * 300 if is_summary(request) else "Done.")

    history = [{"role": role, "content": "word " * 300} for role in ("user", "assistant") * 20]
    model = serve(script)
    result = model.agent(max_cost=0.15).run("Go on.", session=Session().load(history))
    assert (result.stop, is_summary(model.requests[-1])) == ("max_cost", True)
    assert model.agent().run(session=result.session).stop == "done"


def test_the_summariser_sees_a_picture_that_the_summary_replaces(serve):
    model, session = serve(lambda request: Reply("Notes." if is_summary(request) else "Quite so. " * 150)), Session()
    agent = model.agent(window=4000)
    for prompt in (["What is this?", PNG], *(f"Question {n}." for n in range(8))):
        agent.run(prompt, session=session)
    assert '"type": "image"' in json.dumps(next(filter(is_summary, model.requests)).body)


def test_read_result_opens_a_picture_that_compaction_took_away(serve):
    def photo(number: int):
        """Return a photo."""
        return [report(number), PNG]

    calls = [*(Call("photo", {"number": n}, id=f"p{n}") for n in range(12)), Call("read_result", {"call_id": "p0"})]
    model = serve([*(Reply(calls=[one]) for one in calls), Reply("done")])
    session = model.agent(tools=[photo], window=8192).run(TASK).session
    assert not session.messages[2].results[0].images and session.messages[-2].results[0].images


def test_a_search_after_loading_a_summary_says_that_older_results_are_missing(serve):
    body = serve(note_taker(8192)).agent(window=8192).run("Go on.", session=Session().load(long_history(6)[0])).session
    model = serve([Reply(calls=[Call("read_result", {"pattern": "walrus"})]), Reply("done")])
    model.agent(tools=[report]).run("Look.", session=Session().load(body.export("anthropic")))
    assert "none of the results that its summary replaced" in model.requests[-1].results[0].text
