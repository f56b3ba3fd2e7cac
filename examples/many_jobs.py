"""One job for each order. Stop it at any point and run it again: finished jobs cost nothing."""

from pydantic import BaseModel

from toolring import Agent, ToolringError

PARCELS = {"A-1": "delivered on Monday", "A-2": "held at customs for nine days", "A-3": "lost"}


class Verdict(BaseModel):
    write_to_customer: bool
    why: str


def track(order: str) -> str:
    """Where an order's parcel is."""
    return PARCELS[order]


agent = Agent("anthropic:claude-sonnet-5-6", tools=[track], output=Verdict)
prompts = {order: f"Should we write to the customer about order {order}?" for order in PARCELS}
for order, result in agent.map(prompts, store="jobs.db", id="parcels", max_cost=1).items():
    print(order, result if isinstance(result, ToolringError) else result.output or result.reason)
