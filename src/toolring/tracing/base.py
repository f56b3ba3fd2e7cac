"""The places where a run can be traced."""

from collections.abc import Awaitable, Sequence
from typing import Protocol, TypeVar

from ..entries import Charge
from ..messages import Call, Reply, Usage
from ..providers.base import Request


class RunSummary(Protocol):
    """What a trace says of a `Result`."""

    @property
    def stop(self) -> str: ...
    @property
    def steps(self) -> int: ...
    @property
    def usage(self) -> Usage: ...
    @property
    def cost(self) -> float | None: ...


R = TypeVar("R", bound=RunSummary)
T = TypeVar("T")


class Tracer:
    """Each method is given work that has not begun, and returns what to await instead. This one adds nothing."""

    def run(self, model: str, work: Awaitable[R]) -> Awaitable[R]:
        return work

    def request(
        self, model: str, request: Request, work: Awaitable[Reply], charges: Sequence[Charge]
    ) -> Awaitable[Reply]:
        """`work` adds to `charges` each attempt that is billed."""
        return work

    def call(self, call: Call, is_known: bool, work: Awaitable[T]) -> Awaitable[T]:
        return work
