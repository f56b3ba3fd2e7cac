"""The view of a journal that says how large the next request is, and how much of it a provider may have cached."""

from dataclasses import dataclass, field

from .._util.jsontext import dumps
from ..messages import Call, Reply


@dataclass(slots=True)
class TokenCounts:
    by_message: list[int] = field(default_factory=list)
    size: int = 0  # Our estimate of the next request.
    setup_size: int = 0  # The part of it that the tools and the system prompt take.
    has_used_cache: bool = False  # Some reply has reported tokens that were read from a cache or written to one.
    measured_by: Reply | None = None  # The latest reply with usage, if no cut has followed it.
    _measure: tuple[int, int] = (1, 1)  # A request's tokens by the provider's count, and by our estimate.

    @property
    def next_request(self) -> int:
        """The size of the next request, from the provider's count of an earlier one where there is one."""
        counted, estimated = self._measure
        if self.measured_by:
            return max(counted + self.size - estimated, 1)
        return max(round(self.size * min(max(counted / estimated, 0.5), 3)), 1)

    def add(self, message_size: int) -> None:
        self.by_message.append(message_size)
        self.size += message_size

    def measure(self, reply: Reply) -> None:
        if usage := reply.usage:
            self.has_used_cache |= bool(usage.cache_read_tokens or usage.cache_write_tokens)
            self.measured_by, self._measure = reply, (reply.context_tokens or usage.input_tokens, max(self.size, 1))

    def restart(self, setup_size: int, by_message: list[int]) -> None:
        self.setup_size, self.by_message, self.measured_by = setup_size, by_message, None
        self.size = setup_size + sum(by_message)


def fingerprint(call: Call) -> int:
    return hash((call.name, dumps(call.arguments)))


@dataclass(slots=True)
class ClearedResults:
    """The results that gave way to stubs to save money."""

    ids: frozenset[str] = frozenset()
    size: int = 0  # The tokens that the next request is spared by that.
    calls: frozenset[int] = frozenset()  # The fingerprints of their calls, until the model makes such a call again.
    read_back: int = 0  # The calls that have opened one of them again, or fetched it anew.
    # The index of the last message that the next clearing will leave as it is, and the size up to it.
    settled: tuple[int, int] | None = None
    settled_before: int | None = None  # That index for the clearing before, until a request has used it.

    @property
    def stable_prefixes(self) -> list[int]:
        """The indexes of the messages up to which a provider should keep the prompt, or look for it, in its cache."""
        return [at for at in (self.settled[0] if self.settled else None, self.settled_before) if at is not None]
