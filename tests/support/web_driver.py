"""Start the harness, and talk to it as its page does."""

import json
import urllib.error
import urllib.request
from concurrent.futures import Future
from contextlib import contextmanager
from urllib.parse import urlsplit

from toolring import Agent
from toolring._util.home import default_store
from toolring._util.loops import Background
from toolring.cli.web import harness_for, web
from toolring.journal.stores import open_store
from toolring.web.base import Base
from toolring.web.harness import Harness
from toolring.web.server import listen

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Site:
    def __init__(self, url):
        self.url, self.token = url, url.rpartition("token=")[2]
        self.origin = f"http://{urlsplit(url).netloc}"

    def fetch(self, method, path, body=None, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        try:
            response = DIRECT.open(urllib.request.Request(self.origin + path, data, headers, method=method))
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.headers, response.read()

    def api(self, method, path, body=None):
        status, _, data = self.fetch(method, f"/api/{path}", body)
        assert status == 200, data
        return json.loads(data)

    def settled(self, session="s"):
        news = self.api("GET", f"sessions/{session}")
        while news["running"]:
            news = self.api("GET", f"sessions/{session}?version={news['version']}")
        return news

    def prompts(self, session="s"):
        return [item["text"] for item in self.settled(session)["items"] if item["kind"] == "prompt"]

    def turn(self, prompt, session="s"):
        self.api("POST", f"sessions/{session}/turn", {"prompt": prompt})
        return self.settled(session)


@contextmanager
def listening(harness: Harness, port=0):
    url = Future()
    with Background(listen(harness, port, False, url.set_result)):
        yield Site(url.result(30))


def serving(agent: Agent, port=0, **base):
    """In this process, on the default store."""
    return listening(Harness(lambda session: Base(agent, **base), open_store(default_store())), port)


def serving_flags(*flags):
    """As `toolring web` would with these flags, but in this process."""
    given = web.make_context("web", list(map(str, flags))).params
    return listening(harness_for(given, given["store"]))
