"""Which prefixes a host caches when it is not Claude's marks that decide. The model's name says which host it is."""

import re
from typing import NamedTuple

from .rules import require

BREAKPOINT = "prompt_cache_breakpoint"


class Cache(NamedTuple):
    marks: set[int]  # The blocks at which a prefix is stored. Any stored prefix is read, however far back it ends.
    smallest: int  # Tokens.
    bills_writes: bool = False
    key: str = ""  # Requests share a cache only if they have the same one.


def marked_parts(blocks, field):
    """The places of the messages in which a part has this field."""
    parts = ((at, part) for at, b in enumerate(blocks) if isinstance(b.get("content"), list) for part in b["content"])
    return {at for at, part in parts if field in part}


def cache_for(request, blocks):
    """None: the wire's own rule holds."""
    model, key = request.body.get("model", ""), request.body.get("prompt_cache_key", "")
    marks, every = marked_parts(blocks, BREAKPOINT), set(range(len(blocks)))
    if re.search(r"gpt-(5\.[6-9]|[6-9])", model):
        is_implicit = request.body.get("prompt_cache_options", {}).get("mode") != "explicit"
        return Cache(marks | ({len(blocks) - 1} if is_implicit else set()), 1024, True, key)
    require(not marks, f"{BREAKPOINT} is not supported on this model")
    if "gpt-" in model:
        return Cache(every, 1024, key=key)
    if re.search(r"gemini-(3\.[5-9]|4-argon)", model):
        return Cache(every, 4096)
    # These two route a request by its key. With none a hit is a matter of luck, and here there is none.
    if "grok" in model and request.wire == "openai-chat":
        require(not key, "Chat Completions takes its cache key as the header x-grok-conv-id")
        key = request.headers.get("x-grok-conv-id", "")
    if "grok" in model or "mistral" in model:
        return Cache(every if key else set(), 64, key=key)
    return None
