"""examples/service as it is deployed: uvicorn processes, and its page in Chromium."""

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request

import pytest
from agui_client import Client, answers, body, frames
from calling import calls
from mcp_oauth_server import tracker as tracker
from paths import ROOT
from playwright.sync_api import expect, sync_playwright
from postgres_server import postgres  # noqa: F401
from real_servers import free_port, program
from scripted import Reply

from toolring import Session

pytestmark = pytest.mark.slow
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
LOGINS, SECRET = ROOT / "examples/service/logins.py", "5ec2e7" * 6


class Service:
    def __init__(self, folder, env):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SUPPORT_")}
        self.env = inherited | env | {"SUPPORT_URL": self.url, "SUPPORT_SECRET": SECRET}
        printed = subprocess.check_output([sys.executable, LOGINS], env=self.env, text=True).splitlines()
        self.keys = {line.split()[0]: re.split("[# ]", line)[-1] for line in printed}
        self.launch()

    def launch(self):
        command = [sys.executable, "-m", "uvicorn", "--app-dir", ROOT / "examples/service", "--port", str(self.port)]
        self.process = subprocess.Popen([*command, "app:app"], cwd=self.folder, env=self.env)

    def kill_and_replace(self):
        self.kill()
        self.launch()
        self.wait_until_ready()

    def wait_until_ready(self):
        while True:
            assert self.process.poll() is None
            with contextlib.suppress(OSError), self.open("/"):
                return
            time.sleep(0.1)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def open(self, path, sent=None, user="ann", last_id=None, method=None):
        headers = {"Content-Type": "application/json", "Last-Event-ID": last_id or ""}
        headers |= {"Authorization": f"Bearer {self.keys.get(user, user)}"} if user else {}
        data = None if sent is None else json.dumps(sent).encode()
        return DIRECT.open(urllib.request.Request(self.url + path, data, headers, method=method), timeout=30)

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


def logged(folder, service):
    log = folder / f"{service}.log"
    return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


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
            return calls(("refund", {"order": "A-1001", "dollars": 49}))
        if request.results and request.results[0].text.startswith("Refunded"):
            return Reply(request.results[0].text)
        if request.prompt == "What did I order?":
            return Reply("Let me look that up.", calls("list_orders").calls)
        asked.release()
        assert may_answer.acquire(timeout=60)
        return calls("list_orders") if request.prompt == "List my orders." else Reply("Two things.")

    model = serve(script)
    first, second = start(2, model.env | {"SUPPORT_MODEL": model.name, "SUPPORT_STORE": postgres.new_schema()})

    # Nobody gets in without their key, and the service does not start without a secret.
    for stranger in (None, "sam.", first.keys["ann"].replace("ann", "sam")):
        assert {first.status(path, user=stranger) for path in ("/me", "/chats/a", "/staff/audit")} == {401}
        assert first.status("/courier", {}, user=stranger) == first.status("/login", {"key": stranger or ""}) == 401
    unset = subprocess.run([sys.executable, LOGINS], env=first.env | {"SUPPORT_SECRET": ""}, capture_output=True)
    assert unset.returncode == 1 and b"SUPPORT_SECRET" in unset.stderr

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
    assert second.status("/chats/refund", approval) == second.status("/chats/refund", approval, user="bob") == 400
    [waiting] = second.json("/staff/refunds", user="sam")
    assert second.status("/staff/refunds", waiting) == 403
    assert second.status("/staff/refunds", waiting | {"dollars": 50}, user="sam") == 400
    assert logged(tmp_path, "payments") == []
    second.json("/staff/refunds", waiting, user="sam")
    assert second.read("/chats/refund").said[-1] == ("assistant", "Refunded $49.00 for A-1001.")
    assert second.status("/staff/refunds", waiting, user="sam") == 400
    assert logged(tmp_path, "payments") == [{"order": "A-1001", "dollars": 49}]
    assert len(second.json("/me")["chats"]) == 5 and second.json("/me", user="bob")["chats"] == []

    # A customer's data is deleted while one of their chats is running.
    with second.open("/chats/running", body("Take your time.")):
        assert asked.acquire(timeout=30)
        second.json("/me", method="DELETE")
    may_answer.release()
    assert second.json("/me")["chats"] == second.json("/staff/audit", user="sam") == []


