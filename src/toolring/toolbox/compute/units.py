"""Unit conversion on pint, with units as people and models spell them."""

import difflib
import itertools
import math
import re
import threading
from contextlib import suppress
from functools import cache
from typing import Any

import pint

from ..._util.jsontext import Json, shorten
from ...errors import ToolError
from .arithmetic import tidy

LONGEST, MOST_READINGS = 80, 16
# What people mean by spellings that pint reads otherwise, or not at all. The likeliest comes first.
EVERYDAY = {
    **dict.fromkeys(("c", "centigrade"), ("degC",)),
    "f": ("degF",),
    "k": ("kelvin",),
    "r": ("degR",),
    **dict.fromkeys(("oz", "ounce", "ounces"), ("ounce", "fluid_ounce")),
    **dict.fromkeys(("lb", "lbs", "pound", "pounds"), ("pound", "force_pound")),
    **dict.fromkeys(("kmh", "kmph"), ("kph",)),
    **dict.fromkeys(("kilo", "kilos"), ("kilogram",)),
    **dict.fromkeys(("kt", "kts"), ("knot",)),
    **dict.fromkeys(("'", "′"), ("foot",)),
    **dict.fromkeys(('"', "″"), ("inch",)),
    "°": ("degree",),
    "mt": ("metric_ton",),
    **dict.fromkeys(("mil", "mils"), ("thou",)),
    **dict.fromkeys(("barrel", "barrels", "bbl"), ("oil_barrel",)),
    "st": ("stone",),
    "fl_oz": ("fluid_ounce",),
    "mpg": ("mile_per_gallon",),
    "100km": ("hundred_km",),
    "100_km": ("hundred_km",),
    "sqft": ("square_foot",),
    "sqm": ("square_meter",),
    "kwh": ("kWh",),
    "mah": ("mAh",),
    "mcg": ("microgram",),
    "ml": ("milliliter",),
    "kms": ("kilometer",),
    "kgs": ("kilogram",),
    "rpm": ("turns_per_minute", "rpm"),
    **dict.fromkeys(("gm", "gms"), ("gram", "gigameter")),
    **dict.fromkeys(("acre", "acres", "ac"), ("international_acre",)),
}
# These spellings mean different units in upper and lower case.
CASED = {
    **dict.fromkeys(("Cal", "Calorie", "Calories"), "kilocalorie"),
    "MG": "milligram",
    "mT": "millitesla",
    "Mt": "megametric_ton",
    "NM": "nautical_mile",
    "Nm": "newton_meter",
    "b": "bit",
}
DEFINED = (
    "mile_per_gallon = mile / gallon",
    "hundred_km = 100 * km",
    "square_meter = meter ** 2",
    "newton_meter = newton * meter",
    "bit_per_second = bit / second",
    "byte_per_second = byte / second",
    "international_acre = 43560 * foot ** 2",  # pint's own acre is the US survey's.
    "turns_per_minute = 1 / minute",  # pint's own rpm counts radians, so that 1 Hz would not be 60.
)
NEEDS_BRACKETS = re.compile(r"/ *\([^()]*/|\) *[*^²³\d]")  # Other brackets can be dropped safely.
POWERS = {"square": 2, "sq": 2, "squared": 2, "cubic": 3, "cu": 3, "cubed": 3}
SYMBOLS = str.maketrans({"²": "2", "³": "3", "¹": "1", "⁻": "-", "·": "*", "º": "°", "℃": "°C", "℉": "°F"})

_lock = threading.Lock()  # pint's registry fills its caches as it is used.


@cache
def _registry() -> Any:
    registry: Any = pint.UnitRegistry(on_redefinition="ignore")
    for definition in DEFINED:
        registry.define(definition)
    return registry


def _named(spelling: str) -> list[Any]:
    """Return each unit that one name may stand for. pint is given only names, since it would evaluate an expression."""
    registry, name = _registry(), re.sub(r"[ -]", "_", spelling)
    name = re.sub(r"(?i)^(°|deg(rees?)?)_?(?=[cfk]|r(?!ee))", "", name)
    lower = name.lower()
    everyday: tuple[str, ...] = (CASED[name],) if name in CASED else EVERYDAY.get(lower, ())
    if re.fullmatch(r"[kmgtp]b(ps)?", lower):  # Mb, Mbps and mbps are bits, but MB, MBps and mb are bytes.
        bits = name[1] == "b" and (name[0].isupper() or len(name) > 2)
        rate = "_per_second" if len(name) > 2 else ""
        everyday = (name[0].upper().replace("K", "k") + ("bit" if bits else "byte") + rate,)
    national = re.sub(r"^(uk|british)_", "imperial_", lower).replace("fl_oz", "floz")
    spellings = [*everyday, name, lower, national, national.removeprefix("us_")]
    found = [match for text in spellings for match in registry.parse_unit_name(text)]
    found = found or sorted(registry.parse_unit_name(lower, case_sensitive=False))
    return [registry.Unit(prefix + unit) for prefix, unit, _ in dict.fromkeys(found)]


