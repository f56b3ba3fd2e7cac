"""The request and response of a step: as they went over the wire, or else rebuilt from the journal.

A rebuilt request may differ in the settings that the journal does not keep.
Another program's request is never rebuilt, since our adapter would not write it as that program did.
"""

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import asdict

from .._util import jsontext
from .._util.jsontext import Json
from .._util.keys import mask
from ..entries import SUPPLIED, Entry, Forked, RequestSeen
from ..errors import ToolringError
from ..messages import Reply
from ..providers import connect
from ..providers.base import Provider
from ..providers.transport.recorder import Exchange, NotSent, Recorder, current_recorder
from ..providers.transport.remote import Remote
from ..transcripts.requests import next_request
from .passed import Passed

MOST_BYTES = 128 * 2**20


def _size(exchanges: list[Exchange]) -> int:
    return sum(len(one.request) + sum(map(len, one.response)) for one in exchanges)


class Exchanges:
    """The most recent HTTP exchanges, up to `MOST_BYTES`. They are keyed by the time of the reply that they gave."""

    def __init__(self) -> None:
        self._kept: dict[float, list[Exchange]] = {}
        self._bytes = 0
        self.passed = Passed()

    def keep(self, reply: Reply, exchanges: list[Exchange]) -> None:
        self._kept[reply.at] = exchanges
        self._bytes += _size(exchanges)
        while self._bytes > MOST_BYTES:
            self._bytes -= _size(self._kept.pop(next(iter(self._kept))))

    async def describe(self, reply: Reply, before: Sequence[Entry], provider: Provider, keys: Sequence[str]) -> Json:
        kept = self._kept.get(reply.at)
        return {
            "rebuilt": not kept,
            "reply": _stored(reply, keys),
            "exchanges": shown(kept or await _rebuilt(reply, before, provider), keys),
        }

    def as_passed(self, reply: Reply, keys: Sequence[str]) -> Json:
        """For a step of another program. It has no exchanges unless this process passed it on."""
        return {"foreign": True, "reply": _stored(reply, keys), "exchanges": shown(self.passed.find(reply.at), keys)}


def is_foreign(reply: Reply, before: Sequence[Entry]) -> bool:
    """Whether another program asked for this reply, or it came with a history and no request is known."""
    latest = next((entry for entry in reversed(before) if isinstance(entry, RequestSeen | Reply | Forked)), None)
    return isinstance(latest, RequestSeen) or reply.source == SUPPLIED


def _stored(reply: Reply, keys: Sequence[str]) -> str:
    stored = {"reply": reply.native or [asdict(part) for part in reply.parts], "finish": reply.finish}
    return mask(jsontext.dumps(stored | {"usage": reply.usage and asdict(reply.usage)}), keys)


def take_answered(wire: Recorder) -> list[Exchange]:
    """Remove and return the requests up to the latest that was answered. The next step's may have been opened."""
    end = max((at + 1 for at, one in enumerate(wire.exchanges) if one.status is not None), default=0)
    answered, wire.exchanges = wire.exchanges[:end], wire.exchanges[end:]
    return answered


def shown(exchanges: list[Exchange], keys: Sequence[str]) -> list[Json]:
    def text(data: bytes) -> str:
        return mask(data.decode(errors="replace"), keys)

    return [asdict(one) | {"request": text(one.request), "response": text(b"".join(one.response))} for one in exchanges]


async def _rebuilt(reply: Reply, before: Sequence[Entry], current: Provider) -> list[Exchange]:
    """Rebuild a step's request: a new adapter encodes it again, and a dry recorder captures it without sending it."""
    request, dry = next_request(before), Recorder(dry=True)
    settings = copy.deepcopy(current.settings) if isinstance(current, Remote) and current.name == reply.model else {}
    if reply.source == "guided":
        settings["guided"] = True
    undo = current_recorder.set(dry)
    try:
        with contextlib.suppress(NotSent, ToolringError):
            adapter = connect(reply.model.replace("local:", "openai-chat:", 1), None, "unused", settings)
            adapter.source = reply.source
            await adapter.ask(request, lambda event: None)
    finally:
        current_recorder.reset(undo)
    for exchange in dry.exchanges:
        exchange.url = reply.model  # The journal does not keep the address.
    return dry.exchanges or [Exchange(reply.model, {}, b"This model has no wire form to show.")]
