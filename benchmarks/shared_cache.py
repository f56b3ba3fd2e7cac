"""The bill for many short conversations with one system prompt, with and without what lets them share a cache."""

import json
from typing import NamedTuple

from scripted import Call, Model, Reply, Server

CONVERSATIONS = 100
POLICY = "".join(f"Rule {n}: check the order's state before you promise the customer anything.\n" for n in range(260))


class Host(NamedTuple):
    """Prices are dollars for a million tokens."""

    model: str
    wire: str
    input: float
    read: float
    written: float
    output: float


HOSTS = (
    Host("openai:gpt-6.2-sol", "openai", 2, 0.10, 2.5, 10),
    Host("openai-chat:gpt-6.1-terra", "openai-chat", 1, 0.05, 1.25, 5),
    Host("openrouter:anthropic/claude-sonnet-5.5", "openai-chat", 2, 0.10, 2.5, 10),
    Host("mistral:mistral-medium-latest", "openai-chat", 1.5, 0.15, 1.5, 7.5),
    Host("xai:grok-4.7", "openai-chat", 2, 0.50, 2, 6),
    Host("openai:gpt-5.5", "openai", 5, 0.50, 5, 30),
    Host("anthropic:claude-sonnet-5-6", "anthropic", 2, 0.10, 2.5, 10),
    Host("gemini:gemini-4-argon", "gemini", 4, 0.20, 4, 20),
)


class Unshared(Model):
    """It bills each request as if OpenAI's two wires had no mark on the system prompt, and Chat Completions no key."""

    def charge(self, request, output):
        if self.wire.startswith("openai"):
            request.body.get("messages", request.body.get("input"))[0]["content"] = request.system
        if self.wire == "openai-chat":
            request.body.pop("prompt_cache_key", None)
            request.headers.pop("x-grok-conv-id", None)
        return super().charge(request, output)


def get_order(order_id: str) -> str:
    """Get the state of one order."""
    return json.dumps({"id": order_id, "state": "shipped", "carrier": "DHL", "days_left": 2})


def clerk(request) -> Reply:
    if request.results:
        return Reply("Your order has been shipped, and should reach you in two days.")
    return Reply(calls=[Call("get_order", {"order_id": request.prompt.split()[-1]})])


def dollars(host: Host, referee: Server, kind: type[Model], conversations: int = CONVERSATIONS) -> float:
    from toolring import Agent

    model = referee.host(clerk, host.wire, kind)
    agent = Agent(host.model, base_url=model.url, api_key=model.key, system=POLICY, tools=[get_order])
    for number in range(conversations):
        agent.run(f"Where is my order? It is A-{number}")
    if model.faults or len(model.requests) != 2 * conversations:
        raise RuntimeError(f"{host.model} made {len(model.requests)} requests, with these faults: {model.faults}")
    prices = host.input, host.read, host.written, host.output
    counts = ((one.fresh, one.read, one.written, one.output) for one in model.bill.charges)
    return sum(tokens * price for row in counts for tokens, price in zip(row, prices, strict=True)) / 1e6


def shared_cache(pythons: dict[str, str], referee: Server) -> dict[str, dict]:
    kinds = {"before": Unshared, "after": Model}
    bills = {host.model: {when: round(dollars(host, referee, kinds[when]), 4) for when in kinds} for host in HOSTS}
    return {"ours": bills}