def test_the_pages_with_no_key_and_a_process_killed_between_each_question_and_its_answer(start, tracker, tmp_path):
    [service], errors = start(1, {"SUPPORT_TRACKER": tracker.url}), []
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page, staff = (chromium.new_page(viewport={"width": 800, "height": 760}) for _ in range(2))
        for one in (page, staff):
            one.on("pageerror", lambda error: errors.append(error))
        page.goto(service.url)
        expect(page.get_by_role("status")).to_contain_text("Log in with your link.", timeout=20_000)
        page.goto(f"{service.url}/login#{service.keys['ann']}")
        page.get_by_role("option", name="New chat").wait_for(state="attached")

        def press(name):
            page.get_by_role("button", name=name).click()

        def say(text):
            expect(page.get_by_role("button", name="Stop")).to_be_hidden(timeout=20_000)
            page.get_by_label("Message").fill(text)
            page.keyboard.press("Enter")

        def hear(text):
            expect(page.locator(".assistant").last).to_contain_text(text, timeout=20_000)

        def see(text):
            expect(page.get_by_role("status")).to_contain_text(text, timeout=20_000)

        def open_login(button):
            press(button)
            page.get_by_role("link", name="Log in to the tracker").click()
            page.get_by_label("Name").fill("ann")

        say("What did I <b>order</b>?")
        expect(page.locator(".user")).to_have_text("What did I <b>order</b>?", timeout=20_000)
        page.reload()
        press("Regenerate")
        page.get_by_role("button", name="Regenerate").wait_for()  # It is hidden while a run goes on.
        expect(page.locator(".assistant")).to_have_count(2)

        # A login, which is Ann's alone.
        open_login("Connect tracker")
        service.kill_and_replace()
        press("Allow")
        hear("A-1002")
        say("My issues?")
        hear("Issue 7 is open for ann.")
        assert service.read("/chats/b", body("My issues?"), user="bob").said[-1][1] == "Connect the tracker first."

        # A result by webhook, which comes twice, and after the login was revoked.
        say("Where is A-1001?")
        see("Waiting for the courier.")
        tracker.authority.revoke("ann")
        service.kill_and_replace()
        [news] = (job | {"where": "It is in Oslo."} for job in logged(tmp_path, "courier"))
        assert service.status("/courier", news) == 403
        assert [service.json("/courier", news, user="courier")["taken"] for _ in range(2)] == [True, False]
        see("needs your login")
        page.screenshot(path=tmp_path / "login.png")
        open_login("Log in")
        press("Allow")
        press("Go on")
        hear("It is in Oslo.")

        # A question, and then a refund that staff lower.
        say("Refund A-1001.")
        see("What is wrong with it?")
        page.screenshot(path=tmp_path / "question.png")
        service.kill_and_replace()
        say("The lid is cracked.")
        see("Our staff will look at this.")
        staff.goto(f"{service.url}/login#{service.keys['sam']}")
        staff.get_by_label("Dollars").fill("20")
        staff.screenshot(path=tmp_path / "queue.png")
        service.kill_and_replace()
        staff.get_by_role("button", name="Approve").click()
        hear("Refunded $20.00 for A-1001.")
        expect(staff.locator("td + td")).to_have_text(["ann", "A-1001", "$49.00", "$20.00", "sam"])
        staff.screenshot(path=tmp_path / "audit.png")
        press("Regenerate")
        see("cannot be taken back (refund)")
        page.screenshot(path=tmp_path / "refunded.png")

        say("Anything else?")
        press("Stop")
        see("Stopped.")

        Session.open(tmp_path / "support.db", news["chat"]).fork()
        page.once("dialog", lambda dialog: dialog.accept())
        press("Delete my data")
        page.get_by_role("button", name="Connect tracker").wait_for()
    assert [row.id for row in Session.find(tmp_path / "support.db")] == ["bob/b"] and tracker.authority.refresh == {}
    assert errors == [] and logged(tmp_path, "payments") == [{"order": "A-1001", "dollars": 20}]
