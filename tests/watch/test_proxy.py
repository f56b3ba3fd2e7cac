"""The proxy alone, between a raw client and a raw server, so that every byte is the test's own."""

import asyncio
import contextlib
import functools
import gzip
import importlib
import random
import sys
import threading
import zlib

import brotli
import pytest
from yarl import URL

from toolring.watch import capture
from toolring.watch.backlog import OVERHEAD, Backlog
from toolring.watch.capture import Body, Capture, Unreadable
from toolring.watch.proxy import listening

KEY = "sk-test-0123456789abcdef"
STREAM = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n"


class Bench:
    """A proxy in front of a server whose connections the test takes one by one."""

    def __init__(self):
        self.connections, self.kept, self.writers = asyncio.Queue(), asyncio.Queue(), []

    async def send(self, line, *headers, body=b"", host="127.0.0.1"):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers.append(writer)
        writer.write("\r\n".join([f"{line} HTTP/1.1", f"Host: {host}", *headers, "", ""]).encode() + body)
        return reader, writer

    async def receive(self):
        reader, writer = await self.connections.get()
        self.writers.append(writer)
        return await reader.readuntil(b"\r\n\r\n"), reader, writer


@contextlib.asynccontextmanager
async def proxied(path=""):
    bench = Bench()
    bench.server = await asyncio.start_server(lambda *ends: bench.connections.put_nowait(ends), "127.0.0.1", 0)
    bench.host = f"127.0.0.1:{bench.server.sockets[0].getsockname()[1]}"
    async with asyncio.timeout(30), listening(URL(f"http://{bench.host}{path}"), 0, bench.kept.put_nowait) as url:
        bench.port = URL(url).port
        yield bench
        for writer in [*bench.writers, bench.server]:
            writer.close()


def on_a_loop(test):
    return functools.wraps(test)(lambda **given: asyncio.run(test(**given)))


@on_a_loop
async def test_bytes_status_and_headers_pass_unchanged_and_the_copy_is_decompressed():
    asked, answer = gzip.compress(b"asked"), zlib.compress(b"answer")
    headers = [
        f"x-API-key: {KEY}",
        "X-Twice: 1",
        "X-Twice: 2",
        "Content-Encoding: gzip",
        f"Content-Length: {len(asked)}",
    ]
    target = "/a%2Fb:c//%0A?x=%7e+1&key=query-key-12345"
    response = b"HTTP/1.1 418 Odd\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nContent-Encoding: deflate\r\n"
    response += b"Content-Length: %d\r\n\r\n%s" % (len(answer), answer)
    async with proxied("/v1/") as bench:
        client, _ = await bench.send(f"POST {target}", *headers, "Connection: X-Hop", "X-Hop: 1", body=asked)
        head, reader, writer = await bench.receive()
        assert head.decode().split("\r\n") == [f"POST /v1{target} HTTP/1.1", f"Host: {bench.host}", *headers, "", ""]
        assert await reader.readexactly(len(asked)) == asked
        writer.write(response)
        assert await client.readexactly(len(response)) == response
        exchange = (await bench.kept.get()).exchange()
    assert (exchange.request, exchange.status, exchange.response, exchange.is_whole) == (b"asked", 418, b"answer", True)
    assert (exchange.path, set(exchange.secrets)) == ("/v1/a%2Fb:c//%0A", {KEY, "query-key-12345"})


@on_a_loop
async def test_a_chunked_upload_passes():
    async with proxied() as bench:
        await bench.send("PUT /file", "Transfer-Encoding: chunked", body=b"3\r\nabc\r\n0\r\n\r\n")
        _, reader, _ = await bench.receive()
        assert await reader.readuntil(b"0\r\n\r\n") == b"3\r\nabc\r\n0\r\n\r\n"


@pytest.mark.parametrize("begun", [STREAM, b""])
@on_a_loop
async def test_a_stream_passes_as_it_comes_and_a_hang_up_ends_it_upstream(begun):
    async with proxied() as bench:
        client, own = await bench.send("GET /stream")
        _, reader, writer = await bench.receive()
        writer.write(begun)
        assert await client.readexactly(len(begun)) == begun
        own.close()
        assert await reader.read() == b""
        assert not (await bench.kept.get()).is_whole


@on_a_loop
async def test_a_response_that_breaks_off_does_not_look_whole():
    async with proxied() as bench:
        client, _ = await bench.send("GET /stream")
        *_, writer = await bench.receive()
        writer.write(STREAM)
        writer.close()
        assert await client.read() == STREAM
        exchange = (await bench.kept.get()).exchange()
    assert (exchange.response, exchange.is_whole) == (b"first", False)


@on_a_loop
async def test_a_redirect_and_a_cookie_are_left_to_the_client():
    redirect = b"HTTP/1.1 307 Go\r\nLocation: /other\r\nSet-Cookie: a=1\r\nContent-Length: 0\r\n\r\n"
    async with proxied() as bench:
        client, _ = await bench.send("GET /")
        _, reader, writer = await bench.receive()
        writer.write(redirect)
        assert await client.readexactly(len(redirect)) == redirect
        await bench.send("GET //localhost/x")
        head = await reader.readuntil(b"\r\n\r\n")
    assert head == f"GET //localhost/x HTTP/1.1\r\nHost: {bench.host}\r\n\r\n".encode()


