"""Large results of plain data skip item-by-item conversion, and read the same as if they had not."""

import enum
import json

import pytest

from toolring import values as outcomes
from toolring.values import parts_of, returned

ROWS = [{"id": n, "name": f"row {n}", "score": n / 2, "tags": ("a", None, True)} for n in range(100)]


class Colour(enum.IntEnum):
    RED = 1


def nested(levels):
    return [nested(levels - 1)] if levels else 0


def cyclic():
    value = []
    value += [value, value]
    return value


@pytest.mark.parametrize("value", [ROWS, {"rows": ROWS, "unit": Colour.RED}])
def test_plain_rows_are_not_converted_one_by_one(value, monkeypatch):
    seen, convert = [], returned.Converter.convert
    monkeypatch.setattr(returned.Converter, "convert", lambda self, item: seen.append(item) or convert(self, item))
    assert parts_of(value)[0].text == json.dumps(value, separators=(",", ":"))
    assert len(seen) < 10


@pytest.mark.parametrize(
    "odd",
    [
        *(float("nan"), float("-inf"), [-(10**5000)], "\ud800", b"\xff", Colour.RED, {2, 1}, ROWS),
        *({1: "a", "1": "b"}, {None: 1}, {(1, 2): 3}, cyclic(), nested(98), nested(99), nested(100)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_one_odd_value_among_plain_rows_reads_as_without_the_fast_path(odd, monkeypatch):
    values = [[*ROWS, odd], {"rows": [*ROWS, odd]}]
    fast = list(map(parts_of, values))
    for module in outcomes, returned:
        monkeypatch.setattr(module, "is_plain_data", lambda value, max_depth: False)
    assert fast == list(map(parts_of, values))


def test_plain_data_is_shown_as_it_was_when_it_was_reached():
    numbers = list(range(100))

    def clearing():
        numbers.clear()
        yield "done"

    assert json.loads(parts_of([numbers, clearing()])[0].text) == [list(range(100)), ["done"]]
