"""The HTTP side. One server holds many models, each under a path of its own."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .model import Model, serials
from .script import Raw


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        target = urlsplit(self.path)._replace(scheme="", netloc="").geturl()  # A proxy gets a whole URL.
        _, place, route = target.split("/", 2)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.send(self.server.models[place].answer(f"/{route}", headers, raw))

    def do_GET(self):
        self.send(Raw("Not found", 404, "text/plain"))

    def send(self, raw):
        payload = raw.body if isinstance(raw.body, bytes) else raw.body.encode(errors="backslashreplace")
        self.send_response(raw.status)
        for name, value in {"content-type": raw.content_type, "content-length": len(payload)}.items():
            self.send_header(name, str(value))
        for name, value in raw.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload[: len(payload) // 2] if raw.cut else payload)
        self.close_connection |= raw.cut

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 2048

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def host(self, script, wire="anthropic", **options):
        place = f"m{next(serials)}"
        self.models[place] = Model(script, wire, f"{self.url}/{place}", **options)
        return self.models[place]

    def handle_error(self, request, client_address):
        pass  # Clients hang up when they are cancelled or give up.

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
