"""A connection ends with the loop or process that opened it, and with no other."""

import os

import pytest
from forking import run
from scripted import Reply

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="forks, and counts descriptors in /dev/fd")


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
