"""What a function is given for what a model sent."""

import datetime
import enum
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict, Unpack

import pytest
from calling import results_of
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, field_validator

from toolring import Context, Tool, ToolError
from toolring.tools.arguments import validate
from toolring.tools.tool import traits_of


class Level(enum.IntEnum):
    LOW = 1


@dataclass
class Point:
    x: int
    y: int = 0


class Page(TypedDict):
    number: int
    size: NotRequired[int]


class Cat(BaseModel):
    kind: Literal["cat"]
    tag: int


class Dog(BaseModel):
    kind: Literal["dog"]
    tag: str


class Person(BaseModel):
    zip_code: str = Field(alias="zip")
    age: int = 0

    @field_validator("age")
    @classmethod
    def born(cls, age):
        if age < 0:
            raise ValueError("must be born already")
        return age


def check(function, arguments):
    made = function if isinstance(function, Tool) else Tool(function=function)
    return validate(made.name, traits_of(made).checker, arguments)


def given(hint, sent):
    def f(x): ...

    f.__annotations__["x"] = hint
    return check(f, {"x": sent}).values["x"]


@pytest.mark.parametrize(
    ("hint", "sent", "wanted"),
    [
        (int, "10", 10),
        (int, " 007 ", 7),
        (int, 10.0, 10),
        (int, "12345678901234567890123", 12345678901234567890123),
        (float, "1.5", 1.5),
        (float, 2, 2.0),
        (bool, "False", False),
        (bool, 1, True),
        (str, 75001, "75001"),
        (int | None, "null", None),
        (list[int], '[4, "5"]', [4, 5]),
        (dict[str, list[int]], '{"a": "[1]"}', {"a": [1]}),
        (tuple[int, str], ["1", 2], (1, "2")),
        (Iterable[int], ["1"], [1]),
        (list[Cat | Dog], [{"kind": "dog", "tag": 1}], [Dog(kind="dog", tag="1")]),
        (set[int], [1, 1], {1}),
        (Literal[1, 2], "2", 2),
        (Literal["1", "2"], 2, "2"),
        (Literal["all"] | int, "3", 3),
        (Level, "1", Level.LOW),
        (Point, '{"x": "1", "y": null}', Point(1)),
        (list[Page], [{"number": "2"}], [{"number": 2}]),
        (Person, {"zip": 75001}, Person(zip="75001")),
        (Point | Person, {"zip": "007"}, Person(zip="007")),
        (datetime.date, "2026-01-31", datetime.date(2026, 1, 31)),
        (datetime.timedelta, "PT90M", datetime.timedelta(minutes=90)),
        (Decimal, 0.1, Decimal("0.1")),
        (Path, "a.txt", Path("a.txt")),
        (Annotated[list[str], BeforeValidator(lambda text: text.split(","))], "a,b", ["a", "b"]),
    ],
)
def test_what_plainly_means_the_same_is_mended(hint, sent, wanted):
    assert repr(given(hint, sent)) == repr(wanted)


@pytest.mark.parametrize(
    "hint", [str, Any, str | None, int | str, list[int] | str, Annotated[str, Field(min_length=1)]]
)
@pytest.mark.parametrize("sent", ["007", "[1]", "null", "true", '"quoted"', " 1 "])
def test_text_stays_text_where_text_will_do(hint, sent):
    assert given(hint, sent) == sent


@pytest.mark.parametrize(
    ("hint", "sent", "said"),
    [
        (int, True, "x: Input should be integer, got true"),
        (float | None, False, "x: Input should be number or null, got false"),
        (list[int], [1, True], r"x\[1\]: Input should be integer"),
        (Literal[0, 1], True, "x: Input should be 0 or 1"),
        (Person, {"zip": "1", "age": True}, "x.age: Input should be integer"),
        (int, "true", "x: Input should be a valid integer"),
        (int, 1.5, "x: .*fractional part, got 1.5"),
        (int, None, "x: .*integer, got null"),
        (float, "nan", "x: Input should be a finite number"),
        (float, "1,5", "x: Input should be a valid number"),
        (bool, 2, "x: Input should be a valid boolean"),
        (str, 3.10, "x: Input should be a valid string"),
        (str, ["a"], "x: Input should be a valid string"),
        (list[str], "Paris", r"It takes: x \(array of string\)"),
        (Literal["mW", "kW"], "MW", "x: Input should be 'mW' or 'kW', got \"MW\""),
        (datetime.datetime, "2026", 'x: Input should be a date-time such as "2026-01-31T09:30:00"'),
        (datetime.date | None, 0, "x: Input should be a date such as"),
        (Annotated[int, Field(le=5)], "6", "x: Input should be less than or equal to 5"),
        (Annotated[str, Field(max_length=3)], '"abc"', "x: String should have at most 3"),
        (Point, {"x": 1, "z": 2}, "x.z: no such argument"),
        (Point | int, {}, "x.x: missing"),
        (list[Person], [{}], r"x\[0\].zip: missing"),
        (Person, {"zip": "1", "age": -1}, "x.age: .*must be born already"),
    ],
)
def test_all_else_is_an_error_that_says_what_would_do(hint, sent, said):
    with pytest.raises(ToolError, match=said):
        given(hint, sent)


