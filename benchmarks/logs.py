"""Compare `toolring cost FILE` with each log's own token counts, and with ccusage.

usage: python benchmarks/logs.py CCUSAGE FOLDER...

The own count shares no code with toolring. For Claude Code it is the sum of each `message.id`'s fullest usage, and for
Codex the last running total.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from toolring.transcripts import files
from toolring.transcripts.saved import bill_of_saved

CLAUDE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
CODEX = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
CCUSAGE = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens")


def with_cache(counts, names):
    fresh, output, read, written = (counts.get(name) or 0 for name in names)
    return fresh + read + written, output, read, written


def own_count(data):
    """The program, and its tokens: in, out, read from the cache and written to it."""
    replies, totals = {}, None
    for number, row in enumerate(data.split(b"\n")):
        with suppress(ValueError):
            match line := json.loads(row):
                case {"type": "assistant", "message": {"usage": dict(usage)} as message}:
                    id, counts = message.get("id") or line.get("uuid") or number, with_cache(usage, CLAUDE)
                    if counts[0] and counts[1] >= replies.get(id, counts)[1]:
                        replies[id] = counts
                case {"payload": {"info": {"total_token_usage": dict(usage)}}} if usage.get("input_tokens"):
                    totals = tuple(usage.get(name, 0) for name in CODEX)
    return ("claude", tuple(map(sum, zip(*replies.values(), strict=True)))) if replies else ("codex", totals)


def by_ccusage(ccusage, program, path):
    with tempfile.TemporaryDirectory() as home:
        (folder := Path(home, "projects/p" if program == "claude" else "sessions")).mkdir(parents=True)
        shutil.copy(path, folder)
        env = {"PATH": os.environ["PATH"]} | dict.fromkeys(("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"), home)
        ran = subprocess.run(
            [ccusage, program, "daily", "--json", "--offline"], env=env, capture_output=True, check=True
        )
    totals = json.loads(ran.stdout)["totals"]
    return with_cache(totals, CCUSAGE), totals.get("totalCost", totals.get("costUSD"))


def main(ccusage, *folders):
    logs = {path.read_bytes(): path for folder in folders for path in sorted(Path(folder).rglob("*.jsonl"))}
    tally = Counter()
    for data, path in logs.items():
        program, own = own_count(data)
        if not own:
            continue
        with path.open("rb") as stream:
            saved = files.read(stream)
        bill, (theirs, dollars) = bill_of_saved(saved.conversation, saved.lines), by_ccusage(ccusage, program, path)
        ours = tuple(getattr(bill.usage, f"{kind}_tokens") for kind in ("input", "output", "cache_read", "cache_write"))
        is_priced = bool(ours == theirs and bill.total and dollars)
        facts = {"logs": True, "toolring equals own": ours == own, "ccusage equals own": theirs == own}
        facts |= {"both priced": is_priced, "same dollars": is_priced and abs(bill.total - dollars) < 1e-6}
        tally.update((program, fact) for fact, holds in facts.items() if holds)
        if not ours == own == theirs:
            print(path, f"own {own}, toolring {ours}, ccusage {theirs}")
    for (program, fact), count in sorted(tally.items()):
        print(f"{program}: {fact}: {count}")


if __name__ == "__main__":
    main(*sys.argv[1:])
