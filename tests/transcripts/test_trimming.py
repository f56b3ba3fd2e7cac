"""Long results, and getting the rest of them."""

import json
import re
from types import SimpleNamespace

import pytest
from calling import calls, results_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import Reply

from toolring import Agent, Call, ToolError, ToolResult, tool
from toolring.journal.journal import Journal
from toolring.messages import Text
from toolring.shortening.trimming import Limits, trim
from toolring.testing import ScriptedModel, call
from toolring.tools.read_result import read_result

LOG = "".join(f"line {n}\n" for n in range(1, 20_001))
SMALL = Limits(one=400, kept=100, joint=1000, page=400)


def stored(text, call_id="c1"):
    return ToolResult(call_id, "dump", (Text(text),))


def read(text, limits=None, call_id="c1", **arguments):
    journal = Journal()
    journal.conversation.calls.results["c1"] = stored(text)
    scope = SimpleNamespace(journal=journal, limits=limits or Limits())
    return read_result(SimpleNamespace(_scope=scope), call_id=call_id, **arguments)


def pages(text, limits, **arguments):
    place = {}
    while True:
        page = read(text, limits, **arguments, **place)
        more = re.search(r"\n\[[^\n]*Go on with (.*)\.\]$", page)
        yield page[: more.start()] if more else page, place
        if not more:
            return
        place = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", more[1])}


def test_the_model_finds_what_was_trimmed(serve, wire):
    def dump():
        return LOG

    def script(request):
        assert len(json.dumps(request.tools["read_result"], separators=(",", ":"))) < 520
        (result,) = (yield calls("dump")).results
        assert result.text.startswith("line 1\n") and "\nline 20000\n[Trimmed" in result.text
        assert 1_800 < len(result.text) < 2_300
        assert f"{len(LOG):,} characters in 20,000 lines" in result.text and result.id in result.text
        (found,) = (yield calls(("read_result", {"call_id": result.id, "pattern": "line 12345"}))).results
        assert found.text == "\n".join(f"{n}: line {n}" for n in range(12343, 12348))
        yield Reply("done")

    assert serve(script, wire).agent(tools=[dump]).run("Go.").text == "done"


def test_only_a_result_over_the_limit_is_trimmed():
    assert list(trim([stored("x" * 100_000, "a"), stored("x" * 100_001, "b")], Limits())) == ["b"]


def test_a_trimmed_result_is_read_back_in_one_step():
    model = ScriptedModel([[Call("c1", "dump", {})], call("read_result", call_id="c1"), "Done."])
    Agent(model, tools=[tool(lambda: LOG, name="dump")]).run("Go.")
    assert "[Trimmed" in model.requests[1].results[0].text
    assert model.requests[2].results[0].text == LOG


@pytest.mark.parametrize(("settings", "most"), [({"window": 8192}, 6144), ({"max_result_chars": 3000}, 3000)])
def test_a_result_and_a_page_of_it_fit_a_small_window_and_a_limit_of_the_users(serve, settings, most):
    def script(request):
        (preview,) = (yield calls("dump")).results
        (page,) = (yield calls(("read_result", {"call_id": preview.id}))).results
        assert len(preview.text) < 2300 and most - 300 < len(page.text) <= most
        assert page.text.startswith("line 1\n") and "[More follows" in page.text and "[Trimmed" not in page.text
        yield Reply("Done.")

    agent = serve(script, "ollama").agent(tools=[tool(lambda: LOG[:50_000], name="dump")], **settings)
    assert agent.run("Go.").text == "Done."


def test_a_long_error_is_trimmed_and_stays_an_error(serve):
    def fail():
        raise ValueError(LOG)

    (result,) = results_of(serve, [fail], "fail")
    assert result.is_error and len(result.text) < 2_300


@pytest.mark.parametrize("count", [8, 40, 200])
def test_one_replys_results_share_a_limit_and_each_keeps_its_head(count):
    results = [stored(f"head {n} " + "x" * 45_000, f"c{n}") for n in range(count)] + [stored("short", "last")]
    trimmed = trim(results, Limits())
    sent = [trimmed.get(result.call_id, result.text) for result in results]
    assert sum(map(len, sent)) <= 300_000 + 200 * count
    assert all(text.startswith(f"head {n} ") for n, text in enumerate(sent[:-1])) and sent[-1] == "short"


def test_a_range():
    assert read(LOG, start_line=7, max_lines=2) == "line 7\nline 8\n[More follows. Go on with start_line=9.]"
    assert read(LOG, start_line=20_000) == "line 20000\n"


def test_a_pattern_is_literal_and_its_case_does_not_matter():
    assert read("a.c\n\n\n\n\nabc", pattern="a.c") == "1: a.c\n2: \n3: "
    assert read("Error", pattern="error") == "1: Error"
    assert read("abc", pattern="a.*").startswith("No line holds that text")


