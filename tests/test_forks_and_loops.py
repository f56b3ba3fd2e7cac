"""Connections and MCP servers end with the loop or process that opened them, and with no other."""

import os
import subprocess
import sys
import textwrap

import pytest
from scripted import Reply
from test_mcp_client import COMMAND, Plain, until
from test_mcp_http import HEADERS, host  # noqa: F401

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="forks, and counts descriptors in /dev/fd")

PRELUDE = """
import asyncio, gc, os, signal, sys, threading, time, warnings
from toolring import Agent, MCPServer
warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)

def call(server, tool, /, **arguments):
    return asyncio.run({one.name: one for one in asyncio.run(server.list_tools())}[tool](**arguments))

def in_child(work):
    if not (pid := os.fork()):
        signal.alarm(30)
        work()
        gc.collect()
        sys.exit()
    assert os.waitpid(pid, 0)[1] == 0
"""


def program(source, **values):
    given = "".join(f"{name} = {value!r}\n" for name, value in values.items())
    return [sys.executable, "-c", PRELUDE + given + textwrap.dedent(source)]


def run(source, env=None, **values):
    """What a program prints. It must end well, and say nothing on standard error."""
    env = os.environ | (env or {})
    done = subprocess.run(program(source, **values), env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_fork_waits_for_locks_in_whatever_order_they_are_nested():
    source = """
        from toolring._util.forks import fork_safe_lock
        signal.alarm(30)
        locks = fork_safe_lock(), fork_safe_lock()

        def work(outer, inner):
            with outer:
                begun.set()
                time.sleep(0.1)  # The fork begins meanwhile.
                with inner:
                    done.append(True)

        for order in (locks, locks[::-1]):
            begun, done = threading.Event(), []
            threading.Thread(target=work, args=order).start()
            begun.wait()
            in_child(lambda: print(*done, all(lock.acquire(blocking=False) for lock in locks), flush=True))
    """
    assert run(source) == ["True"] * 4


def test_a_grandchild_has_threads_and_stores_of_its_own(tmp_path):
    source = """
        from toolring import Session

        def write(generations):
            Session.open(store, "s").wipe()
            if generations:
                in_child(lambda: write(generations - 1))
                Session.open(store, "s").wipe()

        write(2)
        print(Session.open(store, "s").export("journal").count("Wiped"))
    """
    assert run(source, store=str(tmp_path / "s.db")) == ["5"]


def test_a_closed_loop_leaves_no_socket(serve):
    model = serve(lambda request: Reply("Hi."))
    source = """
        def by_hand(work):
            loop = asyncio.new_event_loop()
            loop.run_until_complete(work)
            loop.close()

        agent = Agent(name)
        asyncio.run(agent.arun("Hello."))
        gc.disable()
        for drive in (by_hand, asyncio.run):
            before = len(os.listdir("/dev/fd"))
            for _ in range(20):
                drive(agent.arun("Hello."))
            print(len(os.listdir("/dev/fd")) - before)
        gc.collect()
        print(sum(isinstance(one, asyncio.AbstractEventLoop) for one in gc.get_objects()))
    """
    assert run(source, model.env, name=model.name) == ["0", "0", "0"]


@pytest.mark.parametrize("ask", ["agent.run('Hello.')", "loop.run_until_complete(agent.arun('Hello.'))"])
@pytest.mark.slow
def test_a_child_does_not_use_its_parents_connection(ask):
    source = f"""
        from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

        class SaysThePort(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            def do_POST(self):
                self.rfile.read(int(self.headers["content-length"]))
                body = b'{{"message": {{"content": "%d"}}, "done": true}}\\n' % self.client_address[1]
                self.wfile.write(b"HTTP/1.1 200 OK\\r\\ncontent-length: %d\\r\\n\\r\\n%s" % (len(body), body))

        server = ThreadingHTTPServer(("127.0.0.1", 0), SaysThePort)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        agent = Agent("ollama:m", base_url=f"127.0.0.1:{{server.server_port}}", retries=0, timeout=10)
        loop = asyncio.new_event_loop()
        ask = lambda: print({ask}.text, flush=True)
        ask()
        in_child(ask)
        in_child(lambda: None)
        ask()
    """
    parent, child, parent_again = run(source)
    assert parent == parent_again != child


@pytest.fixture
def plain(tmp_path):
    return Plain(tmp_path)


@pytest.mark.slow
def test_a_child_has_servers_of_its_own_and_leaves_its_parents_alone(plain):
    source = """
        server = MCPServer(command, env=variables, timeout=10)
        show = lambda server: print(call(server, "pid"), flush=True)
        show(server)
        in_child(lambda: show(server))
        in_child(lambda: show(MCPServer(command, env=variables)))
        in_child(server.close)
        in_child(lambda: globals().pop("server"))
        show(server)
    """
    first, inherited, own, last = run(source, command=COMMAND, variables=plain.env)
    assert first == last and plain.pids == [first, inherited, own] and plain.alive == []


@pytest.mark.slow
def test_a_call_under_way_ends_in_the_parent(plain):
    source = """
        server = MCPServer(command, env=variables, timeout=20)
        call(server, "pid")
        napping = threading.Thread(target=lambda: print(call(server, "nap", seconds=1), flush=True))
        napping.start()
        time.sleep(0.1)
        in_child(lambda: call(server, "pid"))
        napping.join()
    """
    assert run(source, command=COMMAND, variables=plain.env) == ["awake"]


@pytest.mark.slow
def test_a_child_that_is_forked_while_a_server_starts_gets_its_tools(plain):
    source = """
        for pause in (0.05, 0, 0.002, 0.01):
            server = MCPServer(command, env=variables)
            listing = threading.Thread(target=lambda: print(call(server, "echo"), flush=True))
            listing.start()
            time.sleep(pause)
            in_child(lambda: call(server, "echo"))
            listing.join()
    """
    assert run(source, command=COMMAND, variables=plain.env) == ["{}"] * 4 and plain.alive == []


@pytest.mark.parametrize("kind", [None, {}, {"legacy": True}, {"sse": True}], ids=["stdio", "http", "legacy", "sse"])
@pytest.mark.slow
def test_a_fork_cannot_fall_within_an_import_that_a_connection_makes(plain, host, kind):  # noqa: F811
    source = """
        from toolring._util.forks import no_fork
        from toolring._util.loops import MCP_LOOP

        class Watch:
            def find_spec(self, name, *_):
                if MCP_LOOP.is_current():
                    (guarded if no_fork._is_owned() else exposed).add(name)

        guarded, exposed = set(), set()
        sys.meta_path.insert(0, Watch())
        call(MCPServer(target, **options), tool, a=1, b=2)
        print("mcp" in guarded, *sorted(exposed & sys.modules.keys()))
    """
    if kind is None:
        assert run(source, target=COMMAND, options={"env": plain.env}, tool="echo") == ["True"]
    else:
        hosted, _ = host(**kind)
        assert run(source, target=hosted.url, options={"headers": HEADERS}, tool="add") == ["True"]


@pytest.mark.parametrize("ending", ["sys.exit()", "os.kill(os.getpid(), signal.SIGKILL)"])
@pytest.mark.slow
def test_a_parents_servers_end_with_it_while_its_child_goes_on(plain, ending):
    source = f"""
        server = MCPServer(command, env=variables)
        call(server, "pid")
        if os.fork():
            {ending}
        print(call(server, "pid"), flush=True)
        sys.stdin.read()
        print(call(server, "pid"), flush=True)
        os._exit(0)  # As a child of multiprocessing ends.
    """
    command = program(source, command=COMMAND, variables=plain.env)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        childs = parent.stdout.readline().strip()
        until(lambda: plain.alive == [childs])
        assert parent.communicate()[0].strip() == childs
    until(lambda: not plain.alive)


@pytest.mark.parametrize("kind", [{}, {"legacy": True}, {"sse": True}])
@pytest.mark.slow
def test_a_parents_http_connection_outlasts_its_children(host, kind):  # noqa: F811
    source = """
        server = MCPServer(url, headers=headers, timeout=10)
        add = lambda: print(call(server, "add", a=1, b=2), flush=True)
        add()
        in_child(add)
        in_child(server.close)
        add()
    """
    hosted, _ = host(**kind)
    assert run(source, url=hosted.url, headers=HEADERS) == ["3", "3", "3"]
