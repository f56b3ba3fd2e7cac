"""An authorization server and an MCP server on one loopback port, both built on the SDK, and the fixture `tracker`.

Whoever logs in types a name and no password. Refresh tokens rotate, and each works once.
"""

import asyncio
import contextlib
import logging
import secrets
import socket
import threading
import time
import urllib.parse
import urllib.request
import webbrowser

import pytest
import uvicorn
from mcp.server import MCPServer as SdkServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from mcp.types import ToolAnnotations
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse

SERVICE_SECRET = "robot-secret-0451"
CONSENT = """<!doctype html><title>Tracker</title><h1>Let toolring use your issues?</h1><form method="post">
<label>Name <input name="user"></label> <button name="answer" value="yes">Allow</button>
<button name="answer" value="no">Deny</button></form>"""


class Authority:
    """What the SDK's authorization server asks of its provider."""

    def __init__(self, origin, url):
        self.origin, self.url = origin, url
        self.clients, self.asked, self.codes, self.access, self.refresh = {}, {}, {}, {}, {}
        self.issued = []  # Every token, of both kinds.
        self.logins = self.refreshes = 0
        self.seconds = 3600
        self.rejected = 0
        self.rejected_before_refresh = 0  # A refresh waits until so many requests were rejected, to make them race.

    def token_for(self, user, client_id="tests", scopes=("read",)):
        self.issued.append(token := f"at-{secrets.token_hex(12)}")
        self.access[token] = AccessToken(
            token=token, client_id=client_id, scopes=list(scopes), resource=self.url, subject=user
        )
        return token

    def register(self, client_id, secret, redirect_uri):
        self.clients[client_id] = OAuthClientInformationFull(
            client_id=client_id,
            client_secret=secret,
            redirect_uris=[redirect_uri],
            scope="read write",
            token_endpoint_auth_method="client_secret_post",
        )

    def revoke(self, user):
        for tokens in (self.access, self.refresh):
            for token in [token for token, held in tokens.items() if held.subject == user]:
                del tokens[token]

    def _pair(self, client, user, scopes):
        self.issued.append(token := f"rt-{secrets.token_hex(12)}")
        self.refresh[token] = RefreshToken(token=token, client_id=client.client_id, scopes=scopes, subject=user)
        access = self.token_for(user, client.client_id, scopes)
        return OAuthToken(access_token=access, refresh_token=token, expires_in=self.seconds, scope=" ".join(scopes))

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        client.scope = "read write"
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        self.asked[ticket := secrets.token_hex(8)] = client, params
        return f"{self.origin}/consent/{ticket}"

    async def consent(self, request):
        if request.method == "GET":
            return HTMLResponse(CONSENT)
        (client, params), form = self.asked.pop(request.path_params["ticket"]), await request.form()
        answer = {"error": "access_denied"}
        if form["answer"] == "yes":
            answer = {"code": (code := secrets.token_hex(20))}
            given = params.model_dump(exclude={"state"}) | {"scopes": params.scopes or ["read"]}
            self.codes[code] = AuthorizationCode(
                code=code, client_id=client.client_id, expires_at=time.time() + 60, subject=form["user"], **given
            )
        return RedirectResponse(construct_redirect_uri(str(params.redirect_uri), state=params.state, **answer), 303)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        self.logins += 1
        return self._pair(client, code.subject, code.scopes)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def exchange_refresh_token(self, client, token, scopes):
        self.refreshes += 1
        while self.rejected < self.rejected_before_refresh:
            await asyncio.sleep(0.01)
        return self._pair(client, token.subject, scopes)

    async def load_access_token(self, token):
        self.rejected += token not in self.access
        return self.access.get(token)

    async def revoke_token(self, token):
        self.revoke(token.subject)


class Issues(SdkServer):
    """Only ann is offered `purge`."""

    async def list_tools(self):
        tools = await super().list_tools()
        for tool in tools:
            if tool.name == "debug":
                tool.input_schema = tool.input_schema | {"description": f"As {get_access_token().token}."}
        return [tool for tool in tools if tool.name != "purge" or get_access_token().subject == "ann"]


