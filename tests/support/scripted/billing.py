"""A simulated bill: four bytes a token, at claude-opus-5 prices. caching.py has the caches that are not Claude's."""

import hashlib
import json
from dataclasses import dataclass, field

from .caching import Cache, cache_for, marked_parts
from .rules import require

INPUT, OUTPUT = 5e-6, 25e-6  # Dollars a token.
WRITE, LONG_WRITE, READ = 1.25, 2, 0.1  # Times the input price.
BATCH = 0.5  # Times every price.
LOOKBACK, SMALLEST, BREAKPOINTS = 20, 512, 4


def unmarked(blocks):
    return [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks]


@dataclass
class Tokens:
    fresh: int
    written: int
    read: int
    output: int
    is_long: bool = False  # What was written lasts an hour.

    @property
    def prompt(self):
        return self.fresh + self.written + self.read


@dataclass
class Bill:
    dollars: float = 0
    charges: list[Tokens] = field(default_factory=list)
    cached: set[bytes] = field(default_factory=set)

    def charge(self, request, output):
        blocks = request.form.prompt_blocks(request.body)
        digest, size, prefixes = hashlib.sha1(), 0, []
        for block in unmarked(blocks):
            raw = json.dumps(block, sort_keys=True, ensure_ascii=False).encode()
            digest.update(raw)
            size += len(raw)
            prefixes.append((digest.digest(), size // 4))

        if cache := cache_for(request, blocks):
            reachable = prefixes = [(cache.key.encode() + key, tokens) for key, tokens in prefixes]
        else:
            cache = _cache_like_claudes(request, blocks)
            reachable = [prefixes[i] for mark in cache.marks for i in range(max(0, mark - LOOKBACK + 1), mark + 1)]
        read = max((tokens for key, tokens in reachable if key in self.cached), default=0)
        stored = [prefixes[mark] for mark in cache.marks if prefixes[mark][1] >= cache.smallest]
        self.cached.update(key for key, _ in stored)
        written = max([read, *(tokens for _, tokens in stored)]) - read if cache.bills_writes else 0

        fresh = size // 4 - read - written
        is_long = any((block.get("cache_control") or {}).get("ttl") == "1h" for block in blocks)
        dollars = INPUT * (fresh + (LONG_WRITE if is_long else WRITE) * written + READ * read) + OUTPUT * output
        self.dollars += dollars * (BATCH if request.in_batch else 1)
        self.charges.append(Tokens(fresh, written, read, output, is_long))
        return self.charges[-1]


def _cache_like_claudes(request, blocks):
    marks = {i for i, block in enumerate(blocks) if block.get("cache_control")} | marked_parts(blocks, "cache_control")
    implicit = getattr(request.form, "CACHE", None)  # "writes" if they are billed, else "free".
    if implicit or request.body.get("cache_control"):
        marks.add(len(blocks) - 1)
    require(len(marks) <= BREAKPOINTS, f"at most {BREAKPOINTS} blocks may carry cache_control")
    return Cache(marks, SMALLEST, implicit != "free")
