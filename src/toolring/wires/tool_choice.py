"""What the adapters share to make a model call a tool, and to stop making it.

A request's own `tool_choice` is neutral, and each adapter spells it. The user's settings may also hold a choice, in
any wire's spelling. If that forces a call and were sent at every step, the model could never answer.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._util.jsontext import Json
from ..messages import Note
from .request import Request

# The settings that hold a choice, and those within which one may stand.
CHOICES = ("tool_choice", "toolChoice", "function_call", "function_calling_config", "functionCallingConfig")
HOLDERS = ("extra_body", "generation_config", "generationConfig", "tool_config", "toolConfig", "options", "google")
MODES = ("auto", "none", "required")  # Any other neutral choice is a tool's name.
FREE_MODES = ("auto", "none", "validated")
# These answer a forced request with a 400. A cloud or a gateway may put a prefix before the name.
REFUSING_MODELS = re.compile(r"claude-((opus|sonnet)-5[-.][5-9]|fable-5[-.][1-9])(?!\d)")


def settings_for(request: Request, settings: Json, has_tools: bool) -> Json:
    """Return the settings as this request may carry them."""
    sent = {}
    for name, value in settings.items():
        if name in HOLDERS and isinstance(value, dict) and value:
            if inner := settings_for(request, value, has_tools):
                sent[name] = inner
        elif name not in CHOICES:
            sent[name] = value
        # The request's own choice comes first, and the APIs refuse a choice without tools.
        elif has_tools and not request.tool_choice:
            if request.may_force or not _forces(value):
                sent[name] = value
            elif rest := _unforced(value):
                sent[name] = rest
    return sent


def forced_by(settings: Json) -> str | None:
    """Return the name of the tool that the settings force, or "required" if they force any, or else None."""
    for choice in filter(_forces, _choices(settings)):
        named = choice.get("function", choice) if isinstance(choice, dict) else None
        return str(named.get("name", "required")) if isinstance(named, dict) else "required"
    return None


def demand(choice: str) -> str:
    """Return a choice in words, for a model that cannot be held to it."""
    if choice == "none":
        return "Answer without calling a tool."
    return f"Call {'a tool' if choice == 'required' else choice} before you answer."


def with_demand(request: Request) -> Request:
    """Return the request with its choice in words at the end, and with a memo of its own."""
    if not request.tools or request.tool_choice is None or request.tool_choice == "auto":
        return request
    return replace(request, messages=[*request.messages, Note(demand(request.tool_choice))], memo={})


def narrowed(request: Request) -> Request:
    """Return the request with only the tools that its choice allows, for a server that would ignore the choice."""
    if request.tool_choice in (None, "auto", "required"):
        return request
    tools = tuple(tool for tool in request.tools if request.forces and tool.name == request.tool_choice)
    return replace(request, tools=tools, tool_choice="required" if tools else "none", memo={})


def _choices(settings: Json) -> Iterator[Any]:
    for name, value in settings.items():
        if name in CHOICES:
            yield value
        elif name in HOLDERS and isinstance(value, dict):
            yield from _choices(value)


def _forces(choice: Any) -> bool:
    """Any choice forces unless it is known not to, so that a new spelling cannot bring the endless calls back."""
    if isinstance(choice, dict):
        choice = choice.get("allowed_tools", choice)
    mode = (choice.get("mode") or choice.get("type")) if isinstance(choice, dict) else choice
    return bool(choice) and not (isinstance(mode, str) and mode.lower() in FREE_MODES)


def _unforced(choice: Any) -> Json | None:
    """Return what a forcing choice says besides: Anthropic's one call at a time, or OpenAI's list of allowed tools."""
    match choice:
        case {"disable_parallel_tool_use": one_at_a_time}:
            return {"type": "auto", "disable_parallel_tool_use": one_at_a_time}
        case {"type": "allowed_tools", "allowed_tools": dict(allowed)}:
            return {**choice, "allowed_tools": allowed | {"mode": "auto"}}
        case {"type": "allowed_tools"}:
            return {**choice, "mode": "auto"}
    return None
