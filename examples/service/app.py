"""A support assistant with a chat page, and refunds that need approval. Any number of processes can serve it.

    python3 dev.py service

SUPPORT_MODEL names the model, such as anthropic:claude-sonnet-5-6. Without it, a script stands in for one.
SUPPORT_STORE is a SQLite file or a postgresql:// URL.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import Body, Cookie, Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse
from stand_in import stand_in

from toolring import Agent, ConfigError, Context, Session, SessionBusy, ToolError, agui, tool

STORE = os.environ.get("SUPPORT_STORE", "support.db")


@dataclass(frozen=True)
class Customer:
    name: str
    orders: dict[str, float]


CUSTOMERS = {"ann": Customer("Ann", {"A-1001": 49.0, "A-1002": 15.5}), "bob": Customer("Bob", {"B-2001": 120.0})}


@tool(idempotent=True)
async def list_orders(ctx: Context[Customer]) -> dict[str, float]:
    """List the customer's orders, each with its price in dollars."""
    return ctx.context.orders


@tool(approval=True)
def refund(ctx: Context[Customer], order: str) -> str:
    """Pay one of the customer's orders back in full."""
    if order not in ctx.context.orders:
        raise ToolError(f"This customer has no order {order}.")
    with Path("refunds.log").open("a") as payments:  # Stands for your payment service.
        payments.write(f"{order} {ctx.context.orders[order]:.2f}\n")
    return f"Refunded ${ctx.context.orders[order]:.2f} for {order}."


def instructions(ctx: Context[Customer]) -> str:
    return f"You are a shop's support assistant. You help {ctx.context.name}. Be brief."


agent: Agent[Customer, str] = Agent(
    os.environ.get("SUPPORT_MODEL") or stand_in(), tools=[list_orders, refund], system=instructions, hide_errors=True
)
app = FastAPI()


async def logged_in(user: Annotated[str, Cookie()] = "ann") -> str:
    """Stands for your login: this one believes a cookie."""
    if user not in CUSTOMERS:
        raise HTTPException(401)
    return user


User = Annotated[str, Depends(logged_in)]


async def open_chat(user: User, chat_id: str) -> Session:
    return await Session.aopen(STORE, f"{user}/{chat_id}")  # With the user in the id, nobody reaches another's chat.


Chat = Annotated[Session, Depends(open_chat)]
LastEventId = Annotated[str | None, Header()]


@app.exception_handler(ConfigError)
@app.exception_handler(SessionBusy)
async def refuse(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 409 if isinstance(error, SessionBusy) else 400)


@app.get("/")
async def page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("index.html"))


@app.get("/chats")
async def chats(user: User) -> list[dict[str, str]]:
    found = await Session.afind(STORE, prefix=f"{user}/", limit=20)
    return [{"id": row.id.removeprefix(f"{user}/"), "title": row.title} for row in found]


@app.post("/chats/{chat_id}")
async def run(request: Request, user: User, chat: Chat, last_event_id: LastEventId = None) -> StreamingResponse:
    events = await agui.respond(
        agent, await request.body(), session=chat, context=CUSTOMERS[user], last_event_id=last_event_id, max_steps=10
    )
    return StreamingResponse(events, headers=agui.HEADERS)


@app.get("/chats/{chat_id}")
async def follow(chat: Chat, last_event_id: LastEventId = None) -> StreamingResponse:
    return StreamingResponse(await agui.follow(chat, last_event_id=last_event_id), headers=agui.HEADERS)


@app.post("/chats/{chat_id}/steer")
async def steer(chat: Chat, text: Annotated[str, Body(embed=True)]) -> dict[str, bool]:
    return {"running": await chat.asend(text)}


@app.post("/chats/{chat_id}/cancel")
async def cancel(chat: Chat) -> dict[str, bool]:
    return {"running": await chat.acancel()}
