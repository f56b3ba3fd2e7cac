"""One scripted model: the script's place, and all that the server saw."""

import inspect
import json
import threading
import time
import traceback
from dataclasses import replace
from itertools import count

from . import anthropic_wire, chat_wire, gemini_wire, ollama_wire, responses_wire, rules
from .batches import BATCH_APIS
from .billing import Bill, Tokens
from .script import NOT_FOUND, Failure, Raw, Request, raw_args, sse

WIRES = {"anthropic": anthropic_wire, "openai-chat": chat_wire}  # For tests that read `body["messages"]`.
EVERY_WIRE = WIRES | {"openai": responses_wire, "gemini": gemini_wire, "ollama": ollama_wire}
KEY = "scripted-key-0123456789"
OVERLOADED = Failure(529, "overloaded_error", "Overloaded")
serials = count(1)


class Model:
    """Any key is taken, and none is needed if `needs_key` is false.

    `issued` holds what a provider can later verify, such as signatures. Models may share it.
    """

    def __init__(self, script, wire, root, *, model=None, needs_key=True, issued=None):
        self.wire, self.form = wire, EVERY_WIRE[wire]
        self.name = f"{wire}:{model or self.form.MODEL}"
        self.url = root + self.form.BASE
        self.key = KEY if needs_key else None
        self.requests = []
        self.replies = []  # The body of each `Reply`, unstreamed.
        self.faults = []
        self.bill = Bill()
        self.batches = BATCH_APIS[wire](self) if wire in BATCH_APIS else None
        self._script = script if callable(script) else lambda _: (answer for answer in script)
        self._playing = None
        self._issued = set() if issued is None else issued
        self._lock = threading.Lock()

    def agent(self, **settings):
        from toolring import Agent

        return Agent(self.name, **{"base_url": self.url, "api_key": self.key, **settings})

    @property
    def env(self):
        """The variables that lead a program to this model."""
        return {self.form.URL_VARIABLE: self.url, self.form.KEY_VARIABLE: self.key or ""}

    def answer(self, path, headers, raw, in_batch=False):
        if path.split("?")[0] in ("/api/show", "/api/version"):  # Ollama's adapter does without these.
            return NOT_FOUND
        try:
            request = Request(self.wire, self.parse(raw), headers, self.form, path, in_batch)
            with self._lock:
                self.requests.append(request)
                self.check(request)
            return self._encode(self._advance(request), request)
        except rules.Rejected as error:
            fault = str(error)
        except BaseException:  # pytest.fail raises no Exception.
            fault = traceback.format_exc()
        self.faults.append(fault)
        return self._encode(Failure(400, "invalid_request_error", fault), None)

    def parse(self, raw):
        return rules.parse(raw)

    def check(self, request):
        """Raise `Rejected` for a request that the hosted API would reject."""
        rules.require(request.path.split("?")[0] == self.form.ROUTE, f"no such route: {request.path}")
        rules.require(self.form.key(request.headers) or not self.key, "the request has no key")
        rules.check(request)
        self.form.check(request, self._issued)

    def charge(self, request, output):
        return self.bill.charge(request, output)

    def _advance(self, request):
        if self._playing is None and not inspect.isgenerator(started := self._script(request)):
            return started
        with self._lock:
            try:
                if self._playing is not None:
                    return self._playing.send(request)
                self._playing = started
                return next(started)
            except StopIteration:
                raise rules.Rejected("a request after the script's end") from None

    def _encode(self, answer, request):
        if isinstance(answer, Raw):
            return answer
        if isinstance(answer, Failure):
            body = json.dumps(self.form.error_body(answer))
            return Raw(body, answer.status, "application/json", answer.headers)
        time.sleep(answer.delay)
        reply = replace(answer, calls=[self._with_id(call) for call in answer.calls])
        output = (len(reply.text) + sum(80 + len(raw_args(call)) for call in reply.calls)) // 4 + 1
        with self._lock:
            tokens = Tokens(reply.tokens[0], 0, 0, reply.tokens[1]) if reply.tokens else self.charge(request, output)
            body = self.form.render(reply, request, tokens, next(serials), self._issued)
            _add_terms(body, reply, request)
            self.replies.append(body)
        if reply.quirk == "error-event" and not request.body.get("stream"):
            return self._encode(OVERLOADED, request)
        if reply.quirk == "whole" or not request.body.get("stream"):
            return Raw(json.dumps(body), content_type="application/json", cut=reply.quirk == "cut")
        events = list(self.form.events(reply, body))
        if reply.quirk in ("unfinished", "error-event"):
            del events[-len(self.form.ending(body)) :]
        if reply.quirk == "error-event":
            events.append(self.form.error_body(OVERLOADED))
        raw = Raw(self.form.stream(events)) if hasattr(self.form, "stream") else sse(*events)
        return replace(raw, cut=reply.quirk == "cut")

    def _with_id(self, call):
        return replace(call, id=f"{self.form.CALL_PREFIX}_{next(serials):08d}") if call.id is None else call


def _add_terms(body, reply, request):
    """Anthropic reports the tier and the region in its usage, and the others report the tier beside it."""
    asked = {name: request.body[name] for name in ("speed", "inference_geo") if name in request.body}
    if request.wire == "anthropic" and request.in_batch:
        body["usage"] |= {"service_tier": "batch", **asked}
    elif request.in_batch:
        body["service_tier"] = "default"  # Nothing in one of OpenAI's responses says that it was batched.
    elif request.wire == "anthropic" and (asked or reply.tier):
        body["usage"] |= {"service_tier": reply.tier or "standard", **asked}
    elif tier := reply.tier or request.body.get("service_tier"):
        body["service_tier"] = tier
    if reply.usage:
        body["usage"] |= reply.usage
