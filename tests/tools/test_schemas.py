"""What a model is told about a function."""

import datetime
import enum
import functools
import importlib
import inspect
import sqlite3
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired, Optional, TypedDict

import jsonschema
import pytest
from pydantic import BaseModel, Field

from toolring import Agent, ConfigError, Context, Tool, tool
from toolring.tools import pydantic_types, simple_types
from toolring.tools.signature import Parameter
from toolring.tools.tool import as_tool


def properties(function):
    schema = as_tool(function).schema
    jsonschema.Draft202012Validator.check_schema(schema)
    return schema["properties"]


def documented(text):
    def forecast(city: str, days: int = 1): ...

    forecast.__doc__ = text
    made = as_tool(forecast)
    return made.description, [part.get("description") for part in made.schema["properties"].values()]


@pytest.mark.parametrize(
    "entries",
    [
        "Args:\n    city: A city: any\n        at all.\n    days (int, optional): How many.",
        "Arguments:\n  city (str):\n    A city: any at all.\n\n  days: How many.",
        "Parameters:\ncity (str): A city: any at all.\ndays (int): How many.",
        "Parameters:\n- `city`: A city: any at all.\n- **days** - How many.",
        "Args:\n    city: A city: any at all.\n\nKeyword Args:\n    days: How many.",
        "Parameters\n----------\ncity : str\n    A city: any\n    at all.\ndays : int, default 1\n    How many.",
        "Parameters\n----------\ncity\n    A city: any at all.\ndays: int\n    How many.",
        ":param city: A city: any\n    at all.\n:type city: str\n:param int days: How many.",
        "@param city: A city: any at all.\n@param days: How many.",
        "参数：\n    city：A city: any at all.\n    days（int）：How many.",
    ],
)
def test_each_docstring_style_gives_the_same_tool(entries):
    assert documented(f"The forecast.\n\n{entries}\n") == ("The forecast.", ["A city: any at all.", "How many."])


@pytest.mark.parametrize(
    "rest",
    [
        "Never call this twice.",
        "Note:\n    It is slow.\n\nWarning: it costs money.",
        "Returns:\n    city: The name as we spell it.\n\nExample:\n    >>> forecast('Paris')\n    'rain'",
        "返回：\n    天气预报。",
    ],
)
def test_all_but_the_parameters_stays_in_the_description(rest):
    text = f"查询天气。\nSecond line.\n\nArgs:\n    city: 城市名称。\n\n{rest}"
    assert documented(text) == (f"查询天气。\nSecond line.\n\n{rest}", ["城市名称。", None])


@pytest.mark.parametrize(
    "text",
    [
        "Usage: give a city.\ncity: where\n:::\n---",
        "Forecast.\n\nArgs:\n    just say where",
        "Forecast.\n\nArgs:\n    town: An old name.",
        "Forecast.\n\nReturns\n-------\ncity : str\n    Its name.",
        "Forecast.\n\n:returns: Text.\n:raises KeyError: No such city.",
    ],
)
def test_a_docstring_that_describes_no_parameter_is_kept_whole(text):
    assert documented(text) == (text, [None, None])


def test_a_docstring_may_begin_with_its_parameters():
    assert documented("Args:\n        city: Where.\n    ") == ("", ["Where.", None])


def test_numpy_choices_and_shared_entries_are_kept():
    text = "Parameters\n----------\ncity, days : {'a', 'b'}\n    Either.\n\nNotes\n-----\nSlow."
    assert documented(text) == ("Notes\n-----\nSlow.", ["Either. ({'a', 'b'})"] * 2)


@pytest.mark.parametrize(
    "hint",
    [str, int, float, bool, Any, list[str], list[list[int]], Literal["a", "b"], None | int, int | str, Optional[str]],  # noqa: UP045
)
def test_plain_types_get_the_schema_that_pydantic_gives(hint):
    model = pydantic_types.ArgumentsModel("f", [Parameter("x", hint, inspect.Parameter.empty, "", False)])
    assert simple_types.schema_of(hint) == model.schema["properties"]["x"]


class Unit(enum.Enum):
    C = "celsius"
    F = "fahrenheit"


@dataclass
class Point:
    x: Annotated[int, "Across."]
    title: str = "here"


