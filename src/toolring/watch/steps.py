"""A request's items as a journal's messages, in which each call has one result, and their digests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._util.jsontext import fingerprint
from ..entries import SUPPLIED
from ..messages import NOTHING, Call, Message, Note, Prompt, Reply, Results, Text, ToolResult
from .requests import Item, Said


def unsent(call: Call) -> ToolResult:
    return ToolResult(call.id, call.name, (Text("The program sent no result for this call."),), True, unknown=True)


def steps_of(items: Sequence[Item], before: Sequence[Message] = ()) -> list[Message]:
    """`before` is the history that the provider keeps. A result that answers no call becomes a note."""
    messages = list(before)
    for calls, results, others, reply in _rounds(items, before):
        answers = [_take_result(call, results) or unsent(call) for call in calls]
        messages += [Results(tuple(answers))] if answers else []
        messages += [Note(f"The result of {result.call_id}: {result.text}") for result in results]
        messages += [*others, reply] if reply else others
    return messages


def breaks_of(items: Sequence[Item], before: Sequence[Message] = ()) -> list[str]:
    """The calls that have no result and the results that have no call, in words."""
    breaks = []
    for calls, results, _, _ in _rounds(items, before):
        missing = [call for call in calls if not _take_result(call, results)]
        breaks += [f'The call "{call.id}" has no result. [missing-result]' for call in missing]
        breaks += [f'The result for "{result.call_id}" answers no call. [orphaned-result]' for result in results]
    return breaks


def _rounds(
    items: Sequence[Item], before: Sequence[Message]
) -> Iterator[tuple[list[Call], list[ToolResult], list[Prompt | Note], Reply | None]]:
    """For each stretch between replies: the calls before it, its results, its other messages, and the next reply."""
    calls = last.calls if before and isinstance(last := before[-1], Reply) else []
    results: list[ToolResult] = []
    others: list[Prompt | Note] = []
    for item in items:
        if isinstance(item, ToolResult):
            results.append(item)
        elif not isinstance(item, Said):
            others.append(item)
        elif item.parts:
            yield calls, results, others, (reply := Reply(tuple(item.parts), source=SUPPLIED))
            calls, results, others = reply.calls, [], []
    yield calls, results, others, None


def _take_result(call: Call, results: list[ToolResult]) -> ToolResult | None:
    for at, result in enumerate(results):
        if result.call_id in (call.id, call.name):
            return replace(results.pop(at), call_id=call.id, name=call.name, parts=result.parts or (Text(NOTHING),))
    return None


def digest(message: Message) -> int:
    """Equal, within this process, for messages that say the same. Ids, thinking and a reply's spacing do not count."""
    if isinstance(message, Reply):
        calls = [(call.name, fingerprint(call.arguments)) for call in message.calls]
        return hash(("reply", "".join(message.text.split()), *calls))
    if isinstance(message, Results):
        return hash(("results", *(result.parts for result in message.results)))
    return hash(("prompt", message.parts))


def call_ids(message: Message) -> tuple[str, ...]:
    return tuple(call.id for call in message.calls) if isinstance(message, Reply) else ()
