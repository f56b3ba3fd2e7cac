"""A case: the tools that a client offers, the script that the model plays, and what must hold."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

RAN: list[str] = []  # names of the tools that ran in this process, where a case cares


@dataclass
class Case:
    script: Callable[..., Any]
    wires: tuple[str, ...]
    tools: list[Callable[..., Any]]
    prompts: tuple[str, ...] = ("Go.",)
    answers: bool = True  # the last prompt must be answered "done"; False: any ending but a hang
    never_runs: str = ""  # a tool that must not have run
    most_requests: int | None = None
    max_steps: int | None = None  # None: the client's default
    answer: str = "done"  # how the last reply of a billed or timed run ends


def case(wires: str, tools: Iterable[Callable[..., Any]], **rest: Any) -> Callable[..., Case]:
    return lambda script: Case(script, tuple(wires.split()), list(tools), **rest)


def load(suite: str) -> dict[str, Case]:
    """The cases of "faults" or "workloads", by name."""
    module = importlib.import_module(f".{suite}", __package__)
    return {name: found for name, found in vars(module).items() if isinstance(found, Case)}


def find(suite: str, name: str) -> Case:
    """A case of one of those suites. Or `suite` is the file of a recorded conversation, and `name` is its reader."""
    if suite.endswith(".json"):
        return importlib.import_module(".recorded", __package__).case_of(suite, name)
    return load(suite)[name]
