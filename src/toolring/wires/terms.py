"""Read a request's tier, region and paid tools, under each of the names that hosts give them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._util.jsontext import Json
from ..messages import Terms

UNSAID = Terms(is_assumed=True)  # What a reader starts with.
STANDARD_TIERS = ("default", "standard", "standard_only", "on_demand")
ANYWHERE = ("global", "not_available")
# These items of the Responses API run in the client, or cost only their tokens.
FREE_CALLS = ("function", "custom_tool", "computer", "local_shell", "apply_patch", "mcp", "tool_search")


def terms_in(*holders: object, known: Terms = UNSAID) -> Terms:
    """Add to `known` what these parts of a request or a response say, such as its body and its usage."""
    for holder in holders:
        if not isinstance(holder, dict):
            continue
        if holder.get("speed") == "fast":
            known = replace(known, tier="fast", is_assumed=False)
        elif (tier := _word(holder.get("service_tier"))) not in ("", "auto") and known.tier != "fast":
            known = replace(known, tier="" if tier in STANDARD_TIERS else tier, is_assumed=False)
        elif holder.get("speed") == "standard":
            known = replace(known, is_assumed=False)
        if (region := _word(holder.get("inference_geo"))) and region not in ANYWHERE:
            known = replace(known, region=region)
        if uses := _counted_uses(holder):
            known = with_uses(known, uses)
    return known


def asked_terms(body: Json) -> Terms:
    """The terms that a request's body asks for."""
    asked = terms_in(body)
    return Terms(asked.tier, asked.region, is_assumed=bool(asked.tier))


def with_uses(terms: Terms, uses: dict[str, int]) -> Terms:
    """Counts are running totals, so each replaces an earlier one."""
    return replace(terms, tool_uses=tuple(sorted((dict(terms.tool_uses) | uses).items())))


def paid_calls(items: Iterable[Json]) -> Counter[str]:
    """Count the calls that have a fee among the items of a reply of the Responses API."""
    uses = Counter[str]()
    for item in items:
        tool, _, ending = _word(item.get("type")).rpartition("_")
        if ending != "call" or tool in FREE_CALLS:
            continue
        only_reads_a_page = tool == "web_search" and _type_of(item.get("action")) in ("open_page", "find_in_page")
        runs_in_client = tool == "shell" and _type_of(item.get("environment")) in (None, "local")
        if not (only_reads_a_page or runs_in_client):
            uses[tool] += 1
    return uses


def _counted_uses(usage: Json) -> dict[str, int]:
    counts: list[tuple[object, object]] = []
    if isinstance(anthropic := usage.get("server_tool_use"), dict):
        counts += [(name.removesuffix("_requests"), count) for name, count in anthropic.items()]
    if isinstance(gemini := usage.get("grounding_tool_count"), list):
        counts += [(one.get("type"), one.get("count")) for one in gemini if isinstance(one, dict)]
    uses = {_word(name).replace("google_search", "web_search"): n for name, n in counts if type(n) is int and n > 0}
    return {name: min(n, 10**6) for name, n in uses.items() if name not in ("", "web_fetch", "tool_search")}


def _type_of(value: Any) -> Any:
    return value.get("type") if isinstance(value, dict) else None


def _word(value: object) -> str:
    """These words are stored and shown, so anything but a short name is passed over."""
    return value.lower() if isinstance(value, str) and re.fullmatch(r"[\w.-]{1,40}", value, re.ASCII) else ""