@pytest.mark.parametrize(
    ("line", "headers", "host", "status"),
    [
        ("POST /", ["Origin: https://page.example"], "127.0.0.1", 403),
        ("GET /", ["Sec-Fetch-Site: cross-site"], "localhost:80", 403),
        ("GET /", [], "page.example", 403),
        ("GET http://{own}/", [], "127.0.0.1", 400),
        ("CONNECT {own}", [], "127.0.0.1", 400),
        ("GET /responses", ["Connection: Upgrade", "Upgrade: websocket"], "127.0.0.1", 426),
        ("GET /%2e%2e/admin", [], "127.0.0.1", 400),
        ("GET /", [f"x-api-key {KEY}"], "127.0.0.1", 400),
    ],
)
@on_a_loop
async def test_a_refused_request_reaches_no_server_and_no_log(line, headers, host, status, caplog):
    caplog.set_level(0)
    async with proxied() as bench:
        client, _ = await bench.send(line.format(own=bench.host), *headers, host=host)
        assert int((await client.readline()).split()[1]) == status
        assert bench.connections.empty()
    assert KEY not in caplog.text


@on_a_loop
async def test_a_request_that_was_sent_is_kept_though_the_client_gives_up_and_one_that_was_not_is_not():
    async with proxied() as bench:
        _, own = await bench.send("POST /", "Content-Length: 5", body=b"asked")
        _, reader, _ = await bench.receive()
        await reader.readexactly(5)
        own.close()
        exchange = (await bench.kept.get()).exchange()
        bench.server.close()
        await bench.send("POST /", "Content-Length: 5", body=b"asked")
        with pytest.raises(Unreadable, match="cannot reach"):
            (await bench.kept.get()).exchange()
    assert (exchange.request, exchange.status) == (b"asked", None)


@on_a_loop
async def test_a_server_that_is_down_gives_502_with_the_cause():
    async with proxied() as bench:
        bench.server.close()
        client, _ = await bench.send(f"GET /?key={KEY}", "Connection: close")
        response = (await client.read()).decode()
    assert response.startswith("HTTP/1.1 502")
    assert f"cannot reach http://{bench.host}." in response
    assert KEY not in response


@pytest.mark.parametrize(
    ("encoding", "data", "reason"),
    [("", b"x" * 101, "over"), ("gzip", gzip.compress(b"x" * 101), "over"), ("gzip", b"no gzip", "not valid")],
    ids=["large", "large inside", "broken"],
)
def test_a_body_that_cannot_be_recorded_says_why(encoding, data, reason, monkeypatch):
    monkeypatch.setattr(capture, "LARGEST_BODY", 100)
    body = Body(encoding)
    body.add(data)
    assert body.size <= 100
    with pytest.raises(Unreadable, match=reason):
        body.decoded()


@pytest.mark.parametrize(
    ("encoding", "data"), [("br", "8b0280616e7377657203"), ("zstd", "28b52ffd2006310000616e73776572")]
)
def test_brotli_and_zstd_are_read(encoding, data):
    body = Body(encoding)
    body.add(bytes.fromhex(data))
    assert body.decoded() == b"answer"


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "br", "zstd"])
def test_every_encoding_is_read_whole_or_as_far_as_it_came_and_never_past_the_limit(encoding, monkeypatch):
    def decoded(data):
        body = Body(encoding)
        body.add(data)
        return body.decoded()

    zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    compress = {"gzip": gzip, "deflate": zlib, "br": brotli, "zstd": zstd}[encoding].compress
    plain = random.Random(0).randbytes(150_000).hex().encode()
    packed = compress(plain)
    assert decoded(packed) == plain
    part = decoded(packed[:-1000])
    assert part and plain.startswith(part)
    if encoding != "br":  # A stream that is flushed often may come as many frames.
        assert decoded(compress(b"ab") * 2000 + packed) == b"ab" * 2000 + plain
    monkeypatch.setattr(capture, "LARGEST_BODY", 200_000)
    with pytest.raises(Unreadable, match="over"):
        decoded(packed)


def test_a_stuck_store_fills_only_so_much_memory_and_the_rest_is_recorded_in_order():
    free, recorded, dropped = threading.Event(), [], []
    backlog = Backlog(lambda one: free.wait() and recorded.append(one.path), dropped.append, 3 * OVERHEAD)
    for path in "abcde":
        backlog.add(Capture("GET", "", path, (), Body()))
    for status in (200, None, 429):  # Only these ask for a reply, and the last is not billed.
        (body := Body()).add(b"{}")
        backlog.add(Capture("POST", "", "/v1/messages", (), body, status=status))
    free.set()
    backlog.finish()
    assert (recorded, dropped) == (["a", "b", "c"], [2])
