"""Gateways that refuse a history which the API behind them would take, each in the words of a real one.

A client cannot know that it speaks to such a gateway until it is refused. So a refusal is no fault, and is counted.
"""

import json
import re
from functools import partial

from .model import Model
from .script import Failure


def past_calls(request):
    """Each call in the history as (id, name, its whole form), on any wire."""
    for message in request.messages:
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        for one in (message, *blocks, *message.get("tool_calls", ())):
            if one.get("type") in ("tool_use", "function_call") or "function" in one:
                yield one.get("call_id") or one.get("id"), one.get("function", one)["name"], one


def needing_tools(message, request, own_ids):
    return not request.body.get("tools") and any(past_calls(request)) and Failure(400, message=message)


def refusing_none(status, message, request, own_ids):
    return request.choice == "none" and Failure(status, message=message)


def dropping_tools_for_none(request, own_ids):
    has_no_tools = request.choice == "none" or not request.body.get("tools")
    return has_no_tools and any(past_calls(request)) and Failure(400, message=TOOL_CONFIG)


def knowing_only_declared_tools(request, own_ids):
    name = next((name for _, name, _ in past_calls(request) if name not in request.tools), None)
    return name and Failure(400, message=f"Tool '{name}' not found in provided tools")


def with_ids_like(pattern, message, request, own_ids):
    wrong = [id for id, _, _ in past_calls(request) if id not in own_ids and not re.fullmatch(pattern, id)]
    return wrong and Failure(400, message=message.format(id=wrong[0]))


def wanting_signatures(request, own_ids):
    is_unsigned = any(id not in own_ids for id, _, _ in past_calls(request))
    return is_unsigned and Failure(400, message="Function call is missing a thought_signature in functionCall parts.")


def behind_openrouter(rule, request, own_ids):
    """The provider's own words are only in the error's metadata."""
    failure = rule(request, own_ids)
    raw = failure and json.dumps({"error": {"message": failure.message}})
    return failure and Failure(400, message="Provider returned error", more={"metadata": {"raw": raw}})


TOOL_CONFIG = "The toolConfig field must be defined when using toolUse and toolResult content blocks."
LITELLM = "litellm.UnsupportedParamsError: Bedrock doesn't support "
CLAUDE_ID = partial(with_ids_like, r"[\w-]+", "messages.1.content.0.tool_use.id: String should match pattern")
RULES = {
    "litellm without tools": partial(needing_tools, LITELLM + "tool calling without `tools=` param specified."),
    "bedrock without tools": partial(needing_tools, TOOL_CONFIG),
    "no reason without tools": partial(needing_tools, "Improperly formed request."),
    "litellm with none": partial(refusing_none, 400, LITELLM + "tool_choice=none."),
    "openrouter with none": partial(
        refusing_none, 404, "No endpoints found that support the provided 'tool_choice' value."
    ),
    "bedrock with none": dropping_tools_for_none,
    "undeclared tools": knowing_only_declared_tools,
    "claude's ids": CLAUDE_ID,
    "claude's ids on openrouter": partial(behind_openrouter, CLAUDE_ID),
    "mistral's ids": partial(
        with_ids_like, r"[A-Za-z0-9]{9}", "Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
    ),
    "gemini's signatures": wanting_signatures,
}


class Gateway(Model):
    """`serve(script, wire, kind=Gateway, rule=...)`, with a key of `RULES`."""

    def __init__(self, script, wire, root, *, rule, **options):
        super().__init__(script, wire, root, **options)
        self.refusals = 0
        self._rule, self._own_ids = RULES[rule], set()

    def _advance(self, request):
        if failure := self._rule(request, self._own_ids):
            self.refusals += 1
            return failure
        return super()._advance(request)

    def _with_id(self, call):
        self._own_ids.add((call := super()._with_id(call)).id)
        return call
