"""Play recorded traffic of hosted services into toolring's adapters, over loopback, and report each problem."""

import argparse
import asyncio
import os
import subprocess
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

from aiohttp import web

from . import recordings
from .checks import Player, problems_of
from .readings import Readers

COLUMNS = ("recordings", "streams", "errors", "follow-ups", "problems")


async def play(found: list[recordings.Recording]) -> int:
    """Print each problem and a table by host, and return the number of recordings with problems."""
    player = Player()
    runner = web.ServerRunner(web.Server(player))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    readers, table = Readers(url), defaultdict(Counter)
    for one in found:
        try:
            problems = await problems_of(one, player, url, readers)
        except Exception as error:
            problems = [f"The replay raised {error!r:.200}"]
        if problems:
            print(f"{one.name} ({one.wire})", *problems, sep="\n    ")
        facts = (True, one.is_stream, one.status != 200, one.accepted_next, problems)
        table[one.wire, one.host].update(name for name, fact in zip(COLUMNS, facts, strict=True) if fact)
    await runner.cleanup()
    print(f"{'wire':12}{'host or package':52}", *(f"{name:>10}" for name in COLUMNS))
    for (wire, host), counts in sorted(table.items()):
        print(f"{wire:12}{host:52}", *(f"{counts[name]:10}" for name in COLUMNS))
    return sum(counts["problems"] for counts in table.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev.py replay", description=__doc__)
    parser.add_argument("git_dirs", nargs="+", metavar="GIT_DIR", help="a clone of pydantic/pydantic-ai or vercel/ai")
    found = []
    for given in parser.parse_args().git_dirs:
        inner = Path(given, ".git")
        try:
            here = list(recordings.read(str(inner) if inner.exists() else given))
        except subprocess.CalledProcessError as error:
            parser.error(f"cannot read {given}: {error.stderr.strip()}")
        if not here:
            parser.error(f"{given} holds no recordings")
        found += here
    os.environ["no_proxy"] = "127.0.0.1"  # The SDKs would send even loopback requests to a proxy.
    warnings.simplefilter("ignore")  # They also warn about every member that their types lack.
    failed = asyncio.run(play(found))
    print(f"{len(found)} recordings, {failed} with problems")
    sys.exit(1 if failed else 0)


main()
