"""What the bill says of results that were cleared, or could have been, is what a second run shows."""

import json

import pytest
from scripted import Call, Reply

from toolring import Agent, Price, tool
from toolring.testing import ScriptedModel, call

WHOLE = {"clearing": False, "max_result_chars": 10**7}


def line(number, place):
    return f"the line in place {place} of the page with number {number}, {place} again"


def page(number: int, lines: int):
    """Return a page."""
    return "\n".join(line(number, place) for place in range(lines))


def note(text: str):
    """Take a note."""
    return "Noted."


def reader(sizes, back):
    """After every sixth page it quotes a line of the one `back` before, which it first reads again if it must."""

    def script(request):
        for number, lines in enumerate(sizes):
            request = yield Reply(calls=[Call("page", {"number": number, "lines": lines}, f"p{number}")])
            if back is not None and number >= back and not number % 6:
                quoted = line(number - back, sizes[number - back] // 2)
                if quoted not in json.dumps(request.body):
                    yield Reply(calls=[Call("read_result", {"call_id": f"p{number - back}"})])
                request = yield Reply(calls=[Call("note", {"text": quoted})])
        yield Reply("Done.")

    return script


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "back", "means"),
    [([100] * 45, None, "clearing"), ([100] * 45, 18, "clearing"), ([2500, 5, 5, 5], None, "trimming")],
)
def test_could_save_is_what_the_defaults_do_save(serve, sizes, back, means):
    whole, defaults = (
        serve(reader(sizes, back)).agent(tools=[page, note], **settings).run("Go.", max_steps=99).session.bill()
        for settings in (WHOLE, {})
    )
    assert whole.could_save[means] == pytest.approx(whole.total - defaults.total, rel=0.1)
    assert whole.could_save[means] > 0 == defaults.could_save[means]


def test_trimming_saves_nothing_if_the_model_needs_the_result(serve):
    agent = serve(reader([2500, 5, 5, 5], back=0)).agent(tools=[page, note], **WHOLE)
    assert agent.run("Go.").session.bill().could_save["trimming"] == 0


@pytest.mark.parametrize(("clearing", "window"), [(True, None), (False, 32_000)])
def test_a_result_counts_as_sent_until_it_is_cleared(clearing, window):
    first = call("report", number=0, lines=260)
    model = ScriptedModel([first, *(call("page", number=n, lines=60) for n in range(1, 40)), "Done."])
    model.window = window
    tools = [page, tool(page, name="report")]
    session = Agent(model, tools=tools, price=Price(2, 10), clearing=clearing).run("Go.", max_steps=50).session
    times = sum(line(0, 99) in repr(seen.messages) for seen in model.requests)
    bill = session.bill()
    result = next(result for result in bill.results if result.tool == "report")
    assert (result.resends + 1, result.carried_by, result.cleared, result.trimmed) == (times, [(1, times)], True, False)
    assert times < 40
    assert any(f"sent {times} times and then cleared," in cause.what for cause in bill.causes)
    assert sum(cause.dollars for cause in bill.causes) == pytest.approx(bill.total)
