"""Gather 500 runs against a local server with a rate limit, and compare the time with what the limit allows.

python benchmarks/rate_limit.py
"""

import asyncio
import math
import time
from collections import Counter

from aiohttp import web

from toolring import Agent

RUNS, REPLY_SECONDS = 500, 0.2
REPLY = (
    'data: {"choices": [{"index": 0, "delta": {"content": "done"}, "finish_reason": "stop"}],'
    ' "usage": {"prompt_tokens": 5, "completion_tokens": 1}}\n\ndata: [DONE]\n\n'
)


# Each limit's `wait` gives the seconds until a request would be accepted, or accepts it and gives 0.
class Bucket:
    name, rate, size = "Token bucket: 20 a second, 20 at once", 20, 20
    least = (RUNS - size) / rate + REPLY_SECONDS

    def __init__(self):
        self.tokens, self.at = self.size, 0

    def wait(self, now, running):
        self.tokens, self.at = min(self.size, self.tokens + (now - self.at) * self.rate), now
        if self.tokens < 1:
            return (1 - self.tokens) / self.rate
        self.tokens -= 1
        return 0


class Window:
    name, size, seconds = "Fixed window: 50 in 3 seconds", 50, 3
    least = (RUNS / size - 1) * seconds + REPLY_SECONDS

    def __init__(self):
        self.taken = Counter()

    def wait(self, now, running):
        self.taken[now // self.seconds] += 1
        return 0 if self.taken[now // self.seconds] <= self.size else self.seconds - now % self.seconds


class Cap:
    name, size = "4 requests at once", 4
    least = RUNS / size * REPLY_SECONDS

    def wait(self, now, running):
        return REPLY_SECONDS if running >= self.size else 0


async def measure(limit, sends_retry_after):
    counts = Counter()

    async def answer(request):
        await request.read()
        if wait := limit.wait(time.monotonic() - start, counts["running"]):
            counts["refused"] += 1
            headers = {"retry-after": str(math.ceil(wait))} if sends_retry_after else {}
            return web.json_response({"error": {"message": "Slow down"}}, status=429, headers=headers)
        counts["running"] += 1
        await asyncio.sleep(REPLY_SECONDS)
        counts["running"] -= 1
        return web.Response(text=REPLY, content_type="text/event-stream")

    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=RUNS).start()
    agent = Agent("openai-chat:m", base_url=f"http://127.0.0.1:{runner.addresses[0][1]}/v1", api_key="benchmark-key")
    start = time.monotonic()
    results = await asyncio.gather(*(agent.arun("Go.") for _ in range(RUNS)), return_exceptions=True)
    seconds = time.monotonic() - start
    await runner.cleanup()
    finished = sum(getattr(result, "text", None) == "done" for result in results)
    header = "yes" if sends_retry_after else "no"
    print(f"| {limit.name} | {header} | {finished} | {seconds:.1f} | {limit.least:.1f} | {counts['refused']} |")


async def main():
    print("| Limit | `Retry-After` | Finished | Seconds | Least possible | 429s |\n|---|---|---|---|---|---|")
    for limit in (Bucket, Window, Cap):
        for sends_retry_after in (True, False):
            await measure(limit(), sends_retry_after)


if __name__ == "__main__":
    asyncio.run(main())