class Filter(TypedDict):
    field: Annotated[str, "A column."]
    limit: NotRequired[int]


class Branch(TypedDict, total=False):
    twigs: list["Branch"]


class Tree(BaseModel):
    label: str = Field(alias="name")
    children: list["Tree"] = []


def test_rich_types():
    def f(point: Point, filters: list[Filter] | None, day: datetime.date, unit: Unit = Unit.C): ...

    found = properties(f)
    assert found["unit"] == {"enum": ["celsius", "fahrenheit"], "type": "string", "default": "celsius"}
    assert found["day"] == {"type": "string", "format": "date"}
    assert found["point"]["properties"] == {
        "x": {"type": "integer", "description": "Across."},
        "title": {"type": "string", "default": "here"},
    }
    item = found["filters"]["anyOf"][0]["items"]
    assert (item["required"], item["properties"]["field"]["description"]) == (["field"], "A column.")


def test_recursive_types():
    def f(tree: Tree, branch: Branch): ...

    check = jsonschema.Draft202012Validator(as_tool(f).schema).is_valid
    assert check({"tree": {"name": "a", "children": [{"name": "b"}]}, "branch": {"twigs": [{}]}})
    assert not check({"tree": {"name": "a", "children": [{}]}, "branch": {}})
    assert not check({"tree": {"name": "a"}, "branch": {"twigs": [{"twigs": 1}]}})


@pytest.mark.filterwarnings("error")
def test_annotated_and_field():
    def f(
        a: Annotated[str, "Text."],
        b: Annotated[int, Field(ge=1, description="Count.")] = 2,
        c: int = Field(3, le=9),
        d: str = Field(description="Needed."),
        e: Annotated[str, "Inner."] | None = None,
    ):
        """Args:
        a: From the docstring.
        """

    assert as_tool(f).schema["required"] == ["a", "d"]
    assert properties(f) == {
        "a": {"type": "string", "description": "From the docstring. Text."},
        "b": {"type": "integer", "minimum": 1, "description": "Count.", "default": 2},
        "c": {"type": "integer", "maximum": 9, "default": 3},
        "d": {"type": "string", "description": "Needed."},
        "e": {"anyOf": [{"type": "string", "description": "Inner."}, {"type": "null"}]},
    }


def test_without_annotations_types_come_from_the_docstring_and_defaults():
    def f(anything, count, names, loud=False, scale=1):
        """Args:
        count (int): How many.
        names (list of str): Who.
        """

    assert properties(f) == {
        "anything": {},
        "count": {"type": "integer", "description": "How many."},
        "names": {"type": "array", "items": {"type": "string"}, "description": "Who."},
        "loud": {"type": "boolean", "default": False},
        "scale": {"anyOf": [{"type": "integer"}, {"type": "number"}], "default": 1},
    }


def test_a_default_with_no_json_form_is_not_stated():
    def f(a: int = object(), b: float = float("inf"), c: str = None, d: int = ...): ...  # noqa: RUF013

    assert [part.get("default", "none") for part in properties(f).values()] == ["none"] * 4
    assert "required" not in as_tool(f).schema


POSTPONED = """
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING
from toolring import Context, Tool, tool

if TYPE_CHECKING:
    import datetime as dt
    from collections.abc import Sequence
    import toolring
    from not_installed import Frame

def checked_only(ctx: toolring.Context, days: Sequence[dt.date]) -> Frame: ...
def missing(frame: Frame): ...
def holds(ctx: Context[Frame], other: toolring.Context[Frame], days: list[dt.date] | None, later: Later): ...
def raw(day: dt.date) -> Frame: ...
def choose(ctx: toolring.Context) -> list[Frame]: ...
def rule(days: Sequence[dt.date]) -> bool: ...

class Later(Enum):
    SOON = "soon"

def local():
    @dataclass
    class Size:
        width: int
    def f(size: Size): ...
    return Tool(function=f)

def closed_over():
    class Colour(Enum):
        RED = "red"
    def f(colour: Colour):
        return Colour
    return f

class Shop:
    class Kind(Enum):
        NEW = "new"
    @tool
    def order(self, kind: Kind, items: list[str]): ...
    def list(self): ...
"""


