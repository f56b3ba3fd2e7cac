"""Read lines from the terminal while a turn runs."""

import contextlib
import select
import sys
import threading
from collections.abc import Callable, Iterator

from .terminal import say

POLL_SECONDS = 0.05

# Held by whoever reads the terminal, so that the answer to a question never steers the turn, nor the reverse.
_reading = threading.Lock()
_listeners: list[Callable[[str], None]] = []


def is_there() -> bool:
    """Whether a person can see a question and type the answer."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def ask(question: str, withdrawn: Callable[[], bool] = lambda: False) -> str:
    """For use within `asking`. Raises EOFError if no answer will come, or none is wanted any more."""
    say(question, "bold", end="")
    while sys.platform != "win32" and not has_line(POLL_SECONDS):
        if withdrawn():
            raise EOFError
    return read_line()


def has_line(seconds: float) -> bool:
    """Whether a whole line comes within this time. Windows cannot tell."""
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def read_line() -> str:
    if not (line := sys.stdin.buffer.readline()):
        raise EOFError
    return line.decode(sys.stdin.encoding, "replace").strip()


def _pass_on_lines() -> None:
    with contextlib.suppress(EOFError):
        while _listeners and has_line(0):
            if line := read_line():
                _listeners[-1](line)


@contextlib.contextmanager
def asking() -> Iterator[None]:
    """Keep the terminal for a question. The block ends quietly if `ask` gets no answer.

    What was typed before is no answer to it: finished lines go to the listener, and the rest is dropped.
    """
    with _reading:
        _pass_on_lines()
        if sys.platform != "win32":
            import termios

            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        try:
            yield
        except EOFError:
            say()
        except KeyboardInterrupt:
            say()
            raise


@contextlib.contextmanager
def listening(hear: Callable[[str], None]) -> Iterator[None]:
    """Give `hear` each line that is typed during the block, on another thread. Piped lines wait for their turn."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    over = threading.Event()

    def listen() -> None:
        while not over.wait(POLL_SECONDS):
            with _reading:
                _pass_on_lines()

    thread = threading.Thread(target=listen, name="toolring-keyboard", daemon=True)
    _listeners.append(hear)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        _listeners.remove(hear)
