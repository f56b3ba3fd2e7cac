"""CPU a step, early and late in a long session. Arguments: "ours" or "bytes_only", and the server's URL."""

import asyncio
import functools
import json
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
from referee import workloads

from toolring import Agent, Session

from .server import LONG_STEPS

SPAN = 200  # The steps at each end that are compared.
PIECE = 2**19  # asyncio would copy what the socket cannot take at once, and so flatter us with a slow baseline.
IN_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None  # Waiting for a disk adds minutes, and little CPU.


async def ours(url: str) -> list[float]:
    clock = []

    @functools.wraps(workloads.fetch)
    def fetch(name, tokens):
        clock.append(time.process_time())
        return workloads.fetch(name, tokens)

    tools = [fetch, *workloads.TOOLS[1:]]
    settings = {"max_steps": 9999, "clearing": False}  # Every result stays, so that the requests grow.
    agent = Agent("anthropic:claude-opus-5", tools=tools, base_url=f"{url}/long", api_key="none", **settings)
    with tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder:
        result = await agent.arun("Go.", session=Session.open(f"{folder}/sessions.db", "long"))
    if result.text != "done" or len(clock) != LONG_STEPS:
        sys.exit(f"it stopped after {len(clock)} calls with {result.stop}: {result.text}")
    return clock


async def pieces(body: memoryview):
    for start in range(0, len(body), PIECE):
        yield body[start : start + PIECE]


async def bytes_only(url: str) -> list[float]:
    """Post as many bytes as each request of `ours` had, through the same HTTP library, and do nothing else."""
    clock = []
    async with aiohttp.ClientSession() as http:
        async with http.get(f"{url}/report") as response:
            sizes = (await response.json())["sizes"][:LONG_STEPS]
        filler = memoryview(b"~" * max(sizes))
        for size in sizes:
            data = filler[:size] if size <= PIECE else pieces(filler[:size])
            async with http.post(f"{url}/sink", data=data, headers={"content-length": str(size)}) as response:
                await response.read()
            clock.append(time.process_time())
    return clock


def main(client: str, url: str) -> None:
    clock = asyncio.run({"ours": ours, "bytes_only": bytes_only}[client](url))
    early, late = clock[SPAN] - clock[0], clock[-1] - clock[-1 - SPAN]
    print(json.dumps({"early_ms": 1000 * early / SPAN, "late_ms": 1000 * late / SPAN}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
