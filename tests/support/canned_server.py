"""A loopback server that gives set answers by path, and keeps what it was sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Canned:
    """`routes[path]` is one answer for every request, or a list of them in order.

    An answer is JSON, bytes, or a pair of a status and one of those. A tuple of JSON values is a stream.
    """

    def __init__(self):
        self.routes = {}
        self.received = []
        self.last_headers = {}
        canned = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                path = self.path.split("?")[0]
                if path in canned.routes and self.command != "HEAD":
                    canned.received.append((path, json.loads(body) if body else None))
                    canned.last_headers = self.headers
                answer = canned.routes.get(path, (404, b"404 page not found"))
                answer = answer.pop(0) if isinstance(answer, list) else answer
                has_status = isinstance(answer, tuple) and isinstance(answer[0], int)
                status, answer = answer if has_status else (200, answer)
                if not isinstance(answer, bytes):
                    values = answer if isinstance(answer, tuple) else (answer,)
                    answer = "".join(json.dumps(value) + "\n" for value in values).encode()
                self.send_response(status)
                for name, value in {"content-length": len(answer), **canned.headers(path)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(answer if self.command != "HEAD" else b"")

            do_GET = do_POST = do_HEAD = answer

            def log_message(self, *_):
                pass

        self.headers = lambda path: {}
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def sent(self, path):
        return [body for asked, body in self.received if asked == path]


@pytest.fixture
def canned():
    server = Canned()
    threading.Thread(target=server.server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.server.shutdown()
    server.server.server_close()


def ollama_says(*pieces, done_reason="stop", read=100, **message):
    chunks = [{"message": {"role": "assistant", "content": piece}, "done": False} for piece in pieces]
    last = {"message": {"role": "assistant", "content": "", **message}, "done": True}
    return (*chunks, last | {"done_reason": done_reason, "prompt_eval_count": read, "eval_count": 7})


def ollama_model(parameters=8e9, capabilities=("completion", "tools"), trained=131072, modelfile=""):
    info = {"general.architecture": "x", "general.parameter_count": parameters, "x.context_length": trained}
    return {"model_info": info, "capabilities": list(capabilities), "parameters": modelfile}
