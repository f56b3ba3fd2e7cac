import json
import math
import operator
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toolbox_driver import Driver

from toolring import ToolError
from toolring.toolbox import reckoning_tools
from toolring.toolbox.compute.arithmetic import FUNCTIONS
from toolring.toolbox.compute.tools import calculator, unit_converter


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("1000*(1+0.05)^10", 1628.89462677744),
        ("0.1 + 0.2", 0.3),
        ("2**100 + 1", 2**100 + 1),
        ("10^30 / 5", 2 * 10**29),
        ("123456789012.34 + 0.01", 123456789012.35),
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1*4", 2),
        ("10 - 2 - 3", 5),
        ("7 // 2 + 7 % 4", 6),
        ("1,234,567 × 89 =", 109876463),
        ("30x4 ÷ 2", 60),
        ("15% of 80", 12),
        ("200 * 15%", 30),
        ("5! + √16 + 3²", 133),
        ("6.022 × 10²³", 6022 * 10**20),
        ("2⁴ + 10⁻³", 16.001),
        ("100 * (1 + 5%)^2", 110.25),
        ("7 % -3", -2),
        ("sum([1, 2, 3]) * [1 + 1]", 12),
        ("sin(pi) + cos(90°)", 0),
        ("sqrt(2)^2 - 2", 0),
        ("floor(log(1000, 10))", 3),
        ("floor(sqrt(2) * 10^30)", 1.41421356237e30),
        ("round(2.675, 2)", 2.68),
        ("round(-2.5)", -3),
        ("(-8)^(1/3)", -2),
        ("math.factorial(30)", math.factorial(30)),
        ("comb(52, 5)", 2598960),
        ("MAX(100,200)", 200),
        ("(1 + 0.05/365)^(365*30)", 4.48122868852),
        pytest.param("1+" * 3000 + "1", 3001, id="long"),
    ],
)
def test_arithmetic(expression, result):
    assert json.dumps(calculator(expression)) == json.dumps({"result": result})


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        *[(text, "too large") for text in ("9**9**9", "1e999999999", "(10^9)!", "comb(10^9, 10^8)")],
        *[(text, "too large") for text in ("round(1, 10^9)", "exp(1000)", "10^999 * 10^999")],
        *[(text, "too small") for text in ("1e-400", "exp(-1000)", "0.5^5000", "(-0.5)^5001")],
        *[(text, "divides by zero") for text in ("1/0", "0^-1", "tan(pi/2)")],
        *[(text, "no real value") for text in ("sqrt(-1)", "(-8)^0.5", "log(0)", "2.5!")],
        *[(text, "no commas") for text in ("1,5 + 2", "max(1,000,5)", "sum(1,200, 3,400)")],
        *[(text, "ambiguous") for text in ("80 + 10%", "15% + 3", "20%+5", "20%-5", "20 % + 5")],
        *[(text, "cannot stand") for text in ("__import__('os')", "(1).real", "2(3)")],
        ("price * 2", "'price' is not known"),
        ("0x10", "not known"),
        ("sqrt(1, 2)", "2 argument"),
        ("", "ends too soon"),
        pytest.param("(" * 5000, "nested", id="deep"),
        pytest.param("1" * 20_000, "longer", id="long"),
    ],
)
def test_refused_arithmetic(expression, reason):
    with pytest.raises(ToolError, match=reason):
        calculator(expression)


NUMBERS = st.sampled_from(["0", "1", "-1", "2.5", "999", "1e308", "1e-308", "9^999", "pi", "1/3"])
EXPRESSIONS = st.recursive(
    NUMBERS,
    lambda part: (
        st.builds("({}){}({})".format, part, st.sampled_from(["+", "-", "*", "/", "//", "%", "^"]), part)
        | st.builds("{}({})".format, st.sampled_from(list(FUNCTIONS)), st.lists(part, max_size=2).map(",".join))
    ),
    max_leaves=6,
)


@settings(deadline=None, derandomize=True, database=None, max_examples=150)
@given(EXPRESSIONS | st.text("01.e+-*/^%!(),x_ °√", max_size=10))
def test_any_expression_gives_a_number_or_a_reason(expression):
    try:
        result = calculator(expression)["result"]
    except ToolError:
        return
    assert type(result) is int or math.isfinite(result)


@settings(deadline=None, derandomize=True, database=None, max_examples=50)
@given(st.lists(st.tuples(st.sampled_from("+-*/"), st.integers(1, 10**20)), max_size=6))
def test_the_four_operations_agree_with_exact_fractions(steps):
    operations = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
    expression, exact = "7", Fraction(7)
    for sign, number in steps:
        expression, exact = f"({expression} {sign} {number:,})", operations[sign](exact, number)
    expected = exact if exact.denominator == 1 else pytest.approx(float(exact), rel=1e-14, abs=0)
    assert calculator(expression)["result"] == expected


@pytest.mark.parametrize(
    ("value", "source", "target", "result"),
    [
        (10, "miles", "km", 16.09344),
        (10, "Miles", "KM", 16.09344),
        (22, "°C", "°F", 71.6),
        (32, "F", "C", 0),
        (-40, "degrees Fahrenheit", "deg C", -40),
        (1, "°C/s", "°F/s", 1.8),
        (1, "mAh", "C", 3.6),
        (180, "degrees", "radians", 3.14159265359),
        (60, "miles per hour", "m/s", 26.8224),
        (1, "sq. ft.", "m²", 0.09290304),
        (1, "g/cm3", "kg/m^3", 1000),
        (1, "acre", "square metres", 4046.8564224),
        (8, "oz", "ML", 236.5882365),
        (1, "oz", "g", 28.349523125),
        (1, "UK gallon", "litres", 4.54609),
        (1, "gb", "mb", 1000),
        (100, "Mbps", "MB/s", 12.5),
        (1, "TiB", "bytes", 2**40),
        (30, "mpg", "L/100km", 7.84048611111),
        (1, "kilowatt hours", "J", 3_600_000),
        (1, "Calories", "kJ", 4.184),
        (1, "Hz", "rpm", 60),
        (60, "rpm", "rad/s", 6.28318530718),
        (1, "NM", "km", 1.852),
        (1, "nm", "km", 1e-12),
        (1, "ft-lb", "Nm", 1.35581794833),
        (1, "kB", "b", 8000),
        (1, "MT", "kg", 1000),
        (1, "Mt", "kg", 10**9),
        (1, "mT", "T", 0.001),
        (1, "barrel", "gallons", 42),
        (1, "mils", "mm", 0.0254),
        (1, "MW", "mW", 10**9),
    ],
)
def test_units(value, source, target, result):
    assert json.dumps(unit_converter(value, source, target)["value"]) == json.dumps(result)


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        ("miles", "kilograms", "mile measures length and kilogram measures mass"),
        ("GB", "degrees", "measures data and degree measures angle"),
        ("kilometrs", "m", "Did you mean kilometer"),
        *[(text, "m", "not a known unit") for text in ("USD", "", "m**9**9**9", "10 miles", "m/(s/s)", "kdegC")],
    ],
)
def test_refused_units(source, target, reason):
    with pytest.raises(ToolError, match=reason):
        unit_converter(1.0, source, target)


def test_through_the_loop():
    results = Driver(reckoning_tools()).together(
        ("calculator", {"expression": "2^70"}),
        ("unit_converter", {"value": "10", "from_unit": "mi", "to_unit": "km"}),
    )
    converted = {"value": 16.09344, "unit": "kilometer", "from": "10 mile"}
    assert [json.loads(result.text) for result in results] == [{"result": 2**70}, converted]