# From Python 3.14, annotations are postponed without being asked.
@pytest.mark.parametrize("head", ["from __future__ import annotations", *[""] * (sys.version_info >= (3, 14))])
def test_postponed_annotations(tmp_path, monkeypatch, head):
    name = f"postponed{len(head)}"
    (tmp_path / f"{name}.py").write_text(head + textwrap.dedent(POSTPONED))
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module(name)
    assert list(properties(module.holds)) == ["days", "later"]
    assert Tool(name="raw", schema={"properties": {"day": {}}, "required": ["day"]}, function=module.raw).name == "raw"
    assert Tool(function=module.checked_only, approval=module.rule).approval is module.rule
    Agent("anthropic:claude-sonnet-5-6", tools=module.choose)
    assert properties(module.checked_only) == {"days": {"type": "array", "items": {"type": "string", "format": "date"}}}
    assert properties(module.local())["size"]["required"] == ["width"]
    assert properties(module.closed_over())["colour"]["enum"] == ["red"]
    assert properties(module.Shop().order)["kind"]["enum"] == ["new"]
    with pytest.raises(ConfigError, match=r"type of frame cannot be read.*not_installed"):
        as_tool(module.missing)


def search(db: sqlite3.Connection, query: str, ctx: Context, token: str = ""):
    """Search.

    Args:
        db: The database.
        query: Words.
        ctx: The run.
        token: A secret.
    """


class Searcher:
    """Search.

    Args:
        query: Words.
    """

    def __call__(self, query: str): ...

    def method(self, query: str): ...

    @classmethod
    def of_class(cls, query: str): ...

    @tool(writes=True)
    @staticmethod
    def static(query: str): ...

    method.__doc__ = of_class.__func__.__doc__ = static.__func__.__doc__ = __doc__


@pytest.mark.parametrize("wrap", [lambda function: function, tool, functools.cache])
@pytest.mark.parametrize(
    "function",
    [
        functools.partial(search, None, token="hunter2"),
        functools.partial(functools.partial(search, db=None), token="hunter2"),
        Searcher(),
        Searcher().method,
        Searcher.of_class,
        Searcher.static,
    ],
)
def test_callables_show_only_what_the_model_may_set(function, wrap):
    made = as_tool(wrap(function))
    assert made.name in ("search", "Searcher", "method", "of_class", "static")
    assert made.description == "Search."
    assert made.schema["properties"] == {"query": {"type": "string", "description": "Words."}}


def takes_a_callback(then: Callable[[], int]): ...
def takes_many(*paths: str): ...
def takes_a_ghost(thing: "Ghost"): ...  # noqa: F821
def read_result(): ...
def ping(): ...


@pytest.mark.parametrize(
    ("tools", "reason"),
    [
        ([search], r"search cannot be a tool: db \(Connection\) has no JSON form"),
        ([takes_a_callback], "then .* has no JSON form"),
        ([takes_many], r"\*paths gets none"),
        ([takes_a_ghost], "type of thing cannot be read.*Ghost"),
        ([Searcher.method], "it takes self"),
        ([lambda city: city], "lambda"),
        (["ping"], "not a function"),
        ([max], "no signature"),
        ([read_result], "taken by the loop"),
        ([ping, tool(name="ping")(read_result)], "Two tools are called ping"),
        ([ping, Tool(function=ping, approval=True)], "Two tools are called ping"),
        ([tool(timeout=0)(ping)], "timeout must be"),
        ([tool(cache=True)(ping)], "cache must be"),
    ],
)
def test_refusals_name_the_reason(tools, reason):
    with pytest.raises(ConfigError, match=reason):
        Agent("anthropic:any", api_key="key", tools=tools)


def test_misused_options_are_refused():
    with pytest.raises(ConfigError, match="no option write"):
        tool(write=True)
    with pytest.raises(ConfigError, match="name='find'"):
        tool("find")
    with pytest.raises(ConfigError, match="timeout must be"):
        tool(Tool(function=ping), timeout=-1)


def test_a_raw_schema_is_respelt_and_must_describe_an_object():
    made = Tool(name="f", function=ping, schema={"type": "dict", "properties": {"type": {"type": "float"}}})
    assert made.schema == {"type": "object", "properties": {"type": {"type": "number"}}}
    with pytest.raises(ConfigError, match="must describe an object"):
        Tool(name="f", function=ping, schema={"type": "string"})
