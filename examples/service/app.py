"""A support assistant for customers, staff and a courier. Any number of processes can serve it.

    python3 dev.py service

It has no table of its own: chats, open questions and decisions are all in the sessions. Things to try:

- "Refund A-1001", and then /staff: a question in mid-run, an amount that staff lower, and the audit list.
- "Where is A-1001?": a result by webhook. POST the line in .dev/service/courier.log to /courier as JSON, with a field
  `where` added and the courier's header.
- Connect tracker: each customer's own login to the MCP server at SUPPORT_TRACKER.
- Delete my data: the customer's chats, forks and tokens. The chats' audit rows go with them.

The command prints login links and the courier's header. Their keys are made from SUPPORT_SECRET, which it draws anew
unless it is set. Put your own logins in place of logins.py.

SUPPORT_MODEL names a model in place of the script, SUPPORT_STORE a SQLite file or a postgresql:// URL, and SUPPORT_URL
the address to which a login returns. The MCP SDK keeps tokens in a file, encrypted if SUPPORT_TOKEN_KEY is set, so
several machines need an `OAuthStore` that they share.
"""

import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any

from assistant import TRACKER_URL, agent, login_of, oauth
from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import FileResponse, JSONResponse, RedirectResponse, StreamingResponse
from logins import logged_in_as, router
from mcp.client.oauth import OAuthError

from toolring import ConfigError, LoginRequired, Session, SessionBusy, agui

STORE = os.environ.get("SUPPORT_STORE", "support.db")
app = FastAPI()
app.include_router(router)

Customer = Annotated[str, logged_in_as("customer")]
Staff = Annotated[str, logged_in_as("staff")]
Courier = Annotated[str, logged_in_as("courier")]
LastEventId = Annotated[str | None, Header()]
Field = Body(embed=True)


@app.exception_handler(ConfigError)
@app.exception_handler(LoginRequired)
@app.exception_handler(OAuthError)
@app.exception_handler(SessionBusy)
async def refuse(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 409 if isinstance(error, SessionBusy) else 400)


@app.get("/")
@app.get("/staff")
async def page(request: Request) -> FileResponse:
    return FileResponse(Path(__file__).with_name("index.html" if request.url.path == "/" else "staff.html"))


# A customer's chats. With the customer in a chat's id, nobody reaches another's.


async def open_chat(user: Customer, chat_id: str, request: Request) -> Session:
    labels = {"user": user} if request.method == "POST" else None  # A page that only looks stores nothing.
    return await Session.aopen(STORE, f"{user}/{chat_id}", labels=labels)


Chat = Annotated[Session, Depends(open_chat)]


@app.get("/me")
async def me(user: Customer) -> dict[str, Any]:
    found = await Session.afind(STORE, labels={"user": user}, limit=20)
    chats = [{"id": row.id.removeprefix(f"{user}/"), "title": row.title} for row in found if row.title]
    return {"chats": chats, "tracker": (await login_of(user).status()).state if TRACKER_URL else None}


@app.delete("/me")
async def delete_my_data(user: Customer) -> None:
    while found := await Session.afind(STORE, labels={"user": user}):
        for row in found:
            chat = await Session.aopen(STORE, row.id)
            await chat.acancel()
            async for _ in chat.afollow():  # It ends when the run has.
                pass
            await chat.adelete()
    if TRACKER_URL:
        await login_of(user).delete_tokens()


@app.post("/chats/{chat_id}")
async def run(request: Request, user: Customer, chat: Chat, last_event_id: LastEventId = None) -> StreamingResponse:
    events = await agui.respond(
        agent, await request.body(), session=chat, context=user, last_event_id=last_event_id, may_approve=False, by=user
    )
    return StreamingResponse(events, headers=agui.HEADERS)


@app.get("/chats/{chat_id}")
async def follow(chat: Chat, last_event_id: LastEventId = None) -> StreamingResponse:
    return StreamingResponse(await agui.follow(chat, last_event_id=last_event_id), headers=agui.HEADERS)


@app.post("/chats/{chat_id}/steer")
async def steer(chat: Chat, text: Annotated[str, Field]) -> dict[str, bool]:
    return {"running": await chat.asend(text)}


@app.post("/chats/{chat_id}/cancel")
async def cancel(chat: Chat) -> dict[str, bool]:
    return {"running": await chat.acancel()}


# A customer's login to the tracker. With real logins, `session_id` is that of the browser's session.


@app.post("/oauth")
async def start_login(user: Customer, chat: Annotated[str, Field]) -> dict[str, str]:
    return {"url": (await login_of(user).start_authorization(session_id=user, data={"chat": chat})).url}


@app.get("/oauth/{issuer_hash}/callback")
async def finish_login(request: Request, user: Customer) -> RedirectResponse:
    done = await oauth.finish_authorization(str(request.url), user_id=user, session_id=user)
    return RedirectResponse(f"/#{done.data['chat']}")


# The courier and the staff answer calls that wait, at any time and in any process.


async def go_on(chat: Session) -> None:
    with contextlib.suppress(SessionBusy):  # The run that is going on takes the answer.
        await agent.astart(session=chat, context=chat.labels["user"])


@app.post("/courier")
async def webhook(
    _: Courier, chat: Annotated[str, Field], call: Annotated[str, Field], where: Annotated[str, Field]
) -> dict[str, bool]:
    session = await Session.aopen(STORE, chat)
    try:
        await session.aanswer(call, where)
    except ConfigError:  # It came twice, or the chat was deleted. An error would only make the courier try again.
        return {"taken": False}
    await go_on(session)
    return {"taken": True}


async def all_chats(only_waiting: bool = False) -> AsyncIterator[Session]:
    offset = 0
    while found := await Session.afind(STORE, offset=offset):
        offset += len(found)
        for row in found:
            if row.waiting or not only_waiting:
                yield await Session.aopen(STORE, row.id)


@app.get("/staff/refunds")
async def refunds(_: Staff) -> list[dict[str, Any]]:
    return [
        call.arguments | {"chat": chat.id, "id": call.id, "customer": chat.labels["user"]}
        async for chat in all_chats(only_waiting=True)
        for call in chat.pending
        if call.name == "refund"
    ]


@app.post("/staff/refunds")
async def decide(
    staff: Staff, chat: Annotated[str, Field], id: Annotated[str, Field], dollars: Annotated[float, Field]
) -> None:
    """Staff may lower the amount. Nothing at all is a refusal."""
    session = await Session.aopen(STORE, chat)
    asked = next((call.arguments for call in session.pending if call.id == id and call.name == "refund"), None)
    if not (asked and 0 <= dollars <= asked["dollars"]):
        raise HTTPException(400, "That refund no longer waits, or the amount is not between 0 and what was asked.")
    if dollars:
        await session.aapprove(id, arguments=asked | {"dollars": dollars}, by=staff)
    else:
        await session.adeny(id, "Staff refused it.", by=staff)
    await go_on(session)


@app.get("/staff/audit")
async def audit(_: Staff) -> list[dict[str, Any]]:
    return [
        row.call.arguments
        | {"at": row.at, "customer": chat.labels["user"], "by": row.by}
        | {"granted": row.arguments["dollars"] if row.approved else 0}
        async for chat in all_chats()
        for row in chat.decisions
        if row.call and row.call.name == "refund" and row.arguments
    ]
