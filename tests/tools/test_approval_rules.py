"""A mistake in an `approval` function never lets a call run, and each sound way to write one works."""

import functools
import json
import re
from typing import Annotated

import pytest
from calling import calls
from pydantic import Field
from scripted import Reply

from toolring import ConfigError, Tool

STRICT = False
SCHEMA = {"properties": {"cents": {"type": "integer"}, "note": {"type": "string"}}}


def pay(cents: int, note: str | None = None):
    return "paid"


def outcome(serve, rule, arguments, function=pay, schema=None):
    """The word asks, or what the model is told."""
    model = serve([calls(("pay", arguments)), Reply("Ok.")])
    result = model.agent(tools=[Tool(name="pay", function=function, schema=schema, approval=rule)]).run("Pay.")
    return "asks" if result.stop == "approval" else model.requests[1].results[0].text


async def misspelt_async(amount):
    return amount == 5


def forgets_return(cents):
    cents > 1  # noqa: B015


def swallows_errors(amount):
    try:
        return amount > 1
    except TypeError:
        return False


def says_only_yes(cents):  # noqa: RET503
    if cents > 5:
        return True


def over(cents, limit):
    return cents > limit


@pytest.mark.parametrize("schema", [None, SCHEMA], ids=["typed", "raw"])
@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda amount: amount == 5, "takes amount"),
        (lambda amount: not amount != 5, "takes amount"),  # noqa: SIM202
        (lambda amount: amount in (1, 5), "takes amount"),
        (lambda amount: amount in {1, 5}, "takes amount"),
        (lambda amount: amount > 1, "takes amount"),
        (lambda memo: memo is None, "takes memo"),
        (lambda memo: not memo, "takes memo"),
        (lambda amount: isinstance(amount, int), "takes amount"),
        (lambda amount: str(amount).startswith("5"), "takes amount"),
        (lambda amount: f"{amount}" == "5", "takes amount"),
        (lambda items: len(items) > 3, "takes items"),
        (lambda people: any(one.endswith(".org") for one in people), "takes people"),
        (lambda args: args == "cents", "takes args"),
        (lambda memo: "urgent" in memo, "'urgent'"),
        (lambda args: args.get("amount"), "'amount'"),
        (lambda args: args["cents"] > 1 and args.get("amount", 0) > 1, "'amount'"),
        (lambda **given: given.get("amount", 0) > 1, "'amount'"),
        (lambda **given: "amount" in given, "'amount'"),
        (misspelt_async, "takes amount"),
        (swallows_errors, "takes amount"),
        (forgets_return, "returned None"),
        (lambda cents: None, "returned None"),
    ],
)
def test_a_mistake_stops_the_call_and_is_named(serve, caplog, rule, cause, schema):
    said = outcome(serve, rule, {"cents": 5}, schema=schema)
    assert said.startswith("Not run") and cause in said and cause in caplog.text


@pytest.mark.parametrize(
    "rule",
    [
        lambda amount=0: amount > 5,
        lambda amount=3: amount > 5,
        lambda cents, nots="x": nots == "y",
        lambda note, amount=0: amount > 5,
        lambda note, amount: amount > 5,
        lambda *, amount: amount == 5,
        lambda *amounts: 5 in amounts,
    ],
)
def test_a_mistake_that_the_signature_shows_is_refused_at_once(rule):
    with pytest.raises(ConfigError, match=r"approval function takes .*cents, note"):
        Tool(function=pay, approval=rule)


@pytest.mark.parametrize("schema", [None, SCHEMA], ids=["typed", "raw"])
@pytest.mark.parametrize(
    "rule",
    [
        lambda a: a.get("cents", 0) > 5,
        lambda call: "cents" in call and call["cents"] > 5,
        lambda a: 6 in a.values(),
        lambda a: "6" in json.dumps(a),
        lambda a: "6" in str(a).lower(),
        lambda a: over(dict(a)["cents"], 5),
        lambda a: a.get("note") or a["cents"] > 5,
        lambda cents, /: cents > 5,
        lambda cents, note: note or cents > 5,
        lambda cents, limit=5: cents > limit,
        lambda **given: given.get("cents") > 5,
        lambda cents: re.match("6", str(cents)),
        functools.partial(over, limit=5),
        says_only_yes,
    ],
)
def test_a_sound_rule_decides(serve, rule, schema):
    assert [outcome(serve, rule, {"cents": cents}, schema=schema) for cents in (5, 6)] == ["paid", "asks"]


@pytest.mark.parametrize(
    "rule", [lambda: False, lambda _: STRICT, lambda a: STRICT and a["cents"] > 1, lambda args: STRICT and any(args)]
)
def test_a_rule_may_say_no_without_reading(serve, rule):
    assert outcome(serve, rule, {"cents": 5}) == "paid"


def test_a_rule_sees_the_default_that_a_raw_tool_will_use(serve):
    assert outcome(serve, lambda cents=0: cents > 5, {}, lambda cents=100: "paid", SCHEMA) == "asks"
    assert "needs cents" in outcome(serve, lambda cents: cents > 5, {}, lambda **given: "paid", SCHEMA)


def test_a_rule_names_an_aliased_argument_as_the_function_does(serve):
    def send(from_: Annotated[str, Field(alias="from")]):
        return "sent"

    assert [outcome(serve, lambda from_: from_ == "boss", {"from": who}, send) for who in ("boss", "me")] == [
        "asks",
        "sent",
    ]


def test_a_tool_that_takes_any_name(serve):
    def anything(cents: int, **more):
        return "paid"

    assert outcome(serve, lambda call: "force" in call, {"cents": 1}, anything) == "paid"
    assert outcome(serve, lambda force=False: force, {"cents": 1, "force": True}, anything) == "asks"
    for rule in (lambda call: "forse" in call, lambda forse=False: forse):
        assert "'forse'" in outcome(serve, rule, {"cents": 1, "force": True}, anything)