def test_two_lines_around_are_shown_even_if_they_are_long():
    lines = read("\n".join(["a" * 5000] * 3 + ["needle"] + ["b" * 500] * 3), pattern="needle").split("\n")
    assert lines == [f"2: {'a' * 600}…", f"3: {'a' * 600}…", "4: needle", f"5: {'b' * 500}", f"6: {'b' * 500}"]


@pytest.mark.parametrize("separator", [",", ";", "\t", " | "])
def test_rows_of_a_table_come_with_its_header_once(separator):
    rows = [["order", "price"], *([f"K-{n}", f'"{n},50"'] for n in range(2, 40))]
    text = "\n".join(map(separator.join, rows))
    for pattern, shown in {"K-20": [1, *range(18, 23)], "K-3": [*range(1, 6), *range(28, 40)]}.items():
        assert read(text, pattern=pattern).split("\n") == [f"{n}: {separator.join(rows[n - 1])}" for n in shown]


def test_the_header_is_shown_though_the_first_match_is_no_row():
    assert read("id,price\n\n\n\n# needle\nneedle,2", pattern="needle").startswith("1: id,price\n")


@pytest.mark.parametrize("text", ["Title\n\n\n\na, needle", "a,b,c\n\n\n\na,needle", f"[{'1,' * 900}needle]"])
def test_a_first_line_that_heads_no_table_is_left_out(text):
    assert not read(text, pattern="needle").startswith("1: ")


def test_a_match_in_one_huge_line_says_where_it_is():
    text = "x" * 3_000_000 + "needle" + "y" * 3_000_000
    assert read(text, pattern="needle") == f"1 (offset 2999400): …{'x' * 600}needle{'y' * 600}…"
    assert read(text, offset=3_000_000).startswith("needleyyy")


@pytest.mark.parametrize("text", ["a" * 5_000_000, "a\n" * 2_500_000], ids=["one line", "many lines"])
def test_millions_of_matches_give_one_page(text):
    page = read(text, pattern="a", max_lines=10**9)
    assert len(page) < 12_000 and "more matches" in page


texts = st.lists(st.sampled_from(["\n", "\r\n", "é", "x" * 7, "y" * 150, "@"]), min_size=1, max_size=40).map("".join)


@settings(max_examples=60, deadline=None, database=None)
@given(texts, st.integers(1, 5))
def test_paging_through_a_range_loses_nothing(text, max_lines):
    whole = ""
    for page, place in pages(text, SMALL, max_lines=max_lines):
        whole += ("\n" if place and "offset" not in place else "") + page
    assert text in (whole, whole + "\n")


@settings(max_examples=60, deadline=None, database=None)
@given(texts, st.integers(1, 9))
def test_paging_through_matches_loses_none(text, max_lines):
    marks = [chr(0x4E00 + n) for n in range(text.count("@"))]
    text = text.replace("@", "<{}>").format(*marks)
    shown = [page for page, _ in pages(text, SMALL, pattern=">", max_lines=max_lines)]
    assert all(len(page) < SMALL.one for page in shown)
    assert [mark for mark in marks if f"{mark}>" not in "".join(shown)] == []


@pytest.mark.parametrize(
    ("arguments", "said"),
    [({"call_id": "c2"}, "The longest are: c1"), ({"start_line": 3}, "has 2 lines"), ({"offset": 9}, "past the end")],
)
def test_a_wrong_place_says_why(arguments, said):
    with pytest.raises(ToolError, match=said):
        read("a\nb\n", **arguments)


def searching(texts, **arguments):
    """What `read_result` gives after one call for each of the texts."""

    def dump(number: int):
        """Return a text."""
        return texts[number]

    reads = [Call(f"c{number}", "dump", {"number": number}) for number in range(len(texts))]
    model = ScriptedModel([reads, call("read_result", **arguments), "Done."])
    Agent(model, tools=[dump]).run("Go.")
    return model.requests[-1].results[0]


@pytest.mark.parametrize("named", [{}, {"call_id": "report.txt"}, {"call_id": "c0"}])
def test_a_search_that_names_no_result_or_the_wrong_one_looks_in_all(named):
    found = searching(["pears", LOG, "plums"], pattern="LINE 9999", **named)
    assert 'In dump {"number":1}, call_id "c1":\n9997: line 9997\n' in found.text
    assert found.text.startswith("That is not in c0") == (named == {"call_id": "c0"})


def test_a_search_of_all_shows_the_latest_and_names_the_rest():
    text = searching([LOG] * 5, pattern="line").text
    assert re.findall(r'call_id "(\w+)"', text) == ["c4", "c3", "c2"]
    assert text.endswith("[2 older results with matches: c1, c0]")
    assert len(text) < 8000


def test_a_search_of_all_that_finds_nothing_says_so():
    assert searching(["pears"], pattern="plums").text.startswith("No result holds that text")
    assert searching(["pears"]).is_error
