"""A provider's own structured output for `output=`, and the way back if the server refuses it.

The loop asks for the answer in words and validates it either way, so a request works without the format too.
"""

from collections.abc import Awaitable, Callable

from .._util import jsontext
from .._util.jsontext import Json
from ..errors import ProviderError
from ..messages import Reply
from ..wires.failures import OUT_OF_MONEY, Refusal
from .base import Request


class OutputFormat:
    """Decides which requests to one model carry a format.

    `form` turns a schema into the wire's format, or into None if it does not fit. `beside_tools` is true for a model
    that can still call tools under a format. Other servers force every reply into it, with no error.
    """

    def __init__(self, form: Callable[[Json], Json | None], beside_tools: bool) -> None:
        self._form = form
        self._beside_tools = beside_tools
        # Each key is a schema's fingerprint, and whether tools go with it. None: it does not fit, or was refused.
        self._formats: dict[tuple[str, bool], Json | None] = {}

    async def send(self, request: Request, send: Callable[[Json | None], Awaitable[Reply]]) -> Reply:
        """Call `send` with the request's format, and again with None if the server rejects that request."""
        has_tools = bool(request.tools or request.tool_changes)
        # A forced reply is no answer, and a server that refused the two together would get the format blamed.
        if request.output is None or request.forces or (has_tools and not self._beside_tools):
            return await send(None)
        if (key := (jsontext.fingerprint(request.output), has_tools)) not in self._formats:
            self._formats[key] = self._form(request.output)
        if self._formats[key] is None:
            return await send(None)
        try:
            return await send(self._formats[key])
        except ProviderError as error:
            is_rejection = error.kind == "final" and error.status in (400, 422, 501)
            if not is_rejection or isinstance(error, Refusal) or OUT_OF_MONEY.search(str(error)):
                raise
        # A rejection need not name its cause, so the format is blamed only once the request succeeds without it.
        reply = await send(None)
        self._formats[key] = None
        return reply
