"""`toolring watch`.

The proxy has the main thread's loop to itself. Recording and the page run on other threads, so neither holds it up.
"""

import asyncio
import contextlib
import functools
import signal
import sqlite3
import sys
import time

import click
from yarl import URL

from .._util.keys import mask
from .._util.loops import Background, wait_for
from ..billing.bill import money
from ..errors import ToolringError
from ..messages import Price, Reply
from ..pricing.prices import quote
from ..values import describe_error
from ..watch.backlog import Backlog
from ..watch.capture import Capture
from ..watch.exchange import Exchange
from ..watch.proxy import listening, target_of
from ..watch.recorder import Recorded, Recorder
from ..web.harness import Harness
from ..web.passed import Passed
from ..web.server import listen
from .settings import rates_in, store_option
from .terminal import say, show
from .web import harness_for, web

# How long the recording thread may keep the interpreter from the proxy. Python's own 5 ms would be added to a
# request at each of its reads and writes.
SWITCH_SECONDS = 0.0002
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

Line = tuple[str, str | None]  # A text and its style.


def _prices(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str | None, Price]:
    prices: dict[str | None, Price] = {}
    for one in given:
        model, _, rates = (piece.strip() for piece in one.rpartition("="))
        if (model or None) in prices:
            raise click.BadParameter(f"{model or 'every model'} has two prices. Write MODEL=IN,OUT once for each model")
        prices[model or None] = Price(*rates_in(rates))
    return prices


@click.command(
    epilog="It records the APIs that `check` reads, and passes all other requests on. A WebSocket is answered with "
    "426, on which Codex turns to HTTP. Ctrl-C records the requests that wait, and a second one exits at once."
)
@click.option("--to", "address", metavar="URL", required=True, help="The base URL that the program uses now.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The proxy's port. [any free one]")
@click.option(
    "--price",
    "prices",
    metavar="[MODEL=]IN,OUT",
    multiple=True,
    callback=_prices,
    help="Dollars a million tokens, in place of the list price; cache read and write may follow. Without MODEL, it is "
    "for every model that has no --price of its own.",
)
@store_option
@click.option("--no-open", is_flag=True, help="Do not open a browser.")
def watch(address: str, port: int, prices: dict[str | None, Price], store: str, no_open: bool) -> None:
    """Show the bill of any program, by passing its requests on.

    The first line of output is the base URL to give the program. The second is the page's address.
    """
    target = target_of(address)
    harness = harness_for(web.make_context("web", []).params, store)  # A fork runs as under a plain `toolring web`.
    harness.watching_since = time.time()
    wait_for(harness.store.read("none"))  # So that a store which cannot be used shows now.
    recorder = Recorder(harness.store, prices)
    backlog = Backlog(
        functools.partial(record, recorder, harness.exchanges.passed), functools.partial(_report_dropped, recorder)
    )
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        asyncio.run(_serve(target, port, backlog, harness, not no_open))
    finally:
        if waiting := len(backlog):
            _tell(f"Recording the last {waiting:,} requests. Ctrl-C again drops them.", "dim")
        backlog.finish()
    raise KeyboardInterrupt


async def _serve(target: URL, port: int, backlog: Backlog, harness: Harness, open: bool) -> None:
    """Return at the first Ctrl-C or SIGTERM."""
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()

    def stop(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)
        loop.call_soon_threadsafe(stopped.set)

    def announce(page: str) -> None:
        show(f"{url}\n{page}")
        _tell("Give the first address to your program as its base URL. The second is the page. Ctrl-C stops.", "dim")

    async with listening(target, port, backlog.add) as url:
        for number in STOP_SIGNALS:
            signal.signal(number, stop)
        with Background(listen(harness, 0, open, announce)):
            await stopped.wait()


def record(recorder: Recorder, passed: Passed, capture: Capture) -> None:
    request = f"{capture.method} {capture.path} {capture.status or 'failed'}"
    lines: list[Line]
    try:
        if recorded := wait_for(recorder.record(exchange := capture.exchange())):
            if recorded.reply:
                _keep(passed, exchange)
            lines = _lines(capture, recorded)
        else:
            lines = [(f"{request}, passed on", "dim")]
    except Exception as error:  # Whatever went wrong with this request, the next one is still recorded.
        reason = str(error) if isinstance(error, ToolringError) else describe_error(error)
        lines = [(f"{request}, not recorded: {reason}", "yellow")]
        if capture.may_be_billed:
            _note_unrecorded(recorder, 1)
    lines[0] = f"{time.strftime('%H:%M:%S', time.localtime(capture.at))} {lines[0][0]}", lines[0][1]
    for text, style in lines:
        _tell(mask(text, capture.secrets), style)


def _keep(passed: Passed, exchange: Exchange) -> None:
    url = mask(f"{exchange.host}{exchange.path}", exchange.secrets)
    request, response = (exchange.masked(body).encode() for body in (exchange.request, exchange.response))
    with contextlib.suppress(sqlite3.OperationalError):  # With a full disk, the page says that it was not kept.
        passed.keep(exchange.at, url, exchange.status, request, response)


def _lines(capture: Capture, recorded: Recorded) -> list[Line]:
    name = f"{recorded.session_id}{' (new)' if recorded.is_new else ''}"
    no_reply = f"no reply, status {capture.status}" if capture.status else "no reply, unknown cost"
    outcome = _summary(recorded.reply) if recorded.reply else no_reply
    lines: list[Line] = [(f"{name}  {outcome}", None)]
    if miss := recorded.cache_miss:
        where = miss.place.removesuffix(".")
        lines.append((f"  cache miss ({miss.cause}, {money(miss.dollars)}): {where}. {miss.cure}", "yellow"))
    elif recorded.miss:
        lines.append((f"  changed: {recorded.miss}", "dim"))
    if recorded.problem:
        lines.append((f"  {recorded.problem}", "red"))
    return lines


def _summary(reply: Reply) -> str:
    tokens = "no usage reported"
    if usage := reply.usage:
        tokens = f"{usage.input_tokens:,} in ({usage.cache_read_tokens:,} cached), {usage.output_tokens:,} out"
    calls = ", ".join(dict.fromkeys(call.name for call in reply.calls))
    cost = quote(reply)
    return "  ".join(
        filter(None, (reply.model, tokens, money(cost.dollars, cost.at_least), calls and f"calls {calls}"))
    )


def _note_unrecorded(recorder: Recorder, count: int) -> None:
    with contextlib.suppress(Exception):  # The store itself may be what failed, and the terminal is told either way.
        wait_for(recorder.note_unrecorded(count))


def _report_dropped(recorder: Recorder, count: int) -> None:
    _note_unrecorded(recorder, count)
    _tell(f"{count:,} requests passed but were not recorded, since recording is too far behind.", "yellow")


def _tell(text: str, style: str | None) -> None:
    with contextlib.suppress(OSError):  # Recording goes on when nobody reads the output any more.
        say(text, style)
