"""examples/service as it is deployed: uvicorn processes, and its page in Chromium."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request

import pytest
from agui_client import Client, answers, body, frames
from calling import calls
from paths import ROOT
from playwright.sync_api import expect, sync_playwright
from postgres_server import postgres  # noqa: F401
from real_servers import free_port, program
from scripted import Reply

pytestmark = pytest.mark.slow
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


class Service:
    def __init__(self, folder, env):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "uvicorn", "--app-dir", ROOT / "examples/service", "--port", str(port)]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SUPPORT_")}
        self.process = subprocess.Popen([*command, "app:app"], cwd=folder, env=inherited | env)

    def wait_until_ready(self):
        while True:
            assert self.process.poll() is None
            with contextlib.suppress(OSError), self.open("/"):
                return
            time.sleep(0.1)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def open(self, path, sent=None, user="ann", last_id=None):
        headers = {"Cookie": f"user={user}", "Content-Type": "application/json", "Last-Event-ID": last_id or ""}
        data = None if sent is None else json.dumps(sent).encode()
        return DIRECT.open(urllib.request.Request(self.url + path, data, headers), timeout=30)

    def json(self, *args, **options):
        with self.open(*args, **options) as response:
            return json.load(response)

    def status(self, *args, **options):
        with pytest.raises(urllib.error.HTTPError) as refused:
            self.open(*args, **options)
        with refused.value:
            return refused.value.code

    def read(self, *args, **options):
        return read(self.open(*args, **options), Client())


def read(response, client, until=None):
    """Read to the end, or drop the connection after the first event of the type `until`."""
    with response:
        frame = b""
        for line in response:
            frame += line
            if line == b"\n":
                for event_id, event in frames(frame):
                    client.apply(event_id, event)
                    if event["type"] == until:
                        return client
                frame = b""
    return client


@pytest.fixture
def start(tmp_path):
    services = []

    def start_some(count, env):
        services.extend(Service(tmp_path, env) for _ in range(count))
        for service in services:
            service.wait_until_ready()
        return services

    yield start_some
    for service in services:
        service.kill()


def test_two_processes_on_postgresql(start, serve, postgres, tmp_path):  # noqa: F811
    asked, may_answer = threading.Semaphore(0), threading.Semaphore(0)

    def script(request):
        assert "You help Ann." in str(request.body["system"])
        if "Only A-1002" in str(request.body["messages"]):
            return Reply("A-1002 cost $15.50.")
        if request.prompt == "Refund A-1001.":
            return calls(("refund", {"order": "A-1001"}))
        if request.results and request.results[0].text.startswith("Refunded"):
            return Reply(request.results[0].text)
        if request.prompt == "What did I order?":
            return Reply("Let me look that up.", calls("list_orders").calls)
        asked.release()
        assert may_answer.acquire(timeout=60)
        return calls("list_orders") if request.prompt == "List my orders." else Reply("Two things.")

    model = serve(script)
    first, second = start(2, model.env | {"SUPPORT_MODEL": model.name, "SUPPORT_STORE": postgres.new_schema()})

    # A stream is dropped in the middle of a reply, and resumed on the other process while the run goes on.
    client = read(first.open("/chats/dropped", body("What did I order?")), Client(), until="TEXT_MESSAGE_CONTENT")
    assert asked.acquire(timeout=30)
    assert second.status("/chats/dropped", body("Hello?")) == 409
    assert second.status("/chats/dropped", {"messages": 1}) == 400
    resumed = second.open("/chats/dropped", last_id=client.last_id)
    may_answer.release()
    read(resumed, client)
    assert [text for role, text in client.said if role == "assistant"] == ["Let me look that up.", "Two things."]
    assert client.count("MESSAGES_SNAPSHOT") == 1 and client.messages == second.read("/chats/dropped").messages

    # A run is steered from the other process.
    steered = first.open("/chats/steered", body("List my orders."))
    assert asked.acquire(timeout=30)
    assert second.json("/chats/steered/steer", {"text": "Only A-1002."}) == {"running": True}
    may_answer.release()
    assert read(steered, Client()).said[-2:] == [("user", "Only A-1002."), ("assistant", "A-1002 cost $15.50.")]

    # A run is cancelled from the other process, but not by another user.
    cancelled = first.open("/chats/cancelled", body("Take your time."))
    assert asked.acquire(timeout=30)
    assert second.json("/chats/cancelled/cancel", {}, user="bob") == {"running": False}
    assert second.json("/chats/cancelled/cancel", {}) == {"running": True}
    assert read(cancelled, Client()).last["outcome"] == {"type": "cancelled"}
    may_answer.release()

    # The first process is killed, with one run waiting for approval and another for the model.
    approval = body(resume=answers(first.read("/chats/refund", body("Refund A-1001.")).interrupts))
    first.open("/chats/killed", body("Take your time.")).close()
    assert asked.acquire(timeout=30)
    first.kill()
    assert second.read("/chats/killed").last["code"] == "unfinished"
    may_answer.release(2)
    assert second.read("/chats/killed", body()).said == [("user", "Take your time."), ("assistant", "Two things.")]
    assert second.status("/chats/refund", approval, user="bob") == 400
    assert not (tmp_path / "refunds.log").exists()
    for _ in range(2):
        assert second.read("/chats/refund", approval).said[-1] == ("assistant", "Refunded $49.00 for A-1001.")
    assert (tmp_path / "refunds.log").read_text() == "A-1001 49.00\n"
    assert len(second.json("/chats")) == 5 and second.json("/chats", user="bob") == []


def test_the_page_with_no_key_on_sqlite(start, tmp_path):
    [service], errors = start(1, {}), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET).new_page()
        page.set_viewport_size({"width": 800, "height": 640})
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(service.url)

        def say(text):
            expect(page.get_by_role("button", name="Stop")).to_be_hidden(timeout=20_000)
            page.get_by_label("Message").fill(text)
            page.keyboard.press("Enter")
            expect(page.locator(".user").last).to_have_text(text, timeout=20_000)

        say("What did I <b>order</b>?")
        page.reload()
        expect(page.locator(".assistant").last).to_contain_text("A-1002", timeout=20_000)
        say("Refund A-1001.")
        page.get_by_role("button", name="Approve").wait_for()
        page.reload()
        page.get_by_role("button", name="Approve").wait_for()
        page.screenshot(path=tmp_path / "approval.png")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator(".assistant").last).to_have_text("Refunded $49.00 for A-1001.", timeout=20_000)
        expect(page.locator(".assistant")).to_have_count(4)
        say("Anything else?")
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_role("status")).to_have_text("Stopped.", timeout=20_000)
    assert errors == [] and (tmp_path / "refunds.log").read_text() == "A-1001 49.00\n"
