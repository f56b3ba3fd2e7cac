"""`toolring watch` beside a direct connection.

python benchmarks/watch.py [--turns 40] [--streams 200] [--requests 10000] [--slides 2400]

The client, the proxy and the server are three processes on loopback. Memory is read from /proc, so it needs Linux.
"""

import argparse
import asyncio
import contextlib
import json
import multiprocessing
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
from aiohttp import web

MODEL = "claude-sonnet-4-5"
WORDS, WORD_SECONDS = 20, 0.1  # Of a slow reply.
ANSWER = {"role": "assistant", "content": [{"type": "text", "text": "word " * WORDS}]}
TURNS_EACH = 10  # In each conversation of the memory run.
WINDOW, SLIDES_A_ROW = (
    11,
    40,
)  # The messages that the sliding run sends, and the requests that one figure is the mean of.


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


async def reply(request):
    usage = {"input_tokens": len(await request.read()) // 4, "output_tokens": WORDS}
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    await response.write(event("message_start", message={"model": MODEL, "content": [], "usage": usage}))
    await response.write(event("content_block_start", index=0, content_block={"type": "text", "text": ""}))
    for _ in range(WORDS):
        await response.write(event("content_block_delta", index=0, delta={"type": "text_delta", "text": "word "}))
        if "slow" in request.query:
            await asyncio.sleep(WORD_SECONDS)
    await response.write(event("content_block_stop", index=0))
    await response.write(event("message_delta", delta={"stop_reason": "end_turn"}, usage=usage) + event("message_stop"))
    return response


def serve(listener):
    app = web.Application(client_max_size=2**25)
    app.router.add_post("/v1/messages", reply)
    web.run_app(app, sock=listener, backlog=1024, print=None, access_log=None)


class Watch:
    """The command, and how many requests it has recorded."""

    async def start(self, to, folder):
        command = [sys.executable, "-m", "toolring", "watch", "--to", to, "--no-open", "--store", f"{folder}/s.db"]
        self.process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.url = (await self.process.stdout.readline()).decode().strip()
        self.sent = self.recorded = self.sessions = 0
        await self.process.stderr.readline()  # The advice that follows the addresses.

    async def caught_up(self, requests):
        """Wait for the lines of so many more requests."""
        self.sent += requests
        while self.recorded < self.sent:
            line = (await self.process.stderr.readline()).decode()
            if not line or "not recorded" in line or "no reply" in line:
                raise SystemExit(f"A request was not recorded: {line}")
            self.recorded += MODEL in line
            self.sessions += "(new)" in line

    def forwarding_ms(self):
        """The CPU time of the proxy's thread so far. Unlike a delay, it hardly depends on the machine's load."""
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0]) / 1e6

    def cpu_ms(self):
        """The CPU time of all its threads so far."""
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e6

    def megabytes(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


async def ask(client, url, messages, query=""):
    """The milliseconds to the first byte of the body, and to the last."""
    body = json.dumps({"model": MODEL, "max_tokens": 100, "stream": True, "messages": messages}).encode()
    start = time.perf_counter()
    async with client.post(f"{url}/v1/messages{query}", data=body) as response:
        data = await response.content.readany()
        first = time.perf_counter()
        assert (data + await response.content.read()).endswith(event("message_stop"))
    return (first - start) * 1000, (time.perf_counter() - start) * 1000


def prompt(text):
    return {"role": "user", "content": text}


def row(name, direct, watched):
    figures = [
        f"{statistics.median(ms):,.1f} ms ({statistics.quantiles(ms, n=10)[-1]:,.1f})" for ms in (direct, watched)
    ]
    print(f"| {name} | {' | '.join(figures)} | {os.getloadavg()[0]:.1f} |", flush=True)


async def first_byte(client, direct, watch, turns):
    messages = [one for n in range(100) for one in (prompt(f"{n} " + "x" * 9800), ANSWER)]
    before = watch.forwarding_ms()
    for name, waits in (("First byte, 1 MB history", True), ("The same, while earlier ones are recorded", False)):
        times = {direct: [], watch.url: []}
        for _ in range(turns):
            messages.append(prompt("Go on."))
            for url, taken in times.items():
                taken.append((await ask(client, url, messages))[0])
            messages.append(ANSWER)
            await watch.caught_up(int(waits))
        await watch.caught_up(0 if waits else turns)
        row(name, *times.values())
    each = (watch.forwarding_ms() - before) / turns / 2
    print(f"| CPU to pass one such request on, mean | | {each:.1f} ms | {os.getloadavg()[0]:.1f} |")


async def streams(client, direct, watch, count):
    times = []
    for url in (direct, watch.url):
        times.append(await asyncio.gather(*(ask(client, url, [prompt(f"Stream {n}")], "?slow") for n in range(count))))
    await watch.caught_up(count)
    row(f"{count} streams of 2 s at once, first byte", *([first for first, _ in one] for one in times))
    row("The same, last byte", *([last for _, last in one] for one in times))


async def memory(client, watch, requests):
    print("\n| Requests | Memory | Load |\n|---|---|---|")
    for done in range(TURNS_EACH, requests + 1, TURNS_EACH):
        messages = []
        for turn in range(TURNS_EACH):
            messages.append(prompt(f"{done} {turn} " + "x" * 1000))
            await ask(client, watch.url, messages)
            messages.append(ANSWER)
        await watch.caught_up(TURNS_EACH)
        if done % 1000 == 0:
            print(f"| {done:,} | {watch.megabytes():.1f} MB | {os.getloadavg()[0]:.1f} |", flush=True)


async def sliding_window(client, watch, requests):
    """One long conversation, of which each request holds only the end."""
    print(f"\n| Requests of the last {WINDOW} messages | CPU a request, mean | Load |\n|---|---|---|")
    messages = []
    for done in range(SLIDES_A_ROW, requests + 1, SLIDES_A_ROW):
        before = watch.cpu_ms()
        for turn in range(SLIDES_A_ROW):
            messages = [*messages, prompt(f"{done} {turn} " + "x" * 2000)][-WINDOW:]
            await ask(client, watch.url, messages)
            messages.append(ANSWER)
            await watch.caught_up(1)
        if done in (2 * SLIDES_A_ROW, 240, requests):  # The first requests also pay for loading the prices.
            each = (watch.cpu_ms() - before) / SLIDES_A_ROW
            print(f"| {done - SLIDES_A_ROW + 1:,} to {done:,} | {each:.1f} ms | {os.getloadavg()[0]:.1f} |", flush=True)
    assert watch.sessions == 1, f"The conversation was stored as {watch.sessions} sessions."


@contextlib.asynccontextmanager
async def watching(to):
    watch = Watch()
    with tempfile.TemporaryDirectory() as folder:
        await watch.start(to, folder)
        try:
            yield watch
        finally:
            watch.process.send_signal(signal.SIGTERM)
            await watch.process.communicate()


async def measure(direct, options):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
        if options.turns:
            print("| Median (90th percentile) | Direct | Watched | Load |\n|---|---|---|---|")
            async with watching(direct) as watch:
                await first_byte(client, direct, watch, options.turns)
                await streams(client, direct, watch, options.streams)
        if options.requests:
            async with watching(direct) as watch:
                await memory(client, watch, options.requests)
        if options.slides:
            async with watching(direct) as watch:
                await sliding_window(client, watch, options.slides)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=40, help="0 leaves the timings out")
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--requests", type=int, default=10_000, help="0 leaves the memory run out")
    parser.add_argument("--slides", type=int, default=2400, help="0 leaves the sliding window out")
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
        asyncio.run(measure(f"http://127.0.0.1:{listener.getsockname()[1]}", options))


if __name__ == "__main__":
    main()
