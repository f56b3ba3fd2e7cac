"""The flags with which `run` answers the calls that wait."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import click

from ..session import Session
from .questions import arguments_from
from .settings import together

answer_options = together(
    click.option("--approve", metavar="ID", multiple=True, help="Approve this waiting call."),
    click.option("--edit", metavar="ID=JSON", multiple=True, help="Approve it with these arguments instead."),
    click.option("--deny", metavar="ID", multiple=True, help="Refuse this waiting call."),
    click.option("--reason", metavar="TEXT", default="", help="What the model is told with --deny."),
    click.option("--answer", metavar="ID=TEXT", multiple=True, help="Give this waiting call its result."),
)


@dataclass(frozen=True)
class Answers:
    approve: tuple[str, ...]
    edit: tuple[str, ...]
    deny: tuple[str, ...]
    answer: tuple[str, ...]
    reason: str
    by: str | None

    def __bool__(self) -> bool:
        return bool(self.approve or self.edit or self.deny or self.answer)

    def give_to(self, session: Session) -> None:
        """A decision can be changed and a result cannot, so results go last, and among them the doubtful ids first."""
        kinds = {call.id: call.kind for call in session.pending}
        edits = [(id, arguments_from(text)) for id, text in _pairs(self.edit, "--edit ID=JSON", kinds.keys())]
        results = _pairs(self.answer, "--answer ID=TEXT", kinds.keys())
        named = Counter([*set(self.approve), *set(self.deny), *(id for id, _ in [*edits, *results])])
        if twice := [id for id, count in named.items() if count > 1]:
            raise click.UsageError(f"{twice[0]} is given more than one answer.")
        for id in self.deny:
            session.deny(id, self.reason, by=self.by)
        for id in self.approve:
            session.approve(id, by=self.by)
        for id, arguments in edits:
            session.approve(id, arguments=arguments, by=self.by)
        for id, text in sorted(results, key=lambda pair: kinds.get(pair[0]) == "result"):
            session.answer(id, text)


def _pairs(given: tuple[str, ...], form: str, waiting: Collection[str]) -> list[tuple[str, str]]:
    """A provider may put = in an id, so the ids that wait are tried first."""
    pairs = []
    for one in given:
        id = max((id for id in waiting if one.startswith(f"{id}=")), key=len, default=one.partition("=")[0])
        if not id or id == one:
            raise click.UsageError(f"Write {form}.")
        pairs.append((id, one[len(id) + 1 :]))
    return pairs
