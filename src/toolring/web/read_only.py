"""Another program's sessions, and the recording. The page shows them, and the server refuses to change them."""

from aiohttp import web

from ..entries import Forked, RequestSeen
from ..errors import SessionError
from .harness import Harness
from .recording import Frame
from .watched import Watched

REFUSALS = {
    "watched": "This is another program's conversation, so it is read only. Fork it to go on with a copy.",
    "awaited": "This page shows another program's conversations. To begin one of your own, run toolring web.",
    "log": "These are another program's logs, so they are read only.",
    "recording": "This is a recording, so it is read only.",
}
FORK, MARKDOWN = "/api/sessions/{id}/fork", "/api/markdown"


def why_read_only(harness: Harness, watched: Watched) -> str | None:
    """A key of `REFUSALS`, or None for a session that the page may change."""
    if isinstance(watched, Frame):
        return "recording"
    if harness.mode == "logs":
        return "log"
    if not (entries := watched.session.entries):
        return "awaited" if harness.mode == "watch" else None
    # The proxy forks sessions too, but it records a request in the same append.
    latest = next((entry for entry in reversed(entries) if isinstance(entry, RequestSeen | Forked)), None)
    return "watched" if isinstance(latest, RequestSeen) else None


async def require_allowed(harness: Harness, request: web.Request) -> None:
    """Every method but GET is taken to write, so a new route is guarded without a word of its own."""
    route = request.match_info.route.resource
    if request.method in ("GET", "HEAD") or route is None or route.canonical == MARKDOWN:
        return
    if harness.mode == "logs":
        raise SessionError(REFUSALS["log"])
    if id := request.match_info.get("id"):
        why = why_read_only(harness, await harness.watch(id))
        if why and (why, route.canonical) != ("watched", FORK):
            raise SessionError(REFUSALS[why])
