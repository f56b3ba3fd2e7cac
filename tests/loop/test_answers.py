"""What counts as the model's answer."""

from dataclasses import dataclass

import pytest
from pydantic import BaseModel, Field, RootModel
from scripted import Call, Reply
from typing_extensions import TypedDict

from toolring import Agent
from toolring.testing import ScriptedModel


def look():
    return "18°C"


@pytest.mark.parametrize(("third", "stop"), [("Mild.", "done"), (" ", "empty")])
def test_an_empty_reply_is_asked_for_once_more(serve, every_wire, third, stop):
    model = serve([Reply(calls=[Call("look")]), Reply(""), Reply(third), Reply("At last.")], every_wire)
    result = model.agent(tools=[look]).run("Weather?")
    assert (result.stop, result.steps, bool(result.reason)) == (stop, 3, stop == "empty")
    assert "was empty" in model.requests[2].prompt
    assert model.agent(tools=[look]).run(session=result.session).text == (third.strip() or "At last.")


class Price(BaseModel):
    cents: int = 7


@pytest.mark.parametrize(
    "said",
    [
        'It is {"cents": 200}. The form is like {"cents": 1}',
        'I will not answer {"cents": 0}',
        'I will not answer\n```json\n{"cents": 0}\n```',
        'A draft: {"cents": 5}. Final: {"cents": 6,,}',
        '```json\n{"cents": 5}\n```\nNo, rather:\n```json\n{"cents": "six"}\n```',
        '{"cents": 5}\n{"cents": 6}',
        '{"cnets": 200}',
        '{"cents": 5, "cents": 6}',
        '{"cents": NaN}',
        '{"all": [{"cents": 1}]}',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_a_reply_that_is_not_plainly_one_value_is_asked_for_again(said):
    result = Agent(ScriptedModel([said, '{"cents": 42}']), output=Price).run("Price?")
    assert (result.stop, result.steps, result.output) == ("done", 2, Price(cents=42))


@dataclass
class Plain:
    cents: int = 7


class Keyed(TypedDict, total=False):
    cents: int


class Basket(BaseModel):
    prices: dict[str, list[Price | None]]


class Aliased(BaseModel):
    amount: int = Field(7, alias="cents")


@pytest.mark.parametrize("wrong", ['{"amount": 1}', '{"cents": 1, "cents": 2}'])
@pytest.mark.parametrize(
    ("kind", "form"),
    [
        (Plain, "%s"),
        (Keyed, "%s"),
        (Aliased, "%s"),
        (Price | Plain | str, "%s"),
        (tuple[int, Plain], "[1, %s]"),
        (RootModel[list[Price]], "[%s]"),
        (Basket, '{"prices": {"a": [null, %s]}}'),
    ],
)
def test_an_unknown_or_repeated_field_is_sent_back_at_any_depth(kind, form, wrong):
    model = ScriptedModel([form % wrong, form % '{"cents": 42}'])
    result = Agent(model, output=kind).run("Price?")
    assert (result.stop, result.steps, "42" in repr(result.output)) == ("done", 2, True)
    assert wrong.split('"')[1] in model.requests[1].messages[-1].text


def test_a_class_may_allow_other_fields():
    class Open(BaseModel, extra="allow"):
        price: Price

    said = ['{"price": {"cnets": 1}, "note": "a"}', '{"price": {"cents": 1}, "note": "b"}']
    assert Agent(ScriptedModel(said), output=Open).run("Price?").output == Open(price=Price(cents=1), note="b")


def test_prose_is_not_taken_for_the_text_of_a_union():
    assert Agent(ScriptedModel(['It is {"cents": 1}', '"none"']), output=Price | str).run("Price?").output == "none"
