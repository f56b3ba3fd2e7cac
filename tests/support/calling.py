"""Shorthands for tests that have a scripted model call tools."""

from scripted import Call, Reply


def calls(*wanted):
    """A reply of calls, each a name or a pair of name and arguments."""
    return Reply(calls=[Call(call) if isinstance(call, str) else Call(*call) for call in wanted])


def results_of(serve, tools, *wanted, **settings):
    """What the model is sent for one reply of calls."""
    model = serve([calls(*wanted), Reply("done")])
    assert model.agent(tools=tools, **settings).run("Go.").stop == "done"
    return model.requests[1].results
