"""The agent, which all customers share, and its tools."""

import json
import os
from pathlib import Path
from typing import Annotated

from logins import OWN_URL
from mcp.client.oauth import FileOAuthStore, OAuthApp, UserAuth
from pydantic import Field
from stand_in import stand_in

from toolring import Agent, Context, Deferred, MCPServer, Tool, ToolError, tool

ORDERS = {"ann": {"A-1001": 49.0, "A-1002": 15.5}, "bob": {"B-2001": 120.0}}
TRACKER_URL = os.environ.get("SUPPORT_TRACKER", "")

# The MCP SDK does the OAuth, and keeps each customer's tokens.
tokens = FileOAuthStore("tokens", encryption_key=os.environ.get("SUPPORT_TOKEN_KEY"))
oauth = OAuthApp("Support", store=tokens, redirect_uri=f"{OWN_URL}/oauth/{{issuer_hash}}/callback")


def login_of(customer: str) -> UserAuth:
    return oauth.auth(TRACKER_URL, user_id=customer)


def price_of(ctx: Context[str], order: str) -> float:
    if order not in ORDERS[ctx.context]:
        raise ToolError(f"This customer has no order {order}.")
    return ORDERS[ctx.context][order]


def send_to(service: str, **fields: object) -> None:
    """Stands for a request to another service."""
    with Path(f"{service}.log").open("a") as log:
        print(json.dumps(fields), file=log)


@tool(idempotent=True)  # So that an answer which used it can be regenerated.
def list_orders(ctx: Context[str]) -> dict[str, float]:
    """List the customer's orders, each with its price in dollars."""
    return ORDERS[ctx.context]


def find_parcel(ctx: Context[str], order: str) -> str:
    """Ask the courier where an order's parcel is."""
    price_of(ctx, order)
    send_to("courier", chat=ctx.session.id, call=ctx.call_id, order=order)
    raise Deferred("The courier has been asked.")


@tool(approval=True)
def refund(ctx: Context[str], order: str, dollars: Annotated[float, Field(gt=0)]) -> str:
    """Pay an order back, in full or in part."""
    if dollars > price_of(ctx, order):
        raise ToolError("That is more than the order cost.")
    send_to("payments", order=order, dollars=dollars)
    return f"Refunded ${dollars:.2f} for {order}."


ask_customer = Tool(
    name="ask_customer",
    description="Ask the customer a question, and get their answer.",
    schema={"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
)
tracker = MCPServer(TRACKER_URL, name="tracker", auth=lambda ctx: login_of(ctx.context)) if TRACKER_URL else None


async def tools(ctx: Context[str]) -> list[object]:
    has_connected = tracker and (await login_of(ctx.context).status()).state != "not_authorized"
    return [list_orders, find_parcel, refund, ask_customer, *([tracker] if has_connected else [])]


def instructions(ctx: Context[str]) -> str:
    return (
        f"You are a shop's support assistant. You help {ctx.context.title()}. Be brief. Ask why before a refund."
        " If you have no tools for their issues, they have not connected the tracker."
    )


agent: Agent[str, str] = Agent(
    os.environ.get("SUPPORT_MODEL") or stand_in(), tools=tools, system=instructions, hide_errors=True, max_steps=10
)