def forecast(city: str, days: float = 3, note: str | None = None): ...


def test_every_problem_is_reported_at_once():
    with pytest.raises(ToolError) as raised:
        check(forecast, {"town": "Paris", "days": True})
    assert str(raised.value) == (
        "forecast was not run. town: no such argument; days: Input should be number, got true; city: missing. "
        "It takes: city (string), days (number, optional), note (string or null, optional)."
    )


def test_an_error_stays_short():
    with pytest.raises(ToolError, match="and 992 more") as raised:
        given(list[int], ["x" * 1000] * 1000)
    assert len(str(raised.value)) < 1500


def test_calls_that_mean_the_same_have_one_meaning():
    spellings = [{}, {"days": "3"}, {"days": 3.0}, {"days": None}, {"note": None}]
    assert [check(forecast, {"city": "Paris", **more}).meaning for more in spellings] == [{"city": "Paris"}] * 5
    assert repr(check(forecast, {"city": "Paris", "days": 4.0}).meaning["days"]) == "4"


def test_checked_arguments_can_be_checked_again():
    def f(n: Annotated[int, AfterValidator(lambda n: n * 2)]): ...

    first = check(f, {"n": "2"})
    assert (first.arguments, first.values) == ({"n": 2}, {"n": 4})
    assert check(f, first.arguments) == first


def test_defaults_stay_the_functions_own():
    unset, shared = object(), []

    def f(a: int = unset, b: list[int] = shared, c: list[int] = Field(default_factory=list)): ...  # noqa: B008

    values = check(f, {}).values
    assert values["a"] is unset and values["b"] is shared and values["c"] == []


def test_unpacked_keywords_are_parameters():
    def f(**page: Unpack[Page]): ...

    assert check(f, {"number": "1"}).values == {"number": 1}
    with pytest.raises(ToolError, match=r"sise: no such argument; number: missing.*size \(integer, optional\)"):
        check(f, {"sise": 1})


def test_a_tool_cannot_change_the_recorded_call():
    def f(items: list[int]): ...

    sent = {"items": [1]}
    checked = check(f, sent)
    checked.values["items"].append(2)
    assert sent == checked.arguments == {"items": [1]}


def test_odd_parameters_reach_the_function(serve):
    def odd(
        ctx: Context,
        first: int,
        /,
        schema: str,
        _id: int,
        model_config: int,
        城市: str,
        *,
        from_: Annotated[str, Field(alias="from")],
        function: str = "f",
        **more,
    ):
        return [ctx.context, first, schema, _id, model_config, 城市, from_, function, more]

    sent = {"first": "1", "schema": "s", "_id": 2, "model_config": 3, "城市": "北京", "from": "a", "self": 4}
    assert results_of(serve, [odd], ("odd", sent))[0].text == '[null,1,"s",2,3,"北京","a","f",{"self":4}]'


@pytest.mark.parametrize("name", ["user", "token", "ctx"])
def test_the_model_cannot_set_what_is_hidden(name):
    def f(user: str, token: str, ctx: Context, **more): ...

    with pytest.raises(ToolError, match=f"{name}: no such argument"):
        check(functools.partial(f, "ann", token="secret"), {name: "x"})


RAW = {
    "type": "object",
    "properties": {"n": {"type": "integer"}, "code": {"type": "string", "maxLength": 5}, "next": {"$ref": "#"}},
    "required": ["n"],
}


def test_a_raw_schema_is_mended_and_checked(serve):
    def echo(ctx: Context, **arguments):
        return [ctx.step, arguments]

    results = results_of(
        serve,
        [Tool(function=echo, schema=RAW)],
        ("echo", {"n": "1", "code": "007", "next": '{"n": "2", "code": null}'}),
        ("echo", {"n": True}),
        ("echo", {"code": "x" * 999}),
    )
    assert results[0].text == '[1,{"n":1,"code":"007","next":{"n":2}}]'
    assert "n: True is not of type 'integer'" in results[1].text
    assert "is too long" in results[2].text and "'n' is a required property" in results[2].text
