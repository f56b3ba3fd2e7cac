"""Whatever a tool returns or raises, the model gets a result that it can read."""

import asyncio
import collections
import contextlib
import datetime
import enum
import functools
import itertools
import sqlite3
import sys
from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePosixPath

import pytest
from calling import results_of
from pydantic import BaseModel

from toolring import Image, ToolError, tool
from toolring.messages import Text
from toolring.values import parts_of


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Point:
    x: int


class City(BaseModel):
    name: str


class Bare:
    def __init__(self):
        self.size, self._secret = 3, "hidden"


class Frame:
    def to_csv(self):
        return "a,b\n1,2\n"


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def database_row():
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        return db.execute("select 1 as id").fetchone()


def cycle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "(no output)"),
        (" \n", "(no output)"),
        (0, "0"),
        (False, "false"),
        ([], "[]"),
        (float("nan"), "NaN"),
        ({"城市": "北京", 1: None}, '{"城市":"北京","1":null}'),
        ({1}, "[1]"),
        ({"a": 1}.keys(), '["a"]'),
        (collections.deque([1]), "[1]"),
        (Colour.RED, "red"),
        (Decimal("1.10"), "1.10"),
        (PurePosixPath("a/b"), "a/b"),
        ([datetime.date(2026, 1, 31), Point(1), City(name="Oslo")], '["2026-01-31",{"x":1},{"name":"Oslo"}]'),
        (Bare(), '{"size":3}'),
        (object(), "(a object)"),
        (Frame(), "a,b\n1,2\n"),
        ([database_row()], '[{"id":1}]'),
        (KeyError("a"), "KeyError: 'a'"),
        ("é".encode(), "é"),
        (b"\xff\x00", "(2 bytes of binary data)"),
        ("caf\udce9", "caf\ufffd"),
        (["caf\udce9"], '["caf\\udce9"]'),
        (cycle(), '["(a cycle: the list that holds this)"]'),
    ],
    ids=itertools.count(),
)
def test_values(value, text):
    assert parts_of(value) == (Text(text),)


def test_images_stay_images():
    image = Image(b"data", "image/png")
    assert parts_of(image) == (image,)
    assert parts_of(["A chart.", image]) == (Text("A chart."), image)


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_errors(serve, kind):
    errors = {
        "Say which city.": ToolError("Say which city."),
        "KeyError: 'city'": KeyError("city"),
        "TimeoutError": TimeoutError(),
        "SystemExit: 2": SystemExit(2),
        "StopIteration": StopIteration(),
        "CancelledError": asyncio.CancelledError(),
        "ValueError: a; OSError: b": ExceptionGroup("both", [ValueError("a"), OSError("b")]),
        "Unprintable: (a Unprintable that cannot be shown)": Unprintable(),
    }

    def blocking(text: str):
        raise errors[text]

    async def awaiting(text: str):
        raise errors[text]

    fail = tool(name="fail")(blocking if kind == "sync" else awaiting)
    results = results_of(serve, [fail], *[("fail", {"text": text}) for text in errors])
    assert [(result.text, result.is_error) for result in results] == [(text, True) for text in errors]


def test_every_kind_of_callable_is_run_to_its_end(serve):
    async def plain():
        return "a"

    def generator():
        yield from "ab"

    async def async_generator():
        yield "a"

    @functools.wraps(plain, assigned=())
    def decorated():
        return plain()

    async def forgot_await():
        return plain()

    class Callable:
        async def __call__(self):
            return "a"

    def exits():
        yield sys.exit("bad usage")

    tools = [plain, generator, async_generator, decorated, forgot_await, Callable(), exits]
    names = ["plain", "generator", "async_generator", "decorated", "forgot_await", "Callable", "exits"]
    texts = [result.text for result in results_of(serve, tools, *names)]
    assert texts == ["a", '["a","b"]', '["a"]', "a", "a", "a", "SystemExit: bad usage"]


def test_an_endless_generator_is_stopped(serve):
    def count():
        yield from itertools.count()

    assert '99999,"(stopped after 100,000 items)"]\n[Trimmed' in results_of(serve, [count], "count")[0].text
