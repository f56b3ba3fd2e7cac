"""A mistake in an `approval` function never lets a call run, and each sound way to write one works."""

import functools
import json
from collections.abc import Mapping
from typing import Annotated

import pytest
from calling import calls
from pydantic import Field
from scripted import Reply

from toolring import ConfigError, Tool, ToolError

STRICT = False
SCHEMA = {"properties": {"cents": {"type": "integer"}, "note": {"type": "string"}}}


def pay(cents: int, note: str | None = None):
    return "paid"


def outcome(serve, rule, arguments, function=pay, schema=None):
    """The word asks, or what the model is told."""
    model = serve([calls(("pay", arguments)), Reply("Ok.")])
    result = model.agent(tools=[Tool(name="pay", function=function, schema=schema, approval=rule)]).run("Pay.")
    return "asks" if result.stop == "approval" else model.requests[1].results[0].text


def forgets_return(cents):  # noqa: RET503
    if cents > 100:
        return True


def over(cents, limit):
    return cents > limit


def typed(given: dict):
    return given["cents"] > 5


async def typed_as_text(given: "Mapping[str, int]", limits: dict = {"cents": 5}):  # noqa: B006
    return given["cents"] > limits["cents"]


def typed_generic(given: Mapping[str, int]):
    return given["cents"] > 5


@pytest.mark.parametrize("rule", [forgets_return, lambda: None, lambda: 0, lambda: "", lambda cents: []])
def test_any_answer_but_false_asks(serve, rule):
    assert outcome(serve, rule, {"cents": 5}) == "asks"


@pytest.mark.parametrize("schema", [None, SCHEMA], ids=["typed", "raw"])
@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda cents: cents / 0 > 1, "ZeroDivisionError"),
        (lambda args: args["amount"] > 9, "'amount'"),
        (lambda args: args.get("amount", 0) > 9, "no argument 'amount'. Its arguments: cents, note"),
        (lambda args: args.pop("amount", 0) > 9, "no argument 'amount'"),
        (lambda args: "amount" in args, "no argument 'amount'"),
    ],
)
def test_a_rule_that_raises_asks_and_is_logged(serve, caplog, rule, cause, schema):
    assert outcome(serve, rule, {"cents": 5}, schema=schema) == "asks"
    assert cause in caplog.text


def test_a_tool_error_refuses_the_call(serve):
    def never(cents):
        raise ToolError("Not on Sundays.")

    assert outcome(serve, never, {"cents": 5}) == "Not on Sundays."


@pytest.mark.parametrize(
    "rule",
    [
        lambda amount: amount == 5,
        lambda memo: memo is None,
        lambda note, amount: amount > 5,
        lambda *, amount: amount == 5,
        lambda *amounts: 5 in amounts,
        lambda amount=0: amount > 100,
        lambda amount=0, limit=100: amount > limit,
        lambda ctx, amount=0: amount > ctx.context,
    ],
)
def test_a_parameter_that_nothing_fills_is_refused_at_once(rule):
    with pytest.raises(ConfigError, match=r"approval function takes .*cents, note.*name the parameter args"):
        Tool(function=pay, approval=rule)


@pytest.mark.parametrize("schema", [None, SCHEMA], ids=["typed", "raw"])
@pytest.mark.parametrize(
    "rule",
    [
        lambda args: args.get("cents", 0) > 5,
        lambda arguments: "cents" in arguments and arguments["cents"] > 5,
        lambda args, /: "6" in json.dumps(args),
        lambda args: args.get("note") or args["cents"] > 5,
        lambda args=None: (args or {}).get("cents", 0) > 5,
        lambda args, limit=5: args["cents"] > limit,
        lambda cents, /: cents > 5,
        lambda cents, limit=5: cents > limit,
        lambda cents, minimum=0: cents - 5 > minimum,
        lambda **given: given.get("cents") > 5,
        functools.partial(over, limit=5),
        typed,
        typed_as_text,
        typed_generic,
    ],
)
def test_a_sound_rule_decides(serve, rule, schema):
    assert [outcome(serve, rule, {"cents": cents}, schema=schema) for cents in (5, 6)] == ["paid", "asks"]


@pytest.mark.parametrize("rule", [lambda: False, lambda _: STRICT, lambda args: STRICT and any(args)])
def test_a_rule_may_say_no_without_reading(serve, rule):
    assert outcome(serve, rule, {"cents": 5}) == "paid"


@pytest.mark.parametrize("rule", [lambda cents=0: cents > 5, lambda args: args.get("cents", 0) > 5])
def test_a_rule_sees_the_default_that_a_raw_tool_will_use(serve, rule):
    assert outcome(serve, rule, {}, lambda cents=100: "paid", SCHEMA) == "asks"


def test_a_rule_that_needs_an_argument_that_was_left_out_asks(serve):
    assert outcome(serve, lambda cents: cents > 5, {}, lambda **given: "paid", SCHEMA) == "asks"


def test_an_argument_that_is_called_args_is_not_the_dict(serve):
    assert outcome(serve, lambda args: args != "-l", {"args": "-l"}, lambda args: "listed") == "listed"


def test_a_rule_names_an_aliased_argument_as_the_function_does(serve):
    def send(from_: Annotated[str, Field(alias="from")]):
        return "sent"

    assert [outcome(serve, lambda from_: from_ == "boss", {"from": who}, send) for who in ("boss", "me")] == [
        "asks",
        "sent",
    ]


def anything(cents: int, **more):
    return "paid"


@pytest.mark.parametrize("rule", [lambda args: "force" in args, lambda force=False: force])
def test_a_tool_that_takes_any_name(serve, rule):
    assert outcome(serve, rule, {"cents": 1}, anything) == "paid"
    assert outcome(serve, rule, {"cents": 1, "force": True}, anything) == "asks"


@pytest.mark.parametrize("rule", [lambda cents, limit=5: cents > limit, functools.partial(over, limit=5)])
def test_the_model_cannot_move_a_limit_of_the_rule(serve, rule):
    assert outcome(serve, rule, {"cents": 6, "limit": 100}, anything) == "asks"
