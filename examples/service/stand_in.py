"""A script in place of a model, so that the service can be tried with no key."""

import asyncio
import itertools
import json
import re

from toolring import Call
from toolring.events import Prompt
from toolring.testing import ScriptedModel, Seen, call


async def reply(seen: Seen) -> str | list[str | Call]:
    await asyncio.sleep(0.5)  # Time to try Stop, or to reload the page.
    asked = seen.prompt.lower()
    order = found[0] if (found := re.search(r"[A-Z]-\d+", seen.prompt.upper())) else None
    if isinstance(seen.messages[-1], Prompt):
        if "issue" in asked:
            return [call("my_issues")] if "my_issues" in seen.tools else "Connect the tracker first."
        if order and "refund" in asked:
            return [call("ask_customer", question="What is wrong with it?")]
        if order:
            return ["I will ask the courier.", call("find_parcel", order=order)]
        return ["Let me look up your orders.", call("list_orders")]
    if not seen.results:  # The courier has answered after the conversation went on.
        return "There is news of your parcel."
    if (result := seen.results[0]).is_error:
        return "That was not done."
    if result.name == "ask_customer":
        return [call("list_orders")]
    if result.name != "list_orders":
        return result.text.splitlines()[-1]
    prices = json.loads(result.text)
    if order in prices:
        return ["I will ask our staff.", call("refund", order=order, dollars=prices[order])]
    return f"Your orders are {', '.join(prices)}. Try: where is {min(prices)}? Or: refund {min(prices)}."


def stand_in() -> ScriptedModel:
    return ScriptedModel(itertools.repeat(reply))
