"""The stdio transport on POSIX.

The SDK's transport leaves a server's children behind when the server exits first, and the server itself when we are
killed. It also logs each stray line with a traceback, and cannot say why a server ended.
"""

import asyncio
import json
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from subprocess import DEVNULL
from typing import Any

import anyio
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from .._util.forks import no_fork, withhold_from_children
from .._util.jsontext import clean
from .._util.keys import known_keys, mask
from .targets import Target

LONGEST_MESSAGE = 64_000_000
GRACE_SECONDS = 1.0
# A shell script that ends the server's process group when its own input closes, which happens however we end.
WATCHDOG = 'read line; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'


class _Child(asyncio.subprocess.SubprocessStreamProtocol):
    def __init__(self) -> None:
        super().__init__(LONGEST_MESSAGE, asyncio.get_running_loop())
        self.exited = asyncio.Event()  # Process.wait would also wait for its children to close the pipes.
        self.stderr_tail = b""

    def pipe_data_received(self, fd: int, data: Any) -> None:
        if fd == 2:
            self.stderr_tail = (self.stderr_tail + data)[-20_000:]
        else:
            super().pipe_data_received(fd, data)

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


@asynccontextmanager
async def spawned(target: Target, lost: Callable[[str], None]) -> AsyncIterator[Any]:
    """A new server's two streams. `lost` is told the reason if it ends by itself."""
    env = get_default_environment() | target.env
    with anyio.CancelScope(shield=True):
        process, child = await _start(target.command, env=env, cwd=target.cwd)
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> str:
        assert child.stdout
        try:
            while line := await child.stdout.readline():
                if message := _message(line):
                    await to_client.send(SessionMessage(message))
        except ValueError:
            return f"it sent a line of more than {LONGEST_MESSAGE:,} bytes"
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            pass
        return "it closed its output"

    async def write() -> None:
        async for sent in from_client:
            if child.stdin and not child.stdin.is_closing():
                child.stdin.write(sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def watch() -> None:
        await asyncio.wait([reading, exiting], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([reading, exiting], timeout=GRACE_SECONDS / 4)
        why = f"it exited with status {process.get_returncode()}" if exiting.done() else reading.result()
        said = mask(child.stderr_tail.decode(errors="replace"), [*target.secrets, *known_keys()]).strip()[-400:]
        lost(f"{why}. Its last output: {said}" if said else why)
        to_client.close()

    reading, exiting = asyncio.create_task(read()), asyncio.create_task(child.exited.wait())
    tasks = [reading, exiting, asyncio.create_task(write()), asyncio.create_task(watch())]
    watchdog = None
    try:
        with anyio.CancelScope(shield=True), suppress(OSError):  # Some containers have no shell.
            command = ["/bin/sh", "-c", WATCHDOG, str(process.get_pid())]
            watchdog = await _start(command, stdout=DEVNULL, stderr=DEVNULL, env=get_default_environment())
        yield incoming, outgoing
    finally:
        with anyio.CancelScope(shield=True), to_client, incoming, outgoing, from_client:
            for task in tasks:
                task.cancel()
            await _end(process, child)
            if watchdog:
                shell, its_state = watchdog
                with suppress(ProcessLookupError):  # It has ended already.
                    shell.kill()
                await its_state.exited.wait()
                shell.close()


async def _start(command: list[str], **options: Any) -> tuple[asyncio.SubprocessTransport, _Child]:
    """Start a process in a group of its own. Its input must close when we end, even if a fork of ours lives on."""
    with no_fork:
        process, child = await asyncio.get_running_loop().subprocess_exec(
            _Child, *command, start_new_session=True, **options
        )
        for pipe in filter(None, map(process.get_pipe_transport, range(3))):
            withhold_from_children(pipe.get_extra_info("pipe"))
    return process, child


def _message(line: bytes) -> types.JSONRPCMessage | None:
    """None for a stray line. Stray text before a message is skipped too."""
    if b'"jsonrpc"' not in line:
        return None
    try:
        value = json.loads(line[line.find(b"{") :].decode(errors="replace"))
        with suppress(ValueError):
            return types.jsonrpc_message_adapter.validate_json(clean(json.dumps(value, ensure_ascii=False)))
        error = types.ErrorData(code=types.PARSE_ERROR, message="its answer was not valid JSON-RPC")
        return None if "method" in value else types.JSONRPCError(jsonrpc="2.0", id=value["id"], error=error)
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


async def _end(process: asyncio.SubprocessTransport, child: _Child) -> None:
    """Close its input, then signal its whole process group: first to end, then by force."""
    if child.stdin:
        child.stdin.close()
    with anyio.move_on_after(GRACE_SECONDS):
        await child.exited.wait()
    with suppress(ProcessLookupError, PermissionError):  # The group has gone.
        os.killpg(process.get_pid(), signal.SIGTERM)
        with anyio.move_on_after(GRACE_SECONDS):
            while True:
                await anyio.sleep(0.01)
                os.killpg(process.get_pid(), 0)
        os.killpg(process.get_pid(), signal.SIGKILL)
    with anyio.move_on_after(GRACE_SECONDS):
        await child.exited.wait()
    process.close()
