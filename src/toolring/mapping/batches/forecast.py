"""What the budget holds back for a request in a batch.

A direct request holds the price of its longest possible reply, for seconds. In a batch that would be for hours, and an
ordinary budget would let only a few requests into each round. A map's jobs are alike, so each request holds what the
same step has cost in the others. The steps are kept apart, since a call is much shorter than an answer.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

from ...billing.budget import Estimate, counted
from ...messages import Reply

UNSEEN_REPLY_TOKENS = 2000  # For a step that no job has taken yet.
MARGIN = 2  # In standard errors of the mean, if costs vary by as much as their mean.


@dataclass(slots=True)
class _Seen:
    replies: int = 0
    dollars: float = 0
    input_tokens: int = 0

    @property
    def mean(self) -> float:
        return self.dollars / self.replies


class Forecast:
    """For one agent: the map's own, or a child."""

    def __init__(self) -> None:
        self._seen: defaultdict[str, dict[int, _Seen]] = defaultdict(dict)  # By model, and then by step.
        self.children: defaultdict[str, Forecast] = defaultdict(Forecast)  # By the tool's name.

    def learn(self, step: int, reply: Reply) -> None:
        if reply.usage and not reply.interrupted:
            seen = self._seen[reply.model].setdefault(step, _Seen())
            seen.replies += 1
            seen.dollars += counted(reply)
            seen.input_tokens += reply.usage.input_tokens

    def dollars(self, step: int | None, request: Estimate) -> float:
        """`step` is None for a summary."""
        steps = self._seen[request.model]
        if step is None or not (seen := steps.get(step)):
            unseen = min(request.dollars(UNSEEN_REPLY_TOKENS), request.most_dollars())
            return max([unseen, *(other.mean for other in steps.values())])
        above_the_mean = max(1 - seen.input_tokens / seen.replies / max(request.tokens, 1), 0)
        likely = seen.mean * (1 + MARGIN / math.sqrt(seen.replies)) + request.dollars(0) * above_the_mean
        return min(likely, max(request.most_dollars(), seen.mean))
