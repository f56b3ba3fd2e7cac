"""Scripted replies under load. The first line of output is the URL, and the path picks the script.

This has an event loop of its own. With a thread for each of 1,000 connections, the scripted server would use more
of the processor than the client that is being measured.
"""

import asyncio
import contextlib
import json
import resource
import time

import referee  # noqa: F401  (It puts `scripted` on the path.)
from scripted import Call, Raw, Reply, Request, anthropic_wire, sse
from scripted.billing import Tokens
from scripted.script import text_of

REPLY_SECONDS = 2
LONG_STEPS = 2000
SOCKETS = 10_200  # One for each conversation, and some to spare. macOS allows 10,240.
USAGE = Tokens(fresh=1, written=0, read=0, output=1)  # With so few tokens, no client sees a reason to compact.
NO_HISTORY = Request("anthropic", {"model": "claude-opus-5", "messages": []}, {}, anthropic_wire)

sizes: list[int] = []  # The size of each request of the long session.


def allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = SOCKETS if hard == resource.RLIM_INFINITY else min(SOCKETS, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def rendered(reply: Reply, streamed: bool = True) -> Raw:
    body = anthropic_wire.render(reply, NO_HISTORY, USAGE, 1, set())
    if streamed:
        return sse(*anthropic_wire.events(reply, body))
    return Raw(json.dumps(body), content_type="application/json")


async def crowd(raw: bytes) -> Raw:
    """Ask for the order in the prompt. Then repeat all that the request holds, so that a mix-up shows."""
    request = Request("anthropic", json.loads(raw), {}, anthropic_wire)
    messages = request.body["messages"]
    order = text_of(messages[0])
    if len(messages) == 1:
        reply = Reply("Looking.", [Call("track", {"order": order}, f"toolu_{order}")])
    else:
        reply = Reply(" | ".join([order, str(len(messages)), *(f"{r.id}: {r.text}" for r in request.results)]))
    await asyncio.sleep(REPLY_SECONDS)
    return rendered(reply, request.body.get("stream"))


def fetching(step: int) -> Reply:
    return Reply("Next.", [Call("fetch", {"name": f"report-{step}", "tokens": 256}, f"toolu_{step:08d}")])


async def long(raw: bytes) -> Raw:
    """Parsing megabytes on each step would take longer than the trial, so this only searches them."""
    done = len(sizes)
    sizes.append(len(raw))
    if done and not (b"report-1 line" in raw and raw.rfind(b"report-%d line" % done) > 0):
        return rendered(Reply(f"a result is missing from request {done + 1}"))
    return rendered(fetching(done + 1) if done < LONG_STEPS else Reply("done"))


async def sink(raw: bytes) -> Raw:
    return rendered(fetching(1))


async def report(raw: bytes) -> Raw:
    return Raw(json.dumps({"sizes": sizes, "cpu": time.process_time()}), content_type="application/json")


SCRIPTS = {script.__name__: script for script in (crowd, long, sink, report)}


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip().splitlines()
            headers = dict(line.split(":", 1) for line in lines)
            raw = await reader.readexactly(int(headers.get("content-length", 0)))
            answer = await SCRIPTS[first.split()[1].split("/")[1]](raw)
            payload = answer.body.encode()
            head = f"HTTP/1.1 200 OK\r\ncontent-type: {answer.content_type}\r\ncontent-length: {len(payload)}\r\n\r\n"
            writer.write(head.encode() + payload)


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=SOCKETS, limit=2**22)
    print(json.dumps({"url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"}), flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    allow_many_sockets()
    asyncio.run(main())
