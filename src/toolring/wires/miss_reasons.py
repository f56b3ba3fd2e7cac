"""Read why the provider says that a request missed its cache. It says so only to a request that asks."""

import re

# The other values say that there was a hit, or that the provider could not tell.
REASON = re.compile(r"[a-z_]{1,40}_changed|context_compacted")


def miss_reason_in(reply: object) -> str:
    """The provider's own word, from a reply in Anthropic's or OpenAI's form. It is empty if there is none."""
    match reply:
        case {"diagnostics": {"cache_miss_reason": {"type": str(reason)}}} | {
            "prompt_cache_diagnostics": {"type": "cache_miss", "reason": str(reason)}
        } if REASON.fullmatch(reason):
            return reason
    return ""
