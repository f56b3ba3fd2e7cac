"""What a model is told of a long result is true, and what the result holds is found."""

import json
import re
import unicodedata

import pytest

from toolring import Agent, Call, Session
from toolring.testing import ScriptedModel, call

FILLER = [f"row {n} of the filler" for n in range(1000)]


def fetched(value, **settings):
    """A session in which a tool has returned the value, and the text that the model was sent. Long is 16,000."""

    def dump():
        """Return the data."""
        return value

    model = ScriptedModel([[Call("c1", "dump", {})], "Done."])
    agent = Agent(model, tools=[dump], **{"max_result_chars": 16_000} | settings)
    return agent.run("Go.").session, model.requests[-1].results[0].text


def read(session, **arguments):
    def other():
        """Do nothing."""

    model = ScriptedModel([call("read_result", **arguments), "Done."])
    Agent(model, tools=[other], max_result_chars=16_000).run("Look.", session=session)
    return model.requests[-1].results[0].text


def notice(preview):
    return preview[preview.rindex("[Trimmed") :]


def test_a_preview_counts_rows_and_passes_off_none_as_all():
    rows = [{"id": n, "refund": None, "status": "cancelled"} if n == 0 else {"id": n, "paid": n} for n in range(900)]
    said = notice(fetched(rows)[1])
    assert "a list of 900 items" in said and "cancelled" not in said and "null" not in said
    said = notice(fetched({"rows": rows, "total": 900, "more": rows[:1]})[1])
    assert 'an object of 3 keys: "rows" (a list of 900 items), "total", "more" (a list of 1 item)' in said


def test_a_preview_names_no_header():
    preview = fetched("Sales,March\ncity,cents\n" + "Oslo,100\n" * 3000)[1]
    assert preview.startswith("Sales,March\ncity,cents\n") and "Sales" not in notice(preview)


NUMBERS = range(1_234_613, 1_238_613)
WHOLE_VALUES = {
    "bare": (list(NUMBERS), r"\d+", r"\d{7}"),
    "rows": ([{"n": -n - 0.25} for n in NUMBERS], r"[-\d.]+", r"-\d{7}\.25"),
    "phrases": ([{"state": "not yet paid"}] * 2000, r"[a-z][a-z ]*", "state|not yet paid"),
    "grouped": (" and ".join(f"{n:,}" for n in NUMBERS), r"[\d,]+", r"\d,\d{3},\d{3}"),
    "unspaced": ("円".join(map(str, NUMBERS)), r"\d+", r"\d{7}"),
}


@pytest.mark.parametrize(("value", "shown", "whole"), WHOLE_VALUES.values(), ids=WHOLE_VALUES)
def test_no_cut_falls_inside_a_value(value, shown, whole):
    for size in range(2000, 2012):
        session, preview = fetched(value, preview_chars=size)
        values = re.findall(shown, preview.removesuffix(notice(preview)))
        assert len(values) > 50 and [one for one in values if not re.fullmatch(whole, one)] == []
    page = read(session, call_id="c1").rpartition("\n[More")[0]
    assert re.fullmatch(whole, re.findall(shown, page)[-1])


def test_a_search_cuts_no_number():
    found = read(fetched(list(NUMBERS))[0], call_id="c1", pattern="236000").partition("…")[2]
    assert {len(number) for number in re.findall(r"\d+", found)} == {7}


SPELLINGS = [
    ("Müller", json.dumps("Müller")),
    ("MÜLLER", json.dumps("Müller")),
    ("müller", json.dumps([json.dumps("MÜLLER")])),
    ("Müller", unicodedata.normalize("NFD", "Müller")),
    (unicodedata.normalize("NFD", "Müller"), "Müller"),
    (r"M\u00fcller", "Müller"),
    ("Müller & Co", "M&uuml;ller &amp; Co"),
    ("Müller", repr("Müller".encode())),
    ("Müller 🎉", ascii("Müller 🎉")),
    ("STRASSE", json.dumps("Straße")),
    ("ΟΔΟΣ", json.dumps("οδος")),
    ("istanbul", json.dumps("İstanbul")),
    ("ok 🎉", json.dumps("ok 🎉")),
    ('27" HD', json.dumps('27" HD')),
    ('27" HD', '"27"" HD"'),
    (r"27\" HD", '27" HD'),
    ("O'Brien", "O\u2019Brien"),
    (r"C:\new\Über", json.dumps(r"C:\new\Über")),
    ("new", r"C:\new"),
    ("a/b<c", r"a\/b\u003cc"),
    ("one\ttwo\nthree", json.dumps("one\ttwo\r\nthree")),
    ("net total", "net\u00a0total"),
    ('"status": "paid"', '{"status":"paid"}'),
    ('"status":"paid"', "{'status': 'paid'}"),
]


@pytest.mark.parametrize(("pattern", "written"), SPELLINGS)
def test_a_search_finds_text_however_it_is_written(pattern, written):
    session, _ = fetched("\n".join([*FILLER, written, *FILLER]))
    assert f"\n1001: {written}\n" in read(session, call_id="c1", pattern=pattern)
    assert f"\n1001: {written}\n" in read(session, pattern=pattern)


@pytest.mark.parametrize("item", ['27" HD', r"C:\temp\new", "two\nlines"])
def test_a_search_finds_an_item_of_a_returned_list(item):
    assert json.dumps(item) in read(fetched([*FILLER, item, *FILLER])[0], call_id="c1", pattern=item)


def test_a_match_in_one_case_hides_none_in_another():
    session, _ = fetched("\n".join(line for word in ["error", *["ERROR"] * 10] for line in [word, *FILLER[:100]]))
    assert read(session, call_id="c1", pattern="error").count(": ERROR") == 10


def test_a_search_from_a_later_line_tells_of_earlier_matches():
    session, _ = fetched("\n".join(FILLER))
    assert "1 match before it" in read(session, call_id="c1", pattern="row 7 ", start_line=500)


def test_a_search_of_all_names_the_result_to_go_on_in():
    assert 'Go on with call_id="c1", start_line=' in read(fetched("\n".join(FILLER))[0], pattern="row")


@pytest.mark.parametrize("title", ["Sales, March", "Sales,,"])
def test_rows_come_with_the_header_below_a_title(title):
    session, _ = fetched("\n".join([title, "", "id,city,cents", *(f"K-{n},Oslo,{n}" for n in range(2000))]))
    assert read(session, call_id="c1", pattern="K-900,").startswith("3: id,city,cents\n902: ")


@pytest.mark.parametrize("format", ["anthropic", "openai-chat"])
@pytest.mark.parametrize(
    "arguments",
    [{"call_id": "c1", "pattern": "row 500 "}, {"pattern": "row 500 "}, {"pattern": "row 1"}, {"call_id": "c1"}],
)
def test_a_result_that_was_loaded_as_a_preview_is_not_passed_off_as_whole(format, arguments):
    session, _ = fetched("\n".join(FILLER * 5))
    said = read(Session().load(session.export(format)), **arguments)
    assert "only a part of c1" in said and "No line" not in said and "No result" not in said


def test_rows_that_were_read_before_the_export_are_still_found():
    session, _ = fetched("\n".join(FILLER))
    read(session, call_id="c1", pattern="row 500 ")
    assert "row 501 of" in read(Session().load(session.export("anthropic")), pattern="row 501 ")


def test_a_result_that_was_loaded_whole_is_searched_whole():
    body = fetched("\n".join(FILLER), max_result_chars=100_000)[0].export("anthropic")
    said = read(Session().load(body), call_id="c1", pattern="row 500 ")
    assert "501: row 500 of" in said and "only a part" not in said
