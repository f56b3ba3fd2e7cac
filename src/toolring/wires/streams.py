"""Cut a response body into JSON values: server-sent events, JSON lines or one JSON document."""

import json
import re
from collections.abc import Callable
from typing import Any, Protocol

from ..errors import ProviderError

DONE = "[DONE]"
MAX_BYTES = 128 * 2**20
# This matches a server-sent event's field, and never a line of JSON. A field with no name is a comment.
FIELD = re.compile(rb"([A-Za-z_-]*):")

_DECODER = json.JSONDecoder(strict=False)


class Parser(Protocol):
    """Takes a response's body in chunks, and hands each JSON value in it to the function that it was made with."""

    def feed(self, chunk: bytes) -> None: ...

    def close(self) -> None: ...


class StreamParser:
    """Parses chunks as they arrive. It detects the format from the lines, since content types are often wrong."""

    def __init__(self, on_value: Callable[[Any], None]) -> None:
        self._on_value = on_value
        self._chunks: list[bytes] = []  # These chunks hold a line that has not ended yet.
        self._lines: list[bytes] = []  # These lines hold a JSON value that has not ended yet.
        self._has_events = False
        self._is_error = False  # True if the current event is marked as an error.
        self._size = 0

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > MAX_BYTES:
            raise ProviderError(f"the reply is larger than {MAX_BYTES >> 20} MiB")
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            self._split(b"".join((*self._chunks, whole, newline)))
            self._chunks.clear()
        self._chunks.append(rest)

    def close(self) -> None:
        self._split(b"".join(self._chunks))
        self._flush()

    def _split(self, data: bytes) -> None:
        # Unlike str.splitlines, this breaks only at CR and LF, and so never inside a JSON string.
        for line in data.removeprefix(b"\xef\xbb\xbf").splitlines():
            if not line:
                if self._has_events and (self._lines or self._is_error):
                    self._flush()
            # This branch and the next come first because they take nearly every line.
            elif line.startswith(b"data: {"):
                self._has_events = True
                self._add(line[6:].rstrip())
            elif line.startswith(b"event:"):
                self._is_error = line[6:].strip() == b"error"
            elif not (field := FIELD.match(line)):
                self._add(line.strip())
            elif field[1] in (b"data", b"error"):  # Older builds of llama.cpp send a field named `error`.
                self._has_events = True
                self._is_error |= field[1] == b"error"
                self._add(line[field.end() :].strip())

    def _add(self, line: bytes) -> None:
        if self._lines:
            self._lines.append(line)
        elif line == b"[DONE]":
            self._on_value(DONE)
        elif line.startswith((b"{", b"[")):
            text = line.decode(errors="replace")
            try:
                value, end = _DECODER.raw_decode(text)
            except ValueError:
                end = 0
            if end == len(text):
                self._deliver(value)
            else:
                self._lines.append(line)
        elif line and self._is_error:
            self._deliver(line.decode(errors="replace"))
        elif line and not self._has_events:  # Among events, a bare word only keeps the connection open.
            said = "a web page" if line.startswith(b"<") else repr(line[:2000].decode(errors="replace"))
            raise ProviderError(f"the server sent {said}, not a reply. Check the base URL")

    def _flush(self) -> None:
        if self._lines:
            text, self._lines = b"\n".join(self._lines).decode(errors="replace"), []
            self._deliver(_DECODER.decode(text))
        self._is_error = False

    def _deliver(self, value: Any) -> None:
        unmarked = self._is_error and not (isinstance(value, dict) and value.get("error"))
        self._on_value({"error": value or "an error with no message"} if unmarked else value)
