"""Our requests in the form that OpenAI's Responses API takes."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import assert_never

from ..._util.jsontext import Json
from ...errors import ConfigError, ProviderError
from ...events import Emit
from ...messages import (
    Document,
    Message,
    Note,
    Part,
    Prompt,
    Reply,
    Results,
    Text,
    ToolResult,
    ToolsChanged,
    ToolSpec,
)
from ...schema import strict
from ..bodies import body, encoded_across_cuts, members, with_tool_changes
from ..caching import BREAKPOINT, EXPLICIT, KEY, cache_key, take_breakpoint_setting
from ..calls import wire_id
from ..codec import Codec, Encoded
from ..failures import is_bad_request, words_of
from ..request import Request
from ..settings import take_number
from ..tool_choice import MODES
from ..workarounds import Correction, Workaround, for_host, for_session
from .reply import ResponseReader, call_item

# OpenAI's hosted models can call tools under an output format, through a cloud or a gateway too.
FORMAT_MODELS = re.compile(r"(^|/)(gpt-\d|o\d)")


class ResponsesCodec(Codec):
    def __init__(self, model: str, settings: Json) -> None:
        super().__init__(model, settings)
        settings.setdefault("max_output_tokens", take_number(settings, "max_tokens", int, 1))
        if not isinstance(text := settings.get("text") or {}, dict):
            raise ConfigError('text must be like {"verbosity": "low"}.')
        self._has_own_format = "format" in text or "text" in settings.get("extra_body", {})
        self.formats_beside_tools = bool(FORMAT_MODELS.search(model))
        self._sets_breakpoint = take_breakpoint_setting(model, settings)

    def reader(self, emit: Emit) -> ResponseReader:
        return ResponseReader(emit)

    def format_form(self, schema: Json) -> Json | None:
        return None if self._has_own_format else _format(schema)

    def tool_form(self, tool: ToolSpec) -> Json:
        # `strict` must be sent as false, or the model fills in every optional argument.
        form = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        return {"type": "function", **form, "strict": False}

    def encode(self, request: Request) -> Encoded:
        caching = self._cache_fields(request)
        key = cache_key(request) if KEY in caching else None
        settings = self.settings_for(request)
        head = {"model": self.model, "store": False, KEY: key, **settings, "stream": self.streams}
        if (choice := request.tool_choice) and self.encoded_tools(request):
            head["tool_choice"] = choice if choice in MODES else {"type": "function", "name": choice}
        if form := self.output_format(request):
            head["text"] = (self.settings.get("text") or {}) | {"format": form}
        items = encoded_across_cuts(request, self, lambda message: _items(message, self.source))
        # The system prompt is sent as a message, since the newest models put `instructions` last, out of the cache.
        marked = [{"type": "input_text", "text": request.system, **EXPLICIT}] if BREAKPOINT in caching else None
        system = members([_message("system", marked or request.system)] if request.system else [])
        items = [system, *with_tool_changes(request, items, self._change_items)]
        return Encoded("responses", body(request, head, self.encoded_tools(request), "input", items))

    def corrections(self, request: Request, error: ProviderError) -> Iterator[Correction]:
        sent = self._cache_fields(request) if is_bad_request(error) else []
        if named := [name for name in sent if name in words_of(error)]:
            yield for_host(*(Workaround("refused_field", name) for name in named))
        yield from super().corrections(request, error)
        if BREAKPOINT in sent:  # A gateway that cannot read it need not say so.
            yield for_session(Workaround("refused_field", BREAKPOINT))

    def _cache_fields(self, request: Request) -> list[str]:
        """Return the fields that toolring adds unasked for the cache, without those that the host has refused."""
        wanted = {KEY: KEY not in self.settings, BREAKPOINT: self._sets_breakpoint and request.system}
        return [
            name for name in wanted if wanted[name] and Workaround("refused_field", name) not in request.workarounds
        ]

    def _change_items(self, request: Request, change: ToolsChanged, declared: Container[str]) -> list[Json]:
        """Convert a tool change to items.

        The API cannot withdraw a tool, so the model is told and the loop refuses it.
        """
        new = [self.declaration(tool, request) for tool in change.added if tool.name not in declared]
        back = [tool.name for tool in change.added if tool.name in declared]
        news = {"No longer available": change.removed, "Available again": back}
        notes = [_message("developer", f"{what}: {', '.join(names)}.") for what, names in news.items() if names]
        return [{"type": "additional_tools", "role": "developer", "tools": new}, *notes] if new else notes


def _format(schema: Json) -> Json | None:
    if not (form := strict.closed(schema)) or form.get("type") != "object":
        return None
    # A strict format has no optional properties. Where that would displace a default, the format is only a guide.
    required = strict.all_required(form)
    sent = strict.without_defaults(required or form)
    return {"type": "json_schema", "name": "answer", "schema": sent, "strict": required is not None}


def _items(message: Message, source: str) -> list[Json]:
    match message:
        case Prompt() | Note():
            return [_message("user", _content(message.parts))]
        case Results():
            return [_result_item(result) for result in message.results]
        case Reply():
            own: list[Json] = message.native["output"] if message.native and message.source == source else []
            if own and not message.before_cut:
                return own
            # The items are rebuilt without their ids, because an id ties an item to the reasoning before it.
            phase = next(({"phase": item["phase"]} for item in reversed(own) if item.get("phase")), {})
            said = [_message("assistant", message.text) | phase] if message.text.strip() else []
            return said + [call_item(call, {}) for call in message.calls]
    assert_never(message)


def _message(role: str, content: str | list[Json]) -> Json:
    return {"type": "message", "role": role, "content": content}


def _content(parts: Sequence[Part]) -> list[Json]:
    return [_part_form(part) for part in parts]


def _part_form(part: Part) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    url = f"data:{part.media_type};base64,{part.base64}"
    if isinstance(part, Document):
        # The API tells a file's type by the end of its name.
        name = part.name if part.name.endswith(".pdf") else f"{part.name}.pdf"
        return {"type": "input_file", "filename": name, "file_data": url}
    return {"type": "input_image", "image_url": url, "detail": "auto"}


def _result_item(result: ToolResult) -> Json:
    text = f"Error: {result.text}" if result.is_error else result.text
    attached = result.attachments
    output = _content([Text(text), *attached] if text else attached) if attached else text
    return {"type": "function_call_output", "call_id": wire_id(result.call_id), "output": output}
