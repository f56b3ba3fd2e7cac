"""The HTTP server behind the mocks in the tests, and behind the benchmarks' referee."""

import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .model import Model, serials
from .script import NOT_FOUND


@dataclass
class Received:
    """One HTTP request, before any wire has read it."""

    method: str
    path: str
    query: str
    headers: Message
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        url = urlsplit(self.path)  # A request that comes by way of a proxy holds a whole URL.
        self.send(self.server.respond(Received(self.command, url.path, url.query, self.headers, body)))

    do_GET = do_POST = do_HEAD = do_DELETE = answer

    def send(self, raw):
        payload = raw.body if isinstance(raw.body, bytes) else raw.body.encode(errors="backslashreplace")
        headers = {"content-type": raw.content_type, "content-length": len(payload)}
        headers |= {name.lower(): value for name, value in raw.headers.items()}
        self.send_response(raw.status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(payload[: len(payload) // 2] if raw.cut else payload)
        self.close_connection |= raw.cut or headers["content-length"] is None

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Holds many scripted models, each under a path of its own. To serve anything else, override `respond`."""

    request_queue_size = 4096

    def __init__(self, address="127.0.0.1"):
        super().__init__((address, 0), Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.models = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def host(self, script, wire="anthropic", kind=Model, **options):
        place = f"m{next(serials)}"
        self.models[place] = kind(script, wire, f"{self.url}/{place}", **options)
        return self.models[place]

    def respond(self, received):
        """The `Raw` response to one request. Each connection calls this on a thread of its own."""
        place, _, route = received.path[1:].partition("/")
        target = f"/{route}?{received.query}" if received.query else f"/{route}"
        headers = {name.lower(): value for name, value in received.headers.items()}
        api = place in self.models and self.models[place].batches
        if api and (raw := api.respond(received.method, f"/{route}", received.query, headers, received.body)):
            return raw
        if received.method != "POST":
            return NOT_FOUND
        return self.models[place].answer(target, headers, received.body)

    def handle_error(self, request, client_address):
        pass  # Clients hang up when they are cancelled or give up.

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
