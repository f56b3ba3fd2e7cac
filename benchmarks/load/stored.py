"""Many conversations at once, with an async tool. Arguments: the client's name, the server's URL and how many."""

import asyncio
import itertools
import json
import ssl
import sys
import tempfile
import threading
import time
from pathlib import Path

from .crowd import peak_megabytes
from .server import allow_many_sockets

TICK_SECONDS = 0.01
PEER_POOLS = 500


async def track(order: str) -> str:
    """Where one order is."""
    await asyncio.sleep(0.05)
    return f"{order} has shipped"


class Ours:
    def __init__(self, url: str, folder: Path) -> None:
        from toolring import Agent, Session

        self.agent = Agent("anthropic:claude-opus-5", tools=[track], base_url=url, api_key="none")
        self.open = lambda order: Session.aopen(folder / "sessions.db", order)

    async def ask(self, order: str) -> str:
        return (await self.agent.arun(order, session=await self.open(order))).text

    async def kept(self, order: str) -> str:
        messages = (await self.open(order)).messages
        return messages[-1].text if len(messages) == 4 else ""


class PydanticAgent:
    def __init__(self, url: str, folder: Path) -> None:
        import httpx2
        from pydantic_ai import Agent
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        def model() -> AnthropicModel:
            client = httpx2.AsyncClient(verify=no_roots, timeout=600)
            provider = AnthropicProvider(base_url=url, api_key="none", http_client=client)
            return AnthropicModel("claude-opus-5", provider=provider)

        # The work of one HTTP pool grows with the square of its requests, and would hide the framework's own.
        no_roots = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.models = itertools.cycle([model() for _ in range(PEER_POOLS)])
        self.agent, self.histories = Agent(tools=[track]), {}

    async def ask(self, order: str) -> str:
        result = await self.agent.run(order, model=next(self.models))
        self.histories[order] = result.all_messages()
        return result.output

    async def kept(self, order: str) -> str:
        messages = self.histories[order]
        return messages[-1].text if len(messages) == 4 else ""


async def watch(figures: dict) -> None:
    """Note the most threads, and how late the event loop is with a short timer."""
    while True:
        began = time.monotonic()
        await asyncio.sleep(TICK_SECONDS)
        figures["stall_s"] = max(figures["stall_s"], time.monotonic() - began - TICK_SECONDS)
        figures["threads"] = max(figures["threads"], threading.active_count())


async def measure(client: Ours | PydanticAgent, count: int) -> dict:
    await client.ask("first")  # What loads on first use is not measured.
    orders, figures = [f"order-{number}" for number in range(count)], {"stall_s": 0, "threads": 0}
    watching = asyncio.create_task(watch(figures))
    began, began_cpu = time.monotonic(), time.process_time()
    answers = await asyncio.gather(*map(client.ask, orders), return_exceptions=True)
    figures |= {"seconds": time.monotonic() - began, "cpu_s": time.process_time() - began_cpu}
    await asyncio.sleep(TICK_SECONDS)  # The last stall counts too.
    watching.cancel()
    figures |= {"conversations": count, "megabytes": peak_megabytes(), "wrong": 0}
    for order, answer in zip(orders, answers, strict=True):
        right = f"{order} | 3 | toolu_{order}: {order} has shipped"
        if answer != right or await client.kept(order) != right:
            figures["wrong"] += 1
            figures.setdefault("first_wrong", repr(answer))
    return figures


async def main(name: str, url: str, count: str) -> None:
    # The store is in the checkout, because the temporary folder may be in memory, where a sync costs nothing.
    (disk := Path(__file__).parents[2] / ".dev").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        client = {"ours": Ours, "pydantic_agent": PydanticAgent}[name](f"{url}/crowd", Path(folder))
        figures = await measure(client, int(count))
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    allow_many_sockets()
    asyncio.run(main(*sys.argv[1:]))
