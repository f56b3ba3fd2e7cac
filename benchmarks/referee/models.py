"""The scripted model, as the benchmarks set it up."""

import json

from scripted import Model
from scripted.billing import Tokens
from scripted.rules import require

from . import rules

WINDOW = 1_000_000  # In tokens.


class Judged(Model):
    """Keeps a bill, and holds every client to the referee's rules."""

    def check(self, request):
        require(request.path.split("?")[0] == self.form.ROUTE, f"no such route: {request.path}")
        rules.check(request)

    def charge(self, request, output):
        tokens = super().charge(request, output)
        require(tokens.prompt <= WINDOW, f"prompt is too long: {tokens.prompt} tokens > {WINDOW} maximum")
        return tokens


class Timed(Model):
    """For timing runs. It checks, bills and keeps nothing, so that the processor is left to the client."""

    def parse(self, raw):
        return json.loads(raw)

    def check(self, request):
        self.requests.clear()

    def charge(self, request, output):
        return Tokens(fresh=1, written=0, read=0, output=1)
