"""A loopback model server that plays a script, and rejects what a hosted API rejects.

    def test_weather(serve):
        model = serve([Reply(calls=[Call("get_weather", {"city": "Paris"})]), Reply("Rain.")])
        assert model.agent(tools=[get_weather]).run("Umbrella?").text == "Rain."
        assert model.requests[1].results[0].text == "18°C, light rain"

A script is one of:
- a list of answers, one for each request;
- a generator function that takes the first request, yields answers and is sent each later request;
- a plain function from a request to its answer, which suits many conversations at once.

A rejected request, a request after the script's end or an exception in the script fails the test.

The fixture `canned` gives the same server with set answers by path. The benchmarks use this package too, also
from Pythons that lack toolring, so importing it needs only the standard library.
"""

import importlib

from .script import EXPIRED, MISSING, Call, Failure, Raw, Reply, Request, Result, sse

__all__ = ["EXPIRED", "MISSING", "Call", "Failure", "Raw", "Reply", "Request", "Result", "sse"]

# These are imported on first use. A benchmark's client needs only the names above, and its start is timed.
SERVER_SIDE = {"Canned": "canned", "EVERY_WIRE": "model", "Model": "model", "Server": "server", "WIRES": "model"}


def __getattr__(name):
    if name not in SERVER_SIDE:
        raise AttributeError(name)
    return getattr(importlib.import_module(f".{SERVER_SIDE[name]}", __name__), name)
