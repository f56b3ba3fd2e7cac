"""Old results are cleared when that is cheaper, and nothing is lost by it."""

import itertools
import json
import time

import pytest
from scripted import Call, Reply

from toolring import Agent, ConfigError, Deferred, Image, Price, Session, ToolError, tool
from toolring.testing import ScriptedModel, call


def page(number: int, size: int = 6000):
    """Return a page."""
    return "".join(f"page {number} line {line} ".ljust(59, "~") + "\n" for line in range(size // 60))


def reading(count, *then, name="page", size=6000):
    calls = [Call(name, {"number": number, "size": size}, f"p{number}") for number in range(count)]
    return [*(Reply("Next.", [one], thinking="Hm.") for one in (*calls, *then)), Reply("Done.")]


def clearings(session):
    return [entry for entry in map(json.loads, session.export("journal").splitlines()) if entry["kind"] == "Cleared"]


def sent(session):
    return {result.call_id: result for message in session.messages for result in getattr(message, "results", ())}


@pytest.mark.slow
def test_old_results_give_way_rarely_and_can_be_opened_on_every_wire(serve, every_wire, tmp_path):
    """The scripted server rejects thinking that no longer fits its conversation."""
    model = serve(reading(40, Call("read_result", {"call_id": "p0", "pattern": "line 7 "})), every_wire)
    session = (
        model.agent(tools=[page], price=Price(2, 10, 0.2, 2.5), window=200_000)
        .run("Read.", session=Session.open(tmp_path / "s.db"), max_steps=50)
        .session
    )
    assert 1 <= len(clearings(session)) <= 12
    assert "page 0 line 7 " in model.requests[-1].results[0].text
    assert all(
        words in sent(session)["p0"].text for words in ("page 0", "6,000 characters", 'call_id "p0"', "read_result")
    )
    assert [sent(session)[f"p{number}"].text for number in range(36, 40)] == [page(n) for n in range(36, 40)]
    assert Session.open(tmp_path / "s.db", session.id).messages == session.messages
    assert "page 0 line 99" in session.export("markdown")


@pytest.mark.parametrize(("size", "look_back"), [(1500, 0), (6000, 0), (15_000, 0), (6000, 4)])
@pytest.mark.slow
def test_the_bill_is_smaller_and_says_by_how_much(serve, size, look_back):
    def script(request):
        for number in range(60):
            request = yield Reply("Next.", [Call("page", {"number": number, "size": size}, f"p{number}")])
            needed = f"page {number - 12} line 9 "
            if look_back and number >= 12 and not number % look_back and needed not in json.dumps(request.body):
                request = yield Reply(calls=[Call("read_result", {"call_id": f"p{number - 12}", "pattern": needed})])
        yield Reply("Done.")

    on, off = (serve(script).agent(tools=[page], clearing=c).run("Read.", max_steps=99).session.bill() for c in (1, 0))
    assert (on.total < off.total * 0.9, off.saved_by_clearing) == (True, 0)
    assert on.saved_by_clearing == pytest.approx(off.total - on.total, rel=0.15)
    assert any(result.cleared for result in on.results)
    assert on.saved_by_trimming == 0


def test_errors_changes_and_the_results_of_a_tool_that_opts_out_stay(serve):
    def failing(number: int, size: int):
        raise ToolError(page(number))

    tools = [page, failing, tool(page, name="save", writes=True), tool(page, name="rules", clearing=False)]
    kept = [Reply(calls=[Call(name, {"number": 0, "size": 6000}, name)]) for name in ("failing", "save", "rules")]
    session = serve([*kept, *reading(40)]).agent(tools=tools).run("Read.", max_steps=50).session
    assert [len(sent(session)[name].text) > 5000 for name in ("failing", "save", "rules", "p0")] == [*[True] * 3, False]


def test_clearing_waits_for_a_warm_cache_but_not_for_a_cold_one_and_is_undone_with_its_turn(serve, monkeypatch):
    model = serve([*reading(9), Reply("Warm."), Reply("Cold.")])
    agent = model.agent(tools=[page])
    session = agent.run("Read.").session
    agent.run("And?", session=session)
    before = session.messages
    assert not clearings(session)
    monkeypatch.setattr("toolring.loop.clearing.time", type("Later", (), {"time": lambda: time.time() + 400}))
    agent.run("After lunch?", session=session)
    assert len(clearings(session)) == 1
    session.undo()
    assert session.messages == before


def test_no_cache_discount_means_clearing_sooner_and_a_local_model_later():
    def first_clearing(**settings):
        model = ScriptedModel([*(call("page", number=n) for n in range(150)), "Done."])
        Agent(model, tools=[page], **settings).run("Read.", max_steps=160)
        return next(at for at, seen in enumerate(model.requests) if "[Cleared" in repr(seen.messages))

    assert first_clearing(price=Price(2, 10)) < 10 < 30 < first_clearing()


@pytest.mark.parametrize("size", [900, 6000])
@pytest.mark.slow
def test_a_model_that_goes_back_to_everything_pays_little_more_for_it(serve, size):
    def script(request):
        for number in range(70):
            request = yield Reply(calls=[Call("page", {"number": number, "size": size}, f"p{number}")])
            if number > 20 and (needed := f"page {number - 20} line 9 ") not in json.dumps(request.body):
                request = yield Reply(calls=[Call("read_result", {"call_id": f"p{number - 20}", "pattern": needed})])
        yield Reply("Done.")

    on, off = (serve(script).agent(tools=[page], clearing=c).run("Read.", max_steps=150).cost for c in (True, False))
    assert on < off * 1.25


def source(number: int):
    """Return a file with a few names in it."""
    prose = "It says little. " * 300
    return f"# Part {number}\n{prose}\ndef load_part_{number}(): open('data/{number}.csv', shared_mode)"


def test_a_stub_keeps_the_names_that_would_be_lost_and_no_call_is_changed():
    replies = [call("source", number=n) for n in range(20)]
    model = ScriptedModel([*replies, "Done."])
    Agent(model, tools=[source], price=Price(2, 10)).run("Mind data/1.csv.", max_steps=30)
    messages = model.requests[-1].messages
    assert [messages[at].results[0].text.split("\n")[1] for at in (2, 4, 6)] == [
        "[Some names in it: load_part_0 data/0.csv shared_mode]",
        "[Some names in it: load_part_1]",
        "[Some names in it: load_part_2 data/2.csv]",
    ]
    assert [message.calls[0].arguments for message in messages[1::2]] == [{"number": n} for n in range(20)]


def test_the_names_take_at_most_a_fifth_of_the_result():
    ids = tool(lambda number: " ".join(f"K{number}-{n:04d}" for n in range(1000)), name="ids")
    model = ScriptedModel([*(call("ids", number=n) for n in range(15)), "Done."])
    Agent(model, tools=[ids], price=Price(2, 10)).run("Go.")
    stub = model.requests[-1].messages[2].results[0].text
    assert "K0-0150 " in stub and "[Cleared" in stub and len(stub) < 8000 / 5 + 200


def test_a_long_first_prompt_stays_in_the_cache_through_a_clearing(serve):
    model = serve(reading(30))
    session = model.agent(tools=[page]).run("A long brief. " * 3000, max_steps=40).session
    assert clearings(session) and min(charge.read for charge in model.bill.charges[1:]) > 10_000


def test_a_model_that_fetches_cleared_results_anew_is_cleared_less():
    def clearings_with(numbers):
        model = ScriptedModel([*(call("page", number=n) for n in numbers), "Done."])
        return len(clearings(Agent(model, tools=[page], price=Price(2, 10, 0.2, 2.5)).run("Go.", max_steps=99).session))

    assert clearings_with(n % 25 for n in range(75)) < clearings_with(range(75))


def test_a_cleared_picture_can_be_seen_again():
    numbers, picture = itertools.count(), Image(b"\x89PNG")

    def photo():
        return [f"Photo {next(numbers)}", picture]

    def back(seen):
        return call("read_result", call_id=seen.messages[2].results[0].call_id)

    model = ScriptedModel([*[call("photo")] * 12, back, "Done."])
    Agent(model, tools=[photo], price=Price(2, 10)).run("Look.")
    assert (model.requests[-1].messages[2].results[0].images, model.requests[-1].results[0].images) == ([], [picture])


def first_sent(text, options=None, **settings):
    model = ScriptedModel([call("get"), "Done."])
    Agent(model, tools=[tool(lambda: text, name="get", **options or {})], **settings).run("Go.")
    return model.requests[1].results[0].text


def test_the_sizes_are_settings_of_an_agent_and_of_a_tool():
    assert first_sent("x" * 100_000) == "x" * 100_000
    assert 2000 < len(first_sent("x" * 100_001)) < 2200
    assert 500 < len(first_sent("x" * 1001, max_result_chars=1000, preview_chars=500)) < 700
    assert first_sent("x" * 150_000, {"max_result_chars": 200_000}, max_result_chars=1000) == "x" * 150_000
    with pytest.raises(ConfigError, match="preview_chars"):
        first_sent("", preview_chars="small")


ROWS = [{"id": n, "city": f"Town {n}", "tags": ["a"], "mayor": None if n % 2 else {"name": "Ada"}} for n in range(900)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            json.dumps({"rows": ROWS, "total": 900}),
            'It is JSON, an object of 2 keys: "rows" (a list of 900 items), "total".',
        ),
        ("\n".join(map(json.dumps, ROWS)), "in 900 lines are shown. Its call_id"),
        ("id,city\r\n" + '1,"Oslo, Norway"\r\n' * 2000, "in 2,001 lines are shown. Its call_id"),
        ("| id | city |\n|---|---|\n" + "| 1 | Oslo |\n" * 2000, "in 2,002 lines are shown. Its call_id"),
        ("[" * 50_000, "in 1 line are shown. Its call_id"),
    ],
    ids=["json", "json lines", "csv", "markdown", "too deep"],
)
def test_a_preview_gives_only_what_was_counted(text, said):
    assert said in (preview := first_sent(text, max_result_chars=16_000))
    assert len(preview) < 2200


def test_the_note_that_a_call_is_under_way_stays():
    def export():
        raise Deferred(page(0))

    model = ScriptedModel([call("export"), *(call("page", number=n) for n in range(15)), "Done."])
    agent = Agent(model, tools=[export, page], price=Price(2, 10))
    session = agent.run("Read.", session=agent.run("Export.").session).session
    assert clearings(session) and "Do not repeat it. page 0" in sent(session)[session.pending[0].id].text
    assert session.pending[0].id not in str(clearings(session))
