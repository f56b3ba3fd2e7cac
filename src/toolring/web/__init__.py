"""The browser harness: a local page on which to chat with an agent and inspect each step.

`server` listens and checks each request. The routes are in `api` (a session as a whole), `turns`, `waiting` (deciding
on a call, or answering it), `settings`, `files`, `reading`, `logins` and `inspection`, and `routing` has what they
share. `harness`, `model_choice` and `watched` hold the state behind them.
`view` turns journal entries into what the page shows, and `standing` says what a turn waits for.
`overview` has the routes for all sessions' costs, which come from `costs` or, for a folder, from `logs`.
`read_only` guards other programs' sessions, and `passed` keeps their requests.
`changes`, `tables` and `comparison` are behind `inspection`. The page itself is in static/.
`recording` is the stored session that the page offers while no model is ready.
"""

import os

from .._util.loops import wait_for
from ..agent import Agent
from ..stores import MemoryStore, Store, open_store
from .base import Base
from .harness import Harness
from .server import listen

__all__ = ["serve"]


def serve(
    agent: Agent, *, store: str | os.PathLike[str] | Store | None = None, port: int = 0, open: bool = True
) -> None:
    """Show your own agent in the harness, until Ctrl-C. Sessions are in memory, unless there is a `store`."""
    harness = Harness(lambda session: Base(agent), open_store(store) if store else MemoryStore())
    wait_for(listen(harness, port, open))