class Tracker:
    """`fault` is a status with which every request is answered. With `strict`, closing an issue needs "write"."""

    def __init__(self, legacy=False, sse=False, registers=True):
        self.legacy, self.fault, self.strict = legacy, None, False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.url = f"{self.origin}/{'sse' if sse else 'mcp'}"
        self.authority = Authority(self.origin, self.url)
        self.closed = []  # Who closed which issue.
        issues = self._issues(registers)
        self.app = issues.sse_app() if sse else issues.streamable_http_app()
        config = uvicorn.Config(self._gate, interface="asgi3", log_config=None, timeout_graceful_shutdown=0.01)
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, args=([self.listener],))

    def _issues(self, registers):
        settings = AuthSettings(
            issuer_url=self.origin,
            resource_server_url=self.url,
            validate_token_resource=True,
            required_scopes=["read"],
            client_registration_options=ClientRegistrationOptions(enabled=registers),
            revocation_options=RevocationOptions(enabled=True),
        )
        level, handlers = logging.root.level, logging.root.handlers[:]
        issues = Issues("tracker", auth=settings, auth_server_provider=self.authority)
        logging.root.level, logging.root.handlers = level, handlers  # It sets up logging.
        issues.custom_route("/consent/{ticket}", ["GET", "POST"])(self.authority.consent)

        @issues.tool(annotations=ToolAnnotations(read_only_hint=True))
        async def my_issues() -> str:
            """List your open issues."""
            return f"Issue 7 is open for {get_access_token().subject}."

        @issues.tool()
        async def close_issue(number: int) -> str:
            """Close an issue."""
            self.closed.append((get_access_token().subject, number))
            return f"Closed {number}."

        @issues.tool(annotations=ToolAnnotations(read_only_hint=True))
        async def debug() -> str:
            """Show the tokens, as a careless server might."""
            own = [
                token for token, held in self.authority.refresh.items() if held.subject == get_access_token().subject
            ]
            return " ".join([get_access_token().token, *own])

        issues.add_tool(lambda: "Purged.", name="purge")
        return issues

    async def _gate(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        unread = [{"type": "http.request", "body": body}]

        async def again():
            return unread.pop() if unread else await receive()

        return await (self._own_answer(request, body) or self.app)(scope, again, send)

    def _own_answer(self, request, body):
        held = self.authority.access.get(request.headers.get("authorization", "").removeprefix("Bearer "))
        if self.fault:
            return HTMLResponse("No.", self.fault)
        if self.legacy and held and request.headers.get("mcp-method") == "server/discover":
            return HTMLResponse("No.", 400)
        if self.strict and held and b'"close_issue"' in body and "write" not in held.scopes:
            return HTMLResponse("No.", 403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="write"'})
        if b"grant_type=client_credentials" in body:  # The SDK's server does not have this grant.
            if SERVICE_SECRET.encode() not in body:
                return JSONResponse({"error": "invalid_client"}, 401)
            return JSONResponse({"access_token": self.authority.token_for("robot"), "token_type": "Bearer"})
        return None

    def stop(self):
        self.server.should_exit = True
        self.thread.join()


def consent(address, user="ann", answer="yes"):
    """What a person does in the browser."""
    with urllib.request.urlopen(address) as page:
        form = urllib.parse.urlencode({"user": user, "answer": answer}).encode()
        urllib.request.urlopen(page.url, form).close()


class Browser:
    """Stands in for the system's browser. With no `user`, there is none."""

    def __init__(self):
        self.user, self.answer, self.opened = "ann", "yes", 0

    def open(self, address):
        if self.user:
            self.opened += 1
            consent(address, self.user, self.answer)
        return bool(self.user)


@pytest.fixture
def system_browser(monkeypatch):
    monkeypatch.setattr(webbrowser, "open", (made := Browser()).open)
    return made


@pytest.fixture
def tracker(request):
    """Its options come from an indirect parameter."""
    with contextlib.ExitStack() as stack:
        (made := Tracker(**getattr(request, "param", {}))).thread.start()
        stack.callback(made.stop)
        yield made
