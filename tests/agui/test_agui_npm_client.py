"""The protocol's own client against a service on aiohttp."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from real_servers import program, unavailable
from scripted import Call, Failure, Reply

from toolring import Session, agui, tool

pytestmark = pytest.mark.slow
CLIENT = "@ag-ui/client@1.0.5"


@pytest.fixture
def script(tmp_path):
    command = [program("npm"), "install", "--prefix", tmp_path, "--ignore-scripts", "--no-audit", "--no-fund", CLIENT]
    if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
        unavailable(f"{CLIENT} could not be installed: {done.stderr}")
    return shutil.copy(Path(__file__).with_name("npm_client.mjs"), tmp_path)


def make_app(agent, session):
    async def chat(request):
        if request.method == "GET":
            events = await agui.follow(session)
        else:
            last_event_id = request.headers.get("Last-Event-ID")
            events = await agui.respond(agent, await request.read(), session=session, last_event_id=last_event_id)
        return web.Response(body=events, headers=agui.HEADERS)

    app = web.Application()
    app.router.add_route("*", "/", chat)
    return app


def test_the_client_approves_retries_reconnects_and_reloads(serve, script, waits):
    paid = []

    @tool(approval=True)
    def refund(order: str) -> str:
        """Pay an order back."""
        paid.append(order)
        return "Paid."

    model = serve(
        [
            Reply("This attempt is cut short.", thinking="Void thinking.", quirk="cut"),
            Reply("I will ask.", [Call("refund", {"order": "A"})], thinking="It needs approval."),
            Failure(400),
            Reply("Refunded."),
            Failure(400),
            Reply("Recovered."),
            Reply("Looking it up now.", [Call("missing")], thinking="Think again."),
            Reply("That is all there is."),
        ]
    )

    async def main():
        async with TestServer(make_app(model.agent(tools=[refund]), Session())) as server:
            command = [program("node"), script, str(server.make_url("/"))]
            return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=60)

    done = asyncio.run(main())
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert (seen["complaints"], seen["error"], seen["unsettled"], paid) == ([], "failed", 1, ["A"])
    assert [interrupt["metadata"]["arguments"] for interrupt in seen["interrupts"]] == [{"order": "A"}]
    assert [message["content"] for message in seen["messages"]] == [
        *("Refund A.", "It needs approval.", "I will ask.", "Paid.", "Refunded.", "Fail.", "Recovered."),
        *("Drop.", "Think again.", "Looking it up now.", "The call failed or was refused.", "That is all there is."),
    ]
    assert seen["connections"] > 4 and seen["reloaded"] == seen["messages"]
