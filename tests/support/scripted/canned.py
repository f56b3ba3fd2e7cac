"""Set answers by path, for what a script cannot say: a server's probes, a model hub, a collector."""

import json

from .script import Raw
from .server import Server


class Canned(Server):
    """`routes[path]` is one answer for every request, or a list of them in order.

    An answer is JSON, bytes, or a pair of a status and one of those. A tuple of JSON values is a stream.
    """

    def __init__(self):
        super().__init__()
        self.routes = {}
        self.received = []  # Every request to a known path, except HEAD requests.
        self.headers = lambda path: {}  # Gives more headers for the response.

    def respond(self, received):
        if received.path in self.routes and received.method != "HEAD":
            self.received.append(received)
        answer = self.routes.get(received.path, (404, b"404 page not found"))
        answer = answer.pop(0) if isinstance(answer, list) else answer
        has_status = isinstance(answer, tuple) and isinstance(answer[0], int)
        status, answer = answer if has_status else (200, answer)
        if not isinstance(answer, bytes):
            values = answer if isinstance(answer, tuple) else (answer,)
            answer = "".join(json.dumps(value) + "\n" for value in values)
        return Raw(answer, status, None, {"connection": "close", **self.headers(received.path)})

    @property
    def last_headers(self):
        return self.received[-1].headers

    def sent(self, path):
        """The JSON body of each request to `path`, or None where it had none."""
        return [json.loads(one.body) if one.body else None for one in self.received if one.path == path]


def ollama_says(*pieces, done_reason="stop", read=100, **message):
    chunks = [{"message": {"role": "assistant", "content": piece}, "done": False} for piece in pieces]
    last = {"message": {"role": "assistant", "content": "", **message}, "done": True}
    return (*chunks, last | {"done_reason": done_reason, "prompt_eval_count": read, "eval_count": 7})


def ollama_model(parameters=8e9, capabilities=("completion", "tools"), trained=131072, modelfile=""):
    info = {"general.architecture": "x", "general.parameter_count": parameters, "x.context_length": trained}
    return {"model_info": info, "capabilities": list(capabilities), "parameters": modelfile}
