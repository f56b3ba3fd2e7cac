"""An MCP server ends with the process that started it, and with no other."""

import os
import subprocess

import pytest
from forking import program, run
from mcp_driver import COMMAND, Plain, until
from mcp_sdk_server import HEADERS
from mcp_sdk_server import host as host

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")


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
def test_a_fork_cannot_fall_within_an_import_that_a_connection_makes(plain, host, kind):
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
def test_a_parents_http_connection_outlasts_its_children(host, kind):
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
