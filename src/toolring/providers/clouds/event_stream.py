"""Cut Bedrock's binary event stream into the JSON events of the Messages API."""

import base64
import json
from collections.abc import Callable
from typing import Any

from botocore.eventstream import EventStreamBuffer, ParserError

from ...errors import ProviderError
from ...wires.failures import failure
from ...wires.streams import MAX_BYTES

# An error inside the stream has a name and no status. These are the statuses in botocore's model of the service.
STATUSES = {
    "validationException": 400,
    "modelTimeoutException": 408,
    "throttlingException": 429,
    "serviceUnavailableException": 503,
}


class EventStreamParser:
    def __init__(self, on_value: Callable[[Any], None]) -> None:
        self._on_value = on_value
        self._buffer = EventStreamBuffer()
        self._size = 0

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > MAX_BYTES:
            raise ProviderError(f"the reply is larger than {MAX_BYTES >> 20} MiB")
        self._buffer.add_data(chunk)
        try:
            for message in self._buffer:
                self._deliver(message.headers, message.payload)
        except ParserError as error:
            raise ProviderError(f"the reply is not an AWS event stream: {error}", kind="transient") from None

    def close(self) -> None:
        """Half a message needs no error of its own: the reader then lacks its last event, and says so."""

    def _deliver(self, headers: dict[str, str], payload: bytes) -> None:
        if headers.get(":message-type") in ("exception", "error"):
            name = headers.get(":exception-type") or headers.get(":error-code", "error")
            said = json.loads(payload).get("message") if payload else headers.get(":error-message")
            raise failure({"message": f"{name}: {said}"}, STATUSES.get(name, 500))
        if headers.get(":event-type") == "chunk":
            self._on_value(json.loads(base64.b64decode(json.loads(payload)["bytes"])))
