"""The browser harness: a local page on which to chat with an agent and inspect each step.

`server` listens and checks each request, `api` has the routes, and `harness` and `watched` hold the state behind them.
`view` turns journal entries into what the page shows, and `standing` says what a turn waits for. `waiting` has the
routes that decide on a call or answer it. `inspection` has those that look into a session's past, with `changes`,
`rows` and `comparison` behind them. The page itself is in static/.
"""

import os

from .._util.loops import wait_for
from ..agent import Agent
from ..stores import MemoryStore, Store, open_store
from .harness import Base, Harness
from .server import listen

__all__ = ["serve"]


def serve(
    agent: Agent, *, store: str | os.PathLike[str] | Store | None = None, port: int = 0, open: bool = True
) -> None:
    """Show your own agent in the harness, until Ctrl-C. Sessions are in memory, unless there is a `store`."""
    harness = Harness(lambda session: Base(agent), open_store(store) if store else MemoryStore())
    wait_for(listen(harness, port, open))
