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

from toolring import Session, Tool, agui, tool

pytestmark = pytest.mark.slow
CLIENT = "@ag-ui/client@1.0.5"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    command = [program("npm"), "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", CLIENT]
    if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
        unavailable(f"{CLIENT} could not be installed: {done.stderr}")
    return folder


def drive(installed, name, agent):
    """Run one of the scripts beside this file against the agent, and return what it prints."""
    script, session = shutil.copy(Path(__file__).with_name(name), installed), Session()

    async def chat(request):
        if request.method == "GET":
            events = await agui.follow(session)
        else:
            body, last = await request.read(), request.headers.get("Last-Event-ID")
            events = await agui.respond(agent, body, session=session, last_event_id=last, client_tools=True)
        return web.Response(body=events, headers=agui.HEADERS)

    async def main():
        app = web.Application()
        app.router.add_route("*", "/", chat)
        async with TestServer(app) as server:
            command = [program("node"), script, str(server.make_url("/"))]
            return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=60)

    done = asyncio.run(main())
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_client_approves_retries_reconnects_and_reloads(serve, installed, waits):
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

    seen = drive(installed, "npm_client.mjs", model.agent(tools=[refund]))
    assert (seen["complaints"], seen["error"], seen["unsettled"], paid) == ([], "failed", 1, ["A"])
    assert [interrupt["metadata"]["arguments"] for interrupt in seen["interrupts"]] == [{"order": "A"}]
    assert [message["content"] for message in seen["messages"]] == [
        *("Refund A.", "It needs approval.", "I will ask.", "Paid.", "Refunded.", "Fail.", "Recovered."),
        *("Drop.", "Think again.", "Looking it up now.", "The call failed or was refused.", "That is all there is."),
    ]
    assert seen["connections"] > 4 and seen["reloaded"] == seen["messages"]


def test_the_client_regenerates_edits_runs_a_tool_and_answers_a_child_agent(serve, installed):
    paid = []

    @tool(approval=True)
    def refund(dollars: int) -> str:
        """Pay money back."""
        paid.append(dollars)
        return "Paid."

    ask = Tool(name="ask_user", schema={"type": "object", "properties": {"question": {"type": "string"}}})
    asks, refunds = Call("ask_user", {"question": "Why?"}), Call("refund", {"dollars": 400})
    child = serve([Reply("I must ask.", [asks], thinking="No reason yet."), Reply("", [refunds]), Reply("Sent.")])
    steps = [Reply("", [Call("locate")]), Reply("", [Call("clerk", {"task": "Refund."})]), Reply("Done.")]
    model = serve([*map(Reply, "ABCDE"), *steps])
    clerk = child.agent(tools=[ask, refund]).as_tool("clerk")
    seen = drive(installed, "npm_product.mjs", model.agent(tools=[clerk]))
    assert (seen["complaints"], seen["question"], paid, len(model.requests)) == ([], "Why?", [40], 8)
    assert (seen["regenerated"], seen["replaced"]) == (["One.", "A", "Two.", "C"], ["One.", "A", "Too.", "D"])
    assert seen["edited"] == ["Won.", "E"] and "One." not in str(model.requests[-1].body)
    assert {"Oslo", "I must ask.", "It broke.", "Sent.", "Done."} < set(seen["refunded"])
    assert seen["subagents"] == ["clerk", "suspended", "clerk", "suspended", "clerk", "success"]
    assert seen["refused"] == ["side_effects", seen["refunded"]] and seen["reloaded"] == seen["messages"]
