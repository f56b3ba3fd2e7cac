"""An ordinary value is written by pydantic-core in one call, and reads the same as if it had been converted."""

import collections
import datetime
import enum
import json
import uuid
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel, Field, RootModel, computed_field

from toolring import Document, values
from toolring.values import parts_of, returned

ROWS = [{"id": n, "name": f"row {n}", "score": n / 2, "tags": ("a", None, True)} for n in range(100)]
NAN = float("nan")
Pair = collections.namedtuple("Pair", "x y")


class Colour(enum.IntEnum):
    RED = 1


@dataclass
class Box:
    item: Any


class User(BaseModel, extra="allow"):
    user_id: int = Field(1, serialization_alias="id")
    password: str = Field("hunter2", exclude=True)


class Admin(User):
    token: str = "hunter2"


class Team(BaseModel):
    lead: User
    score: float = 1


class Unaliased(BaseModel, serialize_by_alias=False):
    user_id: int = Field(1, serialization_alias="id")


class Ratio(BaseModel):
    @computed_field
    def value(self) -> float:
        return NAN


def nested(levels):
    return [nested(levels - 1)] if levels else 0


def cyclic():
    value = []
    value += [value, value]
    return value


@pytest.mark.parametrize("row", [ROWS[0], Box(Colour.RED), Team(lead=Admin()), {1: datetime.date(2026, 1, 31)}])
def test_ordinary_rows_are_not_converted_one_by_one(row, monkeypatch):
    seen, convert = [], returned.Converter.convert
    monkeypatch.setattr(returned.Converter, "convert", lambda self, item: seen.append(item) or convert(self, item))
    rows = json.loads(parts_of([row] * 100)[0].text)
    assert (len(rows), seen) == (100, [])
    assert json.loads(parts_of({"rows": [row] * 100, "odd": {1}})[0].text) == {"rows": rows, "odd": [1]}
    assert len(seen) < 10


@pytest.mark.parametrize(
    "odd",
    [
        *(NAN, float("-inf"), "\ud800", b"\xff", Colour.RED, {2, 1}, ROWS, Pair(1, 2), Box(Pair(1, 2)), (), [()]),
        *({1: "a", "1": "b"}, {None: 1}, {(1, 2): 3}, {7: 1}, cyclic(), *map(nested, range(97, 101))),
        *(Decimal("1.10"), uuid.UUID(int=1), datetime.timedelta(days=1), datetime.datetime.now(datetime.UTC)),
        *(Team(lead=Admin()), Team(lead=User(), score=NAN), User(more=NAN), Unaliased(), Ratio(), RootModel([1])),
        Box(Document(b"%PDF-1.4 all in ASCII")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_among_ordinary_rows_reads_as_if_all_were_converted(odd, monkeypatch):
    given = [[*ROWS, odd], {"rows": [*ROWS, odd]}, {"one": odd}]
    written = list(map(parts_of, given))
    for module in values, returned:
        monkeypatch.setattr(module, "ordinary_json", lambda value, max_depth: None)
    assert written == list(map(parts_of, given))
    assert "hunter2" not in str(written)


def test_data_is_shown_as_it_was_when_it_was_reached():
    numbers = list(range(100))

    def clearing():
        numbers.clear()
        yield "done"

    assert json.loads(parts_of([numbers, clearing()])[0].text) == [list(range(100)), ["done"]]


def test_a_deprecated_field_is_written_without_a_warning(recwarn):
    class Old(BaseModel):
        size: int = Field(1, deprecated=True)

    assert (parts_of([Old()])[0].text, recwarn.list) == ('[{"size":1}]', [])
