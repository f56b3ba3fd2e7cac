"""Dates, times and JSON queries."""

import json
from datetime import UTC, date, datetime, timedelta

import pytest
from toolbox_driver import Files, both_workspaces  # noqa: F401

from toolring import ToolError
from toolring.toolbox.compute.tools import current_time, date_calculator

SPELLINGS = """2024-10-27; 20241027; 2024/10/27; 27/10/2024; 10/27/2024; 27.10.2024; Oct 27, 2024; 2024-W43-7;
    Sunday, 27 October 2024; the 27th of OCTOBER 2024; 27-Oct-2024; 2024年10月27日; 2024-10-27T00:00;
    \u200e10/\u200e27/\u200e2024; 2024\u201310\u201327; \uff12\uff10\uff12\uff14-10-27"""


@pytest.mark.parametrize("end", SPELLINGS.split(";"))
def test_days_between(end):
    expected = {"end_date": "2024-10-27", "days": 1761, "same_as": "4 years, 9 months, 26 days"}
    assert date_calculator("2020/1/01", end) == {"start_date": "2020-01-01", **expected}


def test_times_and_periods():
    assert date_calculator("2020/03/04", "3 March 2020")["days"] == -1
    assert date_calculator("04/04/2020", "May 4 2020")["days"] == 30
    assert date_calculator("1 May 2020 12:00 UTC+3", "2020-05-01T12:00Z")["hours"] == 3
    assert date_calculator("2020-05-01+02:00", "2020-05-01Z")["hours"] == 2
    assert date_calculator("Fri May 01 2020 12:00:00 GMT+0100 (British Summer Time)", "2020-05-01T12:00Z")["hours"] == 1
    assert date_calculator("2024-01-31", months=1)["date"] == "2024-02-29"
    assert date_calculator("2024-02-29", years=1, weeks=-1, days=1, hours=1.5)["date"] == "2025-02-22T01:30:00"
    assert date_calculator("2024-10-27")["weekday"] == "Sunday"
    assert abs(date.fromisoformat(date_calculator("Today")["date"]) - date.today()).days <= 1


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["03/04/2020"], r"ambiguous.*\(2020-03-04\).*\(2020-04-03\)"),
        (["Friday 3.4.2020 10:00"], "ambiguous"),
        (["13/04/20"], "four digits"),
        (["March 2020"], "needs a day"),
        (["2023-02-29"], "not a date"),
        (["2020-13-01"], "not a date"),
        ([""], "not a date"),
        (["1 May 2020 9:00 CST"], "Give an offset"),
        (["2020-01-01T00:00Z", "2020-01-02"], "Only one"),
        (["2020-01-01", "", 10**30], "1 to 9999"),
    ],
)
def test_dates_that_are_refused(arguments, reason):
    with pytest.raises(ToolError, match=reason):
        date_calculator(*arguments)


def test_current_time():
    zones = {"Asia/Tokyo": 9, "hong kong": 8, "Bogotá": -5, "utc": 0, "GMT + 3": 3, "UTC\u221203:30": -3.5}
    for zone, hours in zones.items():
        now = datetime.fromisoformat(current_time(zone)["datetime"])
        assert now.utcoffset() == timedelta(hours=hours)
        assert abs(now - datetime.now(UTC)) < timedelta(minutes=10)
    assert datetime.fromisoformat(current_time()["datetime"]).tzinfo
    for zone, reason in {"Europe/Pariss": "mean Europe/Paris", "../../x": "not a known time zone"}.items():
        with pytest.raises(ToolError, match=reason):
            current_time(zone)


def test_queries(files):
    items = [{"name": "é", "price": 0.1}, {"name": "b", "price": 0.2}]
    files.put("a.json", b"\xef\xbb\xbf" + json.dumps({"items": items, "long": list(range(9000))}).encode())
    files.put("a.JSONL", b'{"n": 1} \r\n\r\n{"n": 2}\r\n')
    for query, result in {
        "items[0].name": '"é"',
        "$.items[?price > `0.1`].name": '["b"]',
        "sum(items[].price)": "0.3",
        "join('+', items[].name)": '"é+b"',
        "thing": "null\n[The value is null, or is not there. The file holds an object with the keys items, long.]",
    }.items():
        assert files.ok("query_json", path="a.json", query=query) == result
    assert files.ok("query_json", path="a.json", query="long").endswith("a list of 9,000 items.]")
    assert files.ok("query_json", path="a.JSONL", query="[].n") == "[1,2]"


def test_a_long_answer_is_cut_between_values_and_counts_every_key(files):
    files.put("a.json", json.dumps({f"k{n}": 1_234_613 for n in range(900)}).encode())
    for query, shape in {"@": "an object of 900 keys: k0, k1, ", "[*, *][]": "a list of 1,800 items"}.items():
        start, note = files.ok("query_json", path="a.json", query=query).split("\n")
        assert start.endswith("1234613,…") and shape in note


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_json_and_json_lines_however_they_were_saved(encoding, end):
    files = Files(None)
    files.put("a.json", f'[{{"n": "é"}},{end}{{"n": 2}}]{end}'.encode(encoding))
    files.put("a.log", f'{{"n": "é"}}{end}{{"n": 2}}{end}'.encode(encoding))
    files.put("list.jsonl", files.held["a.json"])
    assert [files.ok("query_json", path=path, query="[].n") for path in files.held] == ['["é",2]'] * 3
    files.put("one.jsonl", f'{{"n": 1}}{end}'.encode(encoding))
    assert files.ok("query_json", path="one.jsonl", query="[].n") == "[1]"


def test_text_in_double_quotes_is_not_silently_unmatched():
    files = Files(None)
    files.put("a", b'[{"kind": "book"}]')
    assert "== 'book'" in files.ok("query_json", path="a", query='[?kind == "book"]')


def test_queries_that_are_refused(monkeypatch):
    monkeypatch.setattr("toolring.toolbox.compute.queries.MOST_MADE", 10_000)
    files = Files(None)
    for data, query, reason in [
        (b'{"a":\n1,}', "a", "line 2, column"),
        (b'"caf\xe9"', "@", "Byte 4 is not utf-8"),
        (b"[" * 100_000, "a", "nested too deeply"),
        (b"[1]", "[0", "Use JMESPath"),
        (b"[1]", "abs(@)", "Use JMESPath"),
        (b'"x"', "|".join(["[@,@]"] * 60), "builds too much"),
        (b'"x"', "|".join(["join(@,[@,@,@])"] * 60), "builds too much"),
        (json.dumps(["x" * 200] * 200).encode(), "join([0], @)", "builds too much"),
    ]:
        files.put("a", data)
        assert reason in files.error("query_json", path="a", query=query)
    monkeypatch.setattr("toolring.toolbox.compute.tools.LARGEST_JSON", 2)
    assert "too large" in files.error("query_json", path="a", query="@")
