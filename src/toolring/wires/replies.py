"""What the Anthropic, Responses and Gemini adapters share in reading a reply."""

from ..events import Emit
from ..messages import Call, Text, Thinking
from ..messages.sizes import message_size, text_size, tool_size
from .reader import Parts, Reader
from .reasoning import ThinkingSplitter, split_thinking
from .request import Request


class TextReader(Reader):
    """A reader that keeps reasoning in tags out of the text. Compatible servers and Claude 3 leave it there."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self._splitter = ThinkingSplitter(emit)

    def show(self, kind: str, piece: str | None) -> None:
        if kind == "text" and piece:
            self.has_content = True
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
