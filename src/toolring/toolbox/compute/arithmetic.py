"""A parser and evaluator for arithmetic, and for nothing else. Numbers stay exact fractions where they can."""

import math
import operator
import re
import sys
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from ..._util.jsontext import shorten
from ...errors import ToolError

Number = Fraction | float

LONGEST = 10_000
DEEPEST = 100
MOST_DIGITS = 1_000
TOO_LARGE = 10**MOST_DIGITS
NOISE = 1e-15  # The relative error of a float: a few units in its last place.

SYMBOLS = str.maketrans({"×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "π": " pi ", "[": "(", "]": ")"})
RAISED = re.compile("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
TOKEN = re.compile(r"(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[-+]?\d+)?|(?<!\b0)x(?![a-z])|[a-z]\w*|\*\*|//|\S", re.ASCII)
THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")


def tidy(number: float, digits: int = 12) -> int | float:
    """Round away floating-point noise, and return a whole number as an int, so that it prints with no ".0"."""
    if not (number.is_integer() and abs(number) < 1e15):
        number = float(f"{number:.{digits}g}")
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _checked(number: Number | int) -> Number:
    if isinstance(number, float):
        if not math.isfinite(number):
            raise OverflowError
        # A float that is nearly whole counts as whole, so that floor(log(1000, 10)) is 3.
        nearly_whole = abs(number) < 1e12 and abs(number - round(number)) <= NOISE * abs(number)
        return float(round(number)) if nearly_whole else number
    if abs(number) >= TOO_LARGE:
        raise OverflowError
    return Fraction(number) if number.denominator < TOO_LARGE else float(number)


def _add(left: Number, right: Number) -> Number:
    total = left + right
    return 0.0 if isinstance(total, float) and math.fabs(total) < NOISE * math.fabs(left) else total


def _not_zero(number: float) -> float:
    """Refuse a result that underflowed: the float is 0, though the true value is not."""
    if abs(number) < sys.float_info.min:
        raise OverflowError
    return number


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction):
        digits = math.log10(max(abs(base.numerator), base.denominator))
        if exponent.denominator == 1 and (not digits or abs(exponent) <= MOST_DIGITS / digits):
            return base**exponent.numerator
    if base < 0 and isinstance(exponent, Fraction) and exponent.denominator % 2:  # An odd root is real.
        return _power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
    return _not_zero(math.pow(base, exponent)) if base else math.pow(0, exponent)


def _whole(number: Number) -> int:
    if number != int(number):
        raise ValueError
    return int(number)


def _round(number: Number, places: Number = 0.0) -> Number:
    """Round with halves going away from zero, as people expect. Python's own `round` takes them to the even number."""
    scale = _checked(_power(Fraction(10), Fraction(_whole(places))))
    return math.floor(abs(Fraction(number)) * scale + Fraction(1, 2)) / scale * (-1 if number < 0 else 1)


def _sqrt(number: Number) -> Number:
    if isinstance(number, Fraction):
        root = Fraction(math.isqrt(number.numerator), math.isqrt(number.denominator))
        if root * root == number:
            return root
    return math.sqrt(number)


def _wave(function: Callable[[Number], float]) -> Callable[[Number], float]:
    """Wrap sine or cosine so that sin(pi) gives 0, and not the tiny error that comes from rounding pi."""
    return lambda angle: 0.0 if abs(function(angle)) < min(NOISE * math.fabs(angle), 1e-9) else function(angle)


def _perm(n: Number, k: Number | None = None) -> int:
    chosen = _whole(n if k is None else k)
    if n >= chosen > MOST_DIGITS or (n >= chosen > 0 and chosen * math.log10(_whole(n)) > 10 * MOST_DIGITS):
        raise OverflowError
    return math.perm(_whole(n), chosen)


def _comb(n: Number, k: Number) -> int:
    fewer = min(_whole(k), _whole(n) - _whole(k))
    if fewer > 0 and fewer * (math.log10(_whole(n)) - math.log10(fewer)) > MOST_DIGITS:
        raise OverflowError
    return math.comb(_whole(n), _whole(k))


def _lcm(*numbers: Number) -> int:
    result = 1
    for number in numbers:
        result = int(_checked(math.lcm(result, _whole(number))))
    return result


def _sum(*numbers: Number) -> Number:
    total: Number = Fraction(0)
    for number in numbers:
        total = _checked(_add(total, number))
    return total


_sin, _cos = _wave(math.sin), _wave(math.cos)
PLAIN = "log log2 log10 cbrt asin acos atan atan2 sinh cosh tanh hypot degrees radians floor ceil trunc"
FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(math, name) for name in PLAIN.split()} | {
    "exp": lambda x: _not_zero(math.exp(x)),
    "ln": lambda x: math.log(x),
    "sqrt": _sqrt,
    "pow": _power,
    "sin": _sin,
    "cos": _cos,
    "tan": lambda x: _sin(x) / _cos(x),
    "abs": abs,
    "round": _round,
    "min": lambda x, *more: min((x, *more)),
    "max": lambda x, *more: max((x, *more)),
    "sum": _sum,
    "mean": lambda *xs: _sum(*xs) / len(xs),
    "factorial": lambda n: _perm(n),
    "perm": _perm,
    "comb": _comb,
    "gcd": lambda *xs: math.gcd(*map(_whole, xs)),
    "lcm": _lcm,
}
CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
# Each operator has its precedence and its function. A unary sign ranks between products and powers.
OPERATORS: dict[str, tuple[int, Callable[[Any, Any], Any]]] = {
    "+": (1, _add),
    "-": (1, lambda left, right: _add(left, -right)),
    **dict.fromkeys(("*", "x", "of"), (2, operator.mul)),
    "/": (2, operator.truediv),
    "//": (2, operator.floordiv),
    **dict.fromkeys(("%", "mod"), (2, operator.mod)),
    **dict.fromkeys(("^", "**"), (4, _power)),
}
SIGN = 3


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = ["", *reversed(TOKEN.findall(text))]  # The next one is last, and "" is the end.
        self._depth = 0

    def all(self) -> Number:
        value = self._expression(0)
        self._expect("")
        return value

    def _take(self, token: str) -> bool:
        if found := self._tokens[-1] == token:
            self._tokens.pop()
        return found

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise _unexpected(self._tokens[-1])

    def _expression(self, tighter_than: int) -> Number:
        self._depth += 1
        if self._depth > DEEPEST:
            raise ToolError(f"The expression is nested more than {DEEPEST} deep. Work it out in parts.")
        value = self._operand()
        while (found := OPERATORS.get(self._tokens[-1])) and found[0] > tighter_than:
            self._tokens.pop()
            binding, apply = found
            value = _checked(apply(value, self._expression(min(binding, SIGN))))
        self._depth -= 1
        return value

    def _operand(self) -> Number:
        token = self._tokens.pop()
        if token in ("+", "-"):
            return self._expression(SIGN) * (-1 if token == "-" else 1)
        value = _checked(self._atom(token))
        if self._take("!"):
            return _checked(_perm(value))
        return math.radians(value) if self._take("°") else value

    def _atom(self, token: str) -> Number:
        if token == "(":
            value = self._expression(0)
            self._expect(")")
            return value
        if token in FUNCTIONS:
            return self._call(token)
        if token == "√":
            return _sqrt(self._expression(SIGN))
        if token in CONSTANTS:
            return CONSTANTS[token]
        if not re.match(r"\.?[0-9]", token):
            raise _unexpected(token)
        digits, _, exponent = token.partition("e")
        if max(len(digits), len(exponent)) > MOST_DIGITS or abs(int(exponent or 0)) > MOST_DIGITS:
            raise OverflowError
        return Fraction(token)

    def _call(self, name: str) -> Number:
        if not self._take("("):
            raise ToolError(f"{name} needs brackets, as in {name}(2).")
        arguments = [self._expression(0)]
        while self._take(","):
            arguments.append(self._expression(0))
        self._expect(")")
        try:
            value: Number = FUNCTIONS[name](*arguments)
        except TypeError:
            raise ToolError(f"{name} does not take {len(arguments)} argument(s).") from None
        except ValueError:
            raise ToolError(f"{name} has no real value for that input.") from None
        # Rounding a large float must not make its noise look like exact digits.
        return float(value) if any(isinstance(x, float) and abs(x) > 1e15 for x in arguments) else value


def _unexpected(token: str) -> ToolError:
    if not token:
        return ToolError("The expression ends too soon: a number or a closing bracket is missing.")
    if token == ",":
        return ToolError("Write numbers with a decimal point and no commas, as in max(1234.5, 2).")
    if token[0].isalpha() and token not in FUNCTIONS | CONSTANTS | OPERATORS:
        known = ", ".join(sorted(FUNCTIONS | CONSTANTS))
        return ToolError(f"{shorten(token, 40)!r} is not known. Use only numbers, operators and: {known}.")
    return ToolError(
        f"{shorten(token, 40)!r} cannot stand there. Use only numbers, brackets and + - * / // % ^, "
        "with an operator between any two values, as in 2 * (3 + 4)."
    )


def _plain(expression: str) -> str:
    """Rewrite an expression's alternative spellings into the few that the parser reads."""
    text = RAISED.sub(lambda found: "^" + unicodedata.normalize("NFKC", found[0]), expression)
    text = re.sub(r"\(\[([^][]*)\]\)", r"(\1)", text)  # As in sum([1, 2]).
    text = " ".join(text.translate(SYMBOLS).lower().split()).replace("math.", "").rstrip("=? ")
    return _without_percents(_without_thousands(text))


def _without_thousands(text: str) -> str:
    if not re.search(r"[a-z]\w* ?\(", text):
        return THOUSANDS.sub(lambda found: found[0].replace(",", ""), text)
    # In a function call, commas separate arguments, so max(1,000,5) and sum(1,200, 3,400) are refused as ambiguous.
    if re.search(r",0\d", text) or (", " in text and THOUSANDS.search(text)):
        raise _unexpected(",")
    return text


def _without_percents(text: str) -> str:
    # "80 + 10%" may mean 88 or 80.1, so it is refused. "(1 + 10%)" is 1.1 either way, so it is allowed.
    text = re.sub(r"(\(1 ?[-+] ?[\d.]+) ?%\)", r"\1/100)", text)
    if re.search(r"[\d)] ?[-+] ?[\d.]+ ?% ?(\)|$)|\d% ?-|% ?\+", text):
        raise ToolError("Adding a percentage is ambiguous. Write it as a factor, as in 80 * (1 + 10/100).")
    return re.sub(r"(?<![\d.])([\d.]+) ?%(?= ?(of|[*/),]|$))", r"(\1/100)", text)


def evaluate(expression: str) -> int | float:
    if len(expression) > LONGEST:
        raise ToolError(f"The expression is longer than {LONGEST:,} characters. Work it out in parts.")
    try:
        value = _Parser(_plain(expression)).all()
        if isinstance(value, float):
            return tidy(value)
        return value.numerator if value.denominator == 1 else tidy(_not_zero(float(value)), 15)
    except ZeroDivisionError:
        raise ToolError("The expression divides by zero, so it has no value.") from None
    except ValueError:
        raise ToolError("The expression has no real value.") from None
    except OverflowError:
        raise ToolError(
            f"A number is too large or too small: whole numbers may have {MOST_DIGITS:,} digits, "
            "and others reach from 1e-308 to 1e308. Try its logarithm."
        ) from None
