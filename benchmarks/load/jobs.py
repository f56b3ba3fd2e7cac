"""A map of three-step jobs. Arguments: the client's name, the server's URL, a folder, how many, and `batch` or not."""

import asyncio
import json
import os
import ssl
import sys
import time
from pathlib import Path

from .crowd import peak_megabytes

CONCURRENCY = 20
SYSTEM = "You settle suppliers' invoices. " + "Look the invoice up, check it against the order, and pay it once. " * 60


def tools_for(folder: Path) -> list:
    ledger = os.open(folder / "effects", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    async def look_up(invoice: str) -> str:
        """An invoice's lines."""
        return "".join(f"{invoice}, line {line}: 12 boxes of paper at $4.10, delivered.\n" for line in range(8))

    async def pay(invoice: str) -> str:
        """Pay an invoice."""
        os.write(ledger, f"{invoice}\n".encode())
        return f"{invoice} is paid."

    return [look_up, pay]


def prompt_for(invoice: str) -> str:
    return f"{invoice} has come from a supplier of office goods. " + "Settle it if it matches what was delivered. " * 4


class Ours:
    def __init__(self, url: str, folder: Path, batch: bool) -> None:
        from toolring import Agent, tool

        look_up, pay = tools_for(folder)
        settings = {"system": SYSTEM, "base_url": url, "api_key": "none", "poll_seconds": 0.2}
        tools = [tool(idempotent=True)(look_up), tool(writes=True)(pay)]
        self.agent = Agent("anthropic:claude-opus-5", tools=tools, **settings)
        self.options = {"store": folder / "jobs.db", "id": "invoices", "concurrency": CONCURRENCY, "batch": batch}

    async def run(self, invoices: list[str]) -> None:
        self.results = await self.agent.amap({invoice: prompt_for(invoice) for invoice in invoices}, **self.options)

    def report(self) -> dict:
        results = self.results.items()
        return {
            "wrong": sum(not getattr(result, "text", "").startswith(f"{key} ") for key, result in results),
            "unknown": [key for key, result in results if getattr(result, "unknown", None)],
            "dollars": sum(getattr(result, "cost", 0) for _, result in results),
        }


class PydanticAgent:
    def __init__(self, url: str, folder: Path, batch: bool) -> None:
        import httpx2
        from pydantic_ai import Agent
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        def model() -> AnthropicModel:
            client = httpx2.AsyncClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), timeout=600)
            provider = AnthropicProvider(base_url=url, api_key="none", http_client=client)
            return AnthropicModel("claude-opus-5", provider=provider)

        self.models = [model() for _ in range(CONCURRENCY)]  # One shared HTTP pool would cost it more.
        caching = {"anthropic_cache": True, "anthropic_cache_instructions": True}
        self.agent = Agent(instructions=SYSTEM, tools=tools_for(folder), model_settings=caching)

    async def run(self, invoices: list[str]) -> None:
        self.answers, left = {}, iter(invoices)

        async def work(model) -> None:
            for invoice in left:
                self.answers[invoice] = (await self.agent.run(prompt_for(invoice), model=model)).output

        await asyncio.gather(*map(work, self.models))

    def report(self) -> dict:
        return {"wrong": sum(not answer.startswith(f"{key} ") for key, answer in self.answers.items())}


async def main(name: str, url: str, folder: str, count: str, how: str) -> None:
    client = {"ours": Ours, "pydantic_agent": PydanticAgent}[name](url, Path(folder), how == "batch")
    if json.loads(input()) == "warm":  # What loads on first use would flatter the larger run.
        await client.run(["first"])
    began, began_cpu = time.monotonic(), time.process_time()
    await client.run([f"invoice-{number}" for number in range(int(count))])
    figures = {"seconds": time.monotonic() - began, "cpu_s": time.process_time() - began_cpu}
    print(json.dumps(figures | {"megabytes": peak_megabytes()} | client.report()), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
