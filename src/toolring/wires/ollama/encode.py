"""Our requests in the form that Ollama's own chat API takes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import assert_never

from ..._util.jsontext import Json
from ...errors import ProviderError
from ...events import Emit
from ...messages import (
    Image,
    Message,
    Note,
    Prompt,
    Reply,
    Results,
    Thinking,
    ToolSpec,
    without_documents,
    without_images,
)
from ...schema.simplified import simplify
from ..bodies import body, encoded_once, members
from ..codec import Codec, Encoded
from ..openai_chat.forms import function_form, result_text, system_forms
from ..reader import Reader
from ..request import Request
from ..settings import take_from_extra_body
from ..small_models import MAX_TOKENS
from ..text_calls import HeldText
from ..tool_choice import settings_for
from ..workarounds import Correction, for_host, without_format
from .reply import OllamaReader

# These settings go at the top of the request's body. All others go under `options`.
BODY_SETTINGS = ("think", "keep_alive", "format", "logprobs", "top_logprobs", "extra_body")
SMALL_OPTIONS = {"temperature": 0, "repeat_penalty": 1, "num_predict": MAX_TOKENS}
BAD_FORMAT = re.compile(r"invalid format|(in|for) format|ChatRequest\.format|structured outputs", re.IGNORECASE)


class OllamaCodec(Codec):
    window: int | None = None
    sees = True  # False if the model is known to take no images.
    is_small = False

    def __init__(self, model: str, settings: Json) -> None:
        super().__init__(model, settings)
        self.options: Json = dict(settings.pop("options", None) or {})
        for key in [key for key in settings if key not in BODY_SETTINGS]:
            self.options["num_predict" if key == "max_tokens" else key] = settings.pop(key)
        self.options |= take_from_extra_body(settings, "options")

    @property
    def all_settings(self) -> Json:
        return self.settings | {"options": self.options}

    @property
    def max_output_tokens(self) -> int | None:
        cap = ((SMALL_OPTIONS if self.is_small else {}) | self.options).get("num_predict")
        return cap if type(cap) is int and cap > 0 else None  # To Ollama, a negative number means no cap.

    def tool_form(self, tool: ToolSpec) -> Json:
        return function_form(replace(tool, schema={"type": "object", "properties": {}} | simplify(tool.schema)))

    def reader(self, emit: Emit, text: HeldText | None = None) -> OllamaReader:
        return OllamaReader(emit, text or HeldText(emit))

    def encode(self, request: Request) -> Encoded:
        settings = settings_for(request, self.all_settings, bool(request.tools))
        options = (SMALL_OPTIONS if self.is_small else {}) | settings.pop("options", {}) | {"num_ctx": self.window}
        head: Json = {"model": self.model, **({"think": False} if self.is_small else {}), **settings}
        head |= {"stream": self.streams, "truncate": False, "shift": False}
        if schema := request.grammar or self.output_format(request):
            head["format"] = schema
        head["options"] = {name: value for name, value in options.items() if value is not None}
        messages = [members(system_forms(request.system)), *encoded_once(request, self, self._forms)]
        return Encoded("api/chat", body(request, head, self.encoded_tools(request), "messages", messages))

    def reply(self, reader: Reader, request: Request) -> Reply:
        # No native form is kept, because the reply's parts hold all that is sent back.
        reply = replace(super().reply(reader, request), native=None)
        if reply.usage and self.window and reply.usage.input_tokens >= self.window:
            raise ProviderError(f"the prompt filled the window of {self.window} tokens", kind="overflow")
        return reply

    def format_form(self, schema: Json) -> Json:
        return schema

    def format_corrections(self, request: Request, error: ProviderError) -> Iterator[Correction]:
        if error.status in (400, 500) and BAD_FORMAT.search(str(error)) and self.output_format(request):
            yield for_host(without_format(request.output, request.has_tools))

    def is_about_attachments(self, request: Request, error: ProviderError) -> bool:
        return False  # No document is sent, and an error about an image has its own kind.

    def _forms(self, message: Message) -> list[Json]:
        return _message_forms(without_documents(message) if self.sees else without_images(message), self.source)


def _message_forms(message: Message, source: str) -> list[Json]:
    match message:
        case Prompt() | Note():
            return [_user_form(message.text, [part for part in message.parts if isinstance(part, Image)])]
        case Reply():
            form: Json = {"role": "assistant", "content": message.text}
            thinking = "".join(part.thinking for part in message.parts if isinstance(part, Thinking))
            if thinking and message.source == source and not message.before_cut:
                form["thinking"] = thinking
            if message.calls:
                form["tool_calls"] = [
                    {"id": call.id, "function": {"index": index, "name": call.name, "arguments": call.arguments}}
                    for index, call in enumerate(message.calls)
                ]
            return [form] if message.text or message.calls else []
        case Results():
            results = message.results
            forms: list[Json] = [
                {"role": "tool", "content": result_text(r), "tool_name": r.name, "tool_call_id": r.call_id}
                for r in results
            ]
            # Most templates show pictures only in the user's messages.
            return forms + [_user_form(f"From the result of {r.name}:", r.images) for r in results if r.images]
    assert_never(message)


def _user_form(text: str, images: list[Image]) -> Json:
    return {"role": "user", "content": text} | ({"images": [i.base64 for i in images]} if images else {})