def _step(unit: Any) -> Any:
    """Return the unit to use inside a compound unit, where a degree means a difference of temperature."""
    return _registry().Unit(f"delta_{unit}") if str(unit) in ("degree_Celsius", "degree_Fahrenheit") else unit


def _factor(text: str) -> list[Any]:
    """Return the possible meanings of one unit with its power, or of a product such as "kilowatt hours"."""
    if units := _named(text):
        return units
    if found := re.fullmatch(r"(.*[^\W\d]) ?\^?(-?[1-9])", text):
        return [unit ** int(found[2]) for unit in _named(found[1])] or _product(text)
    words = text.split(" ")
    for word, rest in ((words[0], words[1:]), (words[-1], words[:-1])):
        if word.lower() in POWERS and rest:
            return [unit ** POWERS[word.lower()] for unit in _named(" ".join(rest))]
    return _product(text)


def _product(text: str) -> list[Any]:
    first, *rest = re.split(r" ?\* ?| |-(?!\d)", text, maxsplit=1)
    if not rest or not (left := _factor(first)):
        return []
    return [_step(a) * _step(b) for a, b in itertools.product(left, _factor(rest[0]))][:MOST_READINGS]


def _quotient(text: str) -> list[Any]:
    first, *divisors = re.split(r"(?i) ?/ ?| per ", text.replace(".", " "))
    units = _factor(first)
    for divisor in divisors:
        units = [_step(a) / _step(b) for a, b in itertools.product(units, _factor(divisor))][:MOST_READINGS]
    return units


def _readings(spelling: str) -> list[Any]:
    text = " ".join(re.sub(r"[()]|\.(?!\w)", " ", spelling.translate(SYMBOLS)).replace("**", "^").split())
    units: list[Any] = []
    if 0 < len(text) <= LONGEST and not NEEDS_BRACKETS.search(spelling):
        with suppress(pint.PintError):  # pint refuses some units, such as °C with a prefix.
            units = _quotient(text)
    if not units:
        nearest = difflib.get_close_matches(text[:LONGEST].lower(), list(_registry()), 1, 0.8)
        hint = f"Did you mean {nearest[0]}?" if nearest else "Give only a unit, such as kg, °F or km/h."
        raise ToolError(f"{shorten(spelling, LONGEST)!r} is not a known unit of measurement. {hint}")
    return units


def _kind(unit: Any) -> str:
    registry = _registry()
    dimensions = "a ratio" if unit.dimensionless else re.sub(r"[\[\]]", "", str(unit.dimensionality))
    for root, kind in (("bit", "data"), ("radian", "angle")):  # pint gives these no dimension.
        if root in str(registry.get_root_units(unit)[1]):
            return kind if unit.dimensionless else f"{kind} * {dimensions}".replace("* 1 /", "/")
    for kind in ("area", "volume", "speed", "force", "energy", "power", "pressure", "frequency"):
        if unit.dimensionality == registry.get_dimensionality(f"[{kind}]"):
            return kind
    return dimensions


def convert(value: float, from_unit: str, to_unit: str) -> Json:
    """Convert between two units. If a name has several meanings, the first pair that measures the same thing is used.

    The result names the units that were chosen.
    """
    with _lock:
        registry, sources, targets = _registry(), _readings(from_unit), _readings(to_unit)
        economy = registry.Unit("mile_per_gallon").dimensionality
        for source, target in itertools.product(sources, targets):
            try:
                quantity = registry.Quantity(value, source)
                inverse = (source * target).dimensionless
                if inverse and economy in (source.dimensionality, target.dimensionality):
                    quantity = 1 / quantity  # The units are inverses, as mpg and litres per 100 km are.
                elif _kind(source) != _kind(target):
                    continue
                result = float(quantity.to(target).magnitude)
            except (pint.PintError, ArithmeticError, ValueError):
                result = math.nan
            if not math.isfinite(result):
                raise ToolError(f"{value:g} {source} has no value in {target}.")
            if _kind(source) == "temperature" and "degree" in f"{source}{target}":
                result = round(result, 10)  # Subtracting a temperature's offset leaves a rounding error near zero.
            return {"value": tidy(result), "unit": str(target), "from": f"{tidy(float(value), 15)} {source}"}
        raise ToolError(
            f"{sources[0]} measures {_kind(sources[0])} and {targets[0]} measures {_kind(targets[0])}, "
            "so one cannot be converted to the other. Give two units of the same kind."
        )
