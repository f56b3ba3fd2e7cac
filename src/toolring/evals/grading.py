"""Whether what a model did is what its case asked for."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

from .._util.jsontext import Json, dumps, fingerprint, shorten
from ..entries import ApprovalAsked, CallStarted, Decided, Entry
from ..messages import RESULT_READER, Reply, ToolResult
from ..tools.tool import traits_of
from .cases import Case, Expected
from .patterns import with_defaults
from .typed_output import value_of

NO_TOOL = "(no tool)"


@dataclass(frozen=True)
class Made:
    """A call that the model made."""

    name: str
    arguments: Json
    ran: bool  # It ran, or was put to a reviewer. False: it was refused, as for wrong arguments.
    result: str = ""
    is_error: bool = False

    def __str__(self) -> str:
        return shorten(f"{self.name} {dumps(self.arguments)}", 120)


def calls_in(entries: Iterable[Entry]) -> list[Made]:
    entries = list(entries)
    asked = {e.call.id: e.call for e in reversed(entries) if isinstance(e, ApprovalAsked)}
    edited = {e.call_id for e in entries if isinstance(e, Decided) and e.arguments is not None}
    # A reviewer's arguments are not the model's, which are the ones to judge.
    valid = asked | {e.call.id: e.call for e in entries if isinstance(e, CallStarted) and e.call.id not in edited}
    results = {e.call_id: (e.text, e.is_error) for e in entries if isinstance(e, ToolResult)}
    calls = [valid.get(call.id, call) for e in entries if isinstance(e, Reply) for call in e.calls]
    outcomes = [(call, *results.get(call.id, ("", True))) for call in calls]
    # A call that is answered from its tool's cache has a result, and no start.
    return [Made(c.name, c.arguments, c.id in valid or not failed, text, failed) for c, text, failed in outcomes]


def grade(case: Case, calls: list[Made], answer: str, files: dict[str, bytes], stop: str) -> list[str]:
    """The reasons why the run fails. With none, it passes."""
    faults = [] if stop == "done" else [f"it stopped early ({stop})"]
    wanted = case.calls or []
    fits = [[at for at, made in enumerate(calls) if _fits(case, one, made)] for one in wanted]
    owners = paired([sorted(places, key=lambda at: calls[at].is_error) for places in fits])
    if missing := [one.shown for number, one in enumerate(wanted) if number not in owners.values()]:
        faults.append(f"expected {' and '.join(missing)}, but got {_listed(calls)}")
    elif case.ordered and not _in_order(fits):
        faults.append(f"the calls are out of order: {_listed(calls)}")
    if unwanted := [
        made for made in calls if (case.calls == [] and made.name != RESULT_READER) or made.name in case.never
    ]:
        faults.append(f"it should not have called {_listed(unwanted)}")
    faults += _changes(case, calls, owners)
    faults += [f"the answer fails {e.shown}: {shorten(answer, 120)!r}" for e in case.answer if not e.test(answer)]
    if case.output and not case.output.test(value_of(answer)):
        faults.append(f"the output should be {shorten(case.output.shown, 200)}, but is {shorten(answer, 200)}")
    if case.files_after is not None:
        for path, expected in case.files_after.items():
            text = files[path].decode(errors="replace") if path in files else None
            if not expected.test(text):
                faults.append(f"{path} should be {expected.shown}, but is {'missing' if text is None else dumps(text)}")
        others = sorted((files.keys() | case.files.keys()) - case.files_after.keys())
        faults += [f"{path} was changed unasked" for path in others if files.get(path) != case.files.get(path)]
    return [shorten(fault, 500) for fault in faults]


def paired(fits: list[list[int]]) -> dict[int, int]:
    """Give as many expectations as possible a call of their own, from those that fit it. By call."""
    owners: dict[int, int] = {}

    def place(number: int, tried: set[int]) -> bool:
        for at in fits[number]:
            if at not in tried:
                tried.add(at)
                if at not in owners or place(owners[at], tried):
                    owners[at] = number
                    return True
        return False

    for number in range(len(fits)):
        place(number, set())
    return owners


def mix_ups(case: Case, calls: list[Made]) -> list[tuple[str, str]]:
    """Pairs of the tool that was expected, and the one that was taken in its place."""
    wanted, taken = dict.fromkeys(one.tool for one in case.calls or ()), dict.fromkeys(made.name for made in calls)
    missed, extra = [name for name in wanted if name not in taken], [name for name in taken if name not in wanted]
    return list(zip_longest(missed, extra if case.calls == [] else extra[: len(missed)], fillvalue=NO_TOOL))


def _fits(case: Case, expected: Expected, made: Made) -> bool:
    is_it = made.ran and made.name == expected.tool
    return is_it and expected.test(with_defaults(made.arguments, case.tools[made.name].schema))


def _in_order(fits: list[list[int]]) -> bool:
    last: float = -1
    for places in fits:
        last = min((at for at in places if at > last), default=float("inf"))
    return last != float("inf")


def _changes(case: Case, calls: list[Made], asked: dict[int, int]) -> list[str]:
    done = [(at, made) for at, made in enumerate(calls) if made.ran and not made.is_error]
    keys = {at: fingerprint([made.name, made.arguments]) for at, made in done}
    seen, faults = {key for at, key in keys.items() if at in asked}, []
    for at, made in done:
        tool = case.tools.get(made.name)
        if tool and (tool.writes or tool.approval) and at not in asked:
            if keys[at] in seen:
                faults.append(f"a change was made twice: {made}")
            elif (
                case.files_after is None or not traits_of(tool).undoable
            ):  # Otherwise the files are judged, by any route.
                faults.append(f"a change was not asked for: {made}")
            seen.add(keys[at])
    return list(dict.fromkeys(faults))


def _listed(calls: list[Made]) -> str:
    return ", ".join(f"{made}{'' if made.ran else ' (refused)'}" for made in calls[:6]) or "no call"
