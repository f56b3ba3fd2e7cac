"""A script in place of a model, so that the service can be tried with no key."""

import asyncio
import itertools
import re

from toolring import Call
from toolring.events import Prompt
from toolring.testing import ScriptedModel, Seen, call


async def reply(seen: Seen) -> str | list[str | Call]:
    await asyncio.sleep(1)  # Time to try Stop, or to reload the page.
    if seen.results and not isinstance(seen.messages[-1], Prompt):
        result = seen.results[0]
        if result.is_error:
            return "Nothing was refunded."
        return result.text if result.name == "refund" else f"Your orders are {result.text}. Try: refund A-1001."
    if order := re.search(r"[A-Z]-\d+", seen.prompt.upper()):
        return ["I can refund that order once you confirm.", call("refund", order=order[0])]
    return ["Let me look up your orders.", call("list_orders")]


def stand_in() -> ScriptedModel:
    return ScriptedModel(itertools.repeat(reply))
