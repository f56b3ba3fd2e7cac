"""What the Anthropic, Responses and Gemini adapters share in reading a reply or a rejection."""

import contextlib
import re
from collections.abc import Iterator

from ..errors import ProviderError
from ..events import Emit
from ..messages import Call, Prompt, Results, Text, Thinking
from ..messages.sizes import message_size, text_size, tool_size
from .reader import Parts, Reader
from .reasoning import ThinkingSplitter, split_thinking
from .request import Request

ABOUT_AN_ATTACHMENT = re.compile(
    r"\bpdfs?\b|\bdocument\b|input_file|file_data|(invalid|unsupported)[ _]file|the file you uploaded"
    r"|image is not valid|unsupported mime",
    re.IGNORECASE,
)


class TextReader(Reader):
    """A reader that keeps reasoning in tags out of the text. Compatible servers and Claude 3 leave it there."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._splitter = ThinkingSplitter(emit)

    def show(self, kind: str, piece: str | None) -> None:
        if kind == "text" and piece:
            self._splitter.add(piece)
        else:
            super().show(kind, piece)

    def separated(self, parts: Parts) -> tuple[Text | Thinking | Call, ...]:
        """End the stream of text, and return the parts with the reasoning moved out of each text."""
        self._splitter.close()
        result: Parts = []
        for part in parts:
            if isinstance(part, Text):
                thinking, answer = split_thinking(part.text)
                result += [Thinking(thinking), Text(answer)] if thinking else [Text(answer)]
            else:
                result.append(part)
        return tuple(result)


def estimated_size(request: Request) -> int:
    """The request's tokens, for when the server's count is a sum over the rounds of its own tools."""
    tools = sum(map(tool_size, request.tools))
    return text_size(request.system or "") + tools + sum(map(message_size, request.messages))


@contextlib.contextmanager
def sending_attachments(request: Request) -> Iterator[None]:
    """Give a rejection of the request's images or documents the kind that makes the loop replace them by notes."""
    try:
        yield
    except ProviderError as error:
        is_rejection = error.kind == "final" and error.status in (400, 415, 422)
        if is_rejection and ABOUT_AN_ATTACHMENT.search(str(error)) and _has_attachments(request):
            error.kind = "images"
        raise


def _has_attachments(request: Request) -> bool:
    return any(
        (isinstance(message, Prompt) and not all(isinstance(part, Text) for part in message.parts))
        or (isinstance(message, Results) and any(result.attachments for result in message.results))
        for message in request.messages
    )
