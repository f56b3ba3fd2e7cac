"""A returned value is sent as its own type says, and what cannot be sent is noted in its place."""

import collections
import datetime
import enum
import functools
import itertools
import json
import uuid
from dataclasses import dataclass
from decimal import Decimal
from types import SimpleNamespace
from typing import Annotated, Any

import pytest
from calling import calls
from pydantic import BaseModel, Field, PlainSerializer, SecretStr, computed_field, field_serializer
from scripted import Reply

from toolring import Image
from toolring.events import ToolResult

ONE, TWO = Image(b"\x89PNG one"), Image(b"GIF89a two")
NAN = float("nan")
Row = collections.namedtuple("Row", "name value")
Level = enum.Enum("Level", {"LOW": (1, "low")})


class Account(BaseModel):
    user_id: int = Field(1, serialization_alias="id")
    password: SecretStr = SecretStr("hunter2")
    internal: Any = Field("hunter2", exclude=True)
    card: str = "hunter2"
    more: Any = None

    @field_serializer("card", when_used="json")
    def redact(self, card):
        return "****"

    @computed_field
    def double(self) -> int:
        return self.user_id * 2


def account(more):
    return {"id": 1, "password": "**********", "card": "****", "more": more, "double": 2}


class Report(BaseModel):
    chart: Image
    others: list[Image | str] = []

    @computed_field
    def size(self) -> int:
        return len(self.chart.data)


class Drawn(BaseModel):
    title: str = "Sales"

    @computed_field
    def chart(self) -> Image:
        return ONE


class Measure(BaseModel, ser_json_bytes="hex"):
    value: float
    raw: bytes

    @computed_field
    def half(self) -> float:
        return self.value / 2


class Failing(BaseModel):
    good: int = 1
    hidden: str = Field("hunter2", exclude=True)

    @computed_field
    def bad(self) -> int:
        raise KeyError("x")


class Money:
    def __str__(self):
        return "$5"


@dataclass
class Price:
    cents: Annotated[int, PlainSerializer(lambda cents: cents / 100)]
    cost: Annotated[int, Field(exclude=True)]
    shown: Money


@dataclass(frozen=True, slots=True)
class Box:
    item: Any


class Slotted:
    __slots__ = ("_secret", "size")

    def __init__(self):
        self.size, self._secret = 3, "hunter2"


class Record:
    def __init__(self):
        self.token = "hunter2"

    def to_dict(self):
        return {"ok": True}


def looped():
    value = Account()
    value.more = [value]
    return value


def sent(serve, value):
    def give():
        return value

    agent = serve([calls("give"), Reply("done")]).agent(tools=[give])
    (result,) = [event for event in agent.stream("Go.") if isinstance(event, ToolResult)]
    assert not result.is_error
    return json.loads(result.text), result.images


@pytest.mark.parametrize(
    ("value", "data", "images"),
    [
        ({"chart": ONE}, {"chart": "[image 1]"}, [ONE]),
        ([("Sales", ONE), ("Costs", TWO)], [["Sales", "[image 1]"], ["Costs", "[image 2]"]], [ONE, TWO]),
        ([ONE, {"a": TWO, "b": TWO}], ["[image 1]", {"a": "[image 2]", "b": "[image 2]"}], [ONE, TWO]),
        (Row("Sales", ONE), {"name": "Sales", "value": "[image 1]"}, [ONE]),
        (Box(SimpleNamespace(a={ONE})), {"item": {"a": ["[image 1]"]}}, [ONE]),
        (Report(chart=ONE, others=[TWO]), {"chart": "[image 1]", "others": ["[image 2]"], "size": 8}, [ONE, TWO]),
        (Account(more={"a": Box(ONE)}, internal=TWO), account({"a": {"item": "[image 1]"}}), [ONE]),
        (Drawn(), {"title": "Sales", "chart": "[image 1]"}, [ONE]),
        ({"a": Image(b"text")}, {"a": "(The image was left out: it is not a PNG, JPEG, GIF or WebP image.)"}, []),
    ],
    ids=itertools.count(),
)
def test_images_arrive_from_any_depth_with_their_places_marked(serve, value, data, images):
    assert sent(serve, value) == (data, images)


@pytest.mark.parametrize(
    ("value", "data"),
    [
        ([Account(), b"\xff"], [account(None), "(1 bytes of binary data)"]),
        (Account(more=b"\xff\x00"), account("(2 bytes of binary data)")),
        (Account(more=[NAN, Money(), {1: "a", "1": "b"}]), account(["NaN", "$5", [[1, "a"], ["1", "b"]]])),
        (looped(), account(["(a cycle: the Account that holds this)"])),
        (Measure(value=NAN, raw=b"\xff"), {"value": "NaN", "raw": "ff", "half": "NaN"}),
        (Failing(), {"good": 1, "bad": "(bad cannot be shown: KeyError: 'x')"}),
        (Price(250, 100, Money()), {"cents": 2.5, "shown": "$5"}),
        ([Slotted(), Record(), Money(), Level.LOW], [{"size": 3}, {"ok": True}, "$5", [1, "low"]]),
        ([Decimal("1.10"), uuid.UUID(int=0), {10, 9}], ["1.10", str(uuid.UUID(int=0)), [9, 10]]),
        ({datetime.date(2026, 1, 31): datetime.timedelta(hours=1), (1, 2): 3}, {"2026-01-31": "PT1H", "[1,2]": 3}),
        ([-float("inf"), 10**5000, "caf\udce9"], ["-Infinity", "1" + "0" * 5000, "caf\udce9"]),
        ({"a": iter("ab"), "b": [shared := [1], shared]}, {"a": ["a", "b"], "b": [[1], [1]]}),
    ],
    ids=itertools.count(),
)
def test_a_value_is_sent_as_its_type_says(serve, value, data):
    assert sent(serve, value) == (data, [])


def test_limits_are_stated(serve):
    deep = functools.reduce(lambda inner, _: {"a": inner}, range(5000), {})
    assert "nested more than 100 deep" in str(sent(serve, deep))
    assert sent(serve, Account(more=itertools.count()))[0]["more"][-1] == "(stopped after 100,000 items)"


def test_arrays_keep_their_times_and_names(serve):
    numpy = pytest.importorskip("numpy")
    value = [numpy.array(["2026-01-31"], "M8[ns]"), numpy.zeros(1, [("a", "i4")]), numpy.array([[0.5, NAN]])]
    assert sent(serve, value)[0] == [["2026-01-31T00:00:00.000000000"], [{"a": 0}], [[0.5, "NaN"]]]
