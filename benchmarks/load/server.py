"""The scripted server in a process of its own. Its first line of output is its URL, and the path picks the script."""

import json
import resource
import threading
import time

import referee  # noqa: F401  (It puts `scripted` on the path.)
from scripted import Call, Raw, Reply, Request, Server, anthropic_wire, sse
from scripted.billing import Tokens
from scripted.script import text_of

REPLY_SECONDS = 2
LONG_STEPS = 2000
USAGE = Tokens(fresh=1, written=0, read=0, output=1)  # With so few tokens, no client sees a reason to compact.
NO_HISTORY = Request("anthropic", {"model": "claude-opus-5", "messages": []}, {}, anthropic_wire)

sizes: list[int] = []  # The size of each request of the long session.


def allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 8192 if hard == resource.RLIM_INFINITY else min(8192, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def rendered(reply: Reply, streamed: bool = True) -> Raw:
    body = anthropic_wire.render(reply, NO_HISTORY, USAGE, 1, set())
    if streamed:
        return sse(*anthropic_wire.events(reply, body))
    return Raw(json.dumps(body), content_type="application/json")


def crowd(raw: bytes) -> Raw:
    """Ask for the order in the prompt. Then repeat all that the request holds, so that a mix-up shows."""
    request = Request("anthropic", json.loads(raw), {}, anthropic_wire)
    messages = request.body["messages"]
    order = text_of(messages[0])
    if len(messages) == 1:
        reply = Reply("Looking.", [Call("track", {"order": order}, f"toolu_{order}")])
    else:
        reply = Reply(" | ".join([order, str(len(messages)), *(f"{r.id}: {r.text}" for r in request.results)]))
    time.sleep(REPLY_SECONDS)
    return rendered(reply, request.body.get("stream"))


def fetching(step: int) -> Reply:
    return Reply("Next.", [Call("fetch", {"name": f"report-{step}", "tokens": 256}, f"toolu_{step:08d}")])


def long(raw: bytes) -> Raw:
    """Parsing megabytes on each step would take longer than the trial, so this only searches them."""
    done = len(sizes)
    sizes.append(len(raw))
    if done and not (b"report-1 line" in raw and raw.rfind(b"report-%d line" % done) > 0):
        return rendered(Reply(f"a result is missing from request {done + 1}"))
    return rendered(fetching(done + 1) if done < LONG_STEPS else Reply("done"))


def sink(raw: bytes) -> Raw:
    return rendered(fetching(1))


def report(raw: bytes) -> Raw:
    return Raw(json.dumps({"sizes": sizes, "cpu": time.process_time()}), content_type="application/json")


SCRIPTS = {script.__name__: script for script in (crowd, long, sink, report)}


class LoadServer(Server):
    def respond(self, received) -> Raw:
        return SCRIPTS[received.path.split("/")[1]](received.body)


if __name__ == "__main__":
    allow_many_sockets()
    print(json.dumps({"url": LoadServer().url}), flush=True)
    threading.Event().wait()
