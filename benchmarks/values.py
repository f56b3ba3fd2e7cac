"""The CPU time to turn a returned value into text, beside pydantic-core's own: `python benchmarks/values.py`."""

import datetime
import functools
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from toolring import Image
from toolring.values import parts_of

ROWS = 10_000


@dataclass
class Record:
    id: int
    name: str
    score: float
    tags: list[str]


class Model(BaseModel):
    id: int
    name: str
    score: float
    tags: list[str]


def milliseconds(write: Callable[[Any], object], value: Any) -> float:
    return min(timeit.repeat(functools.partial(write, value), timer=time.process_time, number=1, repeat=7)) * 1000


def main() -> None:
    rows = [{"id": n, "name": f"row {n}", "score": n / 7, "tags": ["a", "b"]} for n in range(ROWS)]
    models = [Model(**row) for row in rows]
    values = {
        "dicts": rows,
        "dicts with dates": [row | {"on": datetime.date(2026, 1, 31)} for row in rows],
        "dataclasses": [Record(**row) for row in rows],
        "models": models,
        "models and an image": {"rows": models, "chart": Image(b"GIF89a")},
    }
    print(f"{f'{ROWS:,} rows of':<22}toolring  pydantic-core")
    for name, value in values.items():
        ours, theirs = milliseconds(parts_of, value), milliseconds(to_json, value)
        print(f"{name:<20}{ours:>7.1f} ms{theirs:>12.1f} ms{ours / theirs:>7.1f}x")


if __name__ == "__main__":
    main()
