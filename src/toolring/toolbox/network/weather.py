"""The weather, from Open-Meteo."""

from ..._util.jsontext import Json, shorten
from ...errors import ToolError
from .download import ask_service

# Our names for Open-Meteo's variables, with their default units.
NOW = {"temperature_c": "temperature_2m", "humidity_percent": "relative_humidity_2m", "wind_kmh": "wind_speed_10m"}
DAILY = {"low_c": "temperature_2m_min", "high_c": "temperature_2m_max", "precipitation_mm": "precipitation_sum"}
# WMO codes. Those of one kind go from light to heavy.
GRADED = {"drizzle": (51, 53, 55), "rain": (61, 63, 65), "snow": (71, 73, 75), "showers": (80, 81, 82)}
SKIES = {
    **dict(enumerate(("clear", "mainly clear", "partly cloudy", "overcast"))),
    **{45: "fog", 48: "freezing fog", 56: "freezing drizzle", 57: "heavy freezing drizzle", 66: "freezing rain"},
    **{67: "heavy freezing rain", 77: "snow grains", 85: "snow showers", 86: "heavy snow showers"},
    **{95: "thunderstorm", 96: "thunderstorm with hail", 99: "thunderstorm with heavy hail"},
    **{codes[at]: grade + kind for kind, codes in GRADED.items() for at, grade in enumerate(("light ", "", "heavy "))},
}


def _name(place: Json) -> str:
    return ", ".join(dict.fromkeys(place[key] for key in ("name", "admin1", "country") if place.get(key)))


def _conditions(values: Json, names: dict[str, str]) -> Json:
    return {"sky": SKIES.get(values["weather_code"])} | {ours: values[theirs] for ours, theirs in names.items()}


async def weather(city: str, geocoding_url: str, forecast_url: str) -> Json:
    city = shorten(city, 200)
    found = await ask_service("Open-Meteo", geocoding_url, {"name": city, "count": 4}) if city else {}
    if not found.get("results"):
        raise ToolError(f'No place called {city!r} was found. Give a town, alone or as in "Lyon, France".')
    place, *others = found["results"]
    query = {"latitude": place["latitude"], "longitude": place["longitude"], "timezone": "auto", "forecast_days": 3}
    for part, names in (("current", NOW), ("daily", DAILY)):
        query[part] = ",".join(["weather_code", *names.values()])
    forecast = await ask_service("Open-Meteo", forecast_url, query)
    now, daily = forecast["current"], forecast["daily"]
    days = (dict(zip(daily, values, strict=True)) for values in zip(*daily.values(), strict=True))
    return {
        "place": _name(place),
        "now": {"local_time": now["time"], **_conditions(now, NOW)},
        "days": [{"date": day["time"], **_conditions(day, DAILY)} for day in days],
        "other_places": [_name(other) for other in others],
        "source": "Open-Meteo.com",
    }
