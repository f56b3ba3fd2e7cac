"""Our requests in the form that Anthropic's Messages API takes."""

import re
from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Self, assert_never

from ..._util import jsontext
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
from ...schema.portable import with_names
from ..bodies import body, encoded_across_cuts, members, with_tool_changes
from ..calls import wire_id
from ..codec import Codec, Encoded
from ..failures import is_bad_request
from ..request import Request
from ..workarounds import Correction, Workaround, for_host, for_session
from .reply import MessageReader, call_fields, without_open_server_calls

# The API requires a cap on the reply, and thinking counts against it. Claude takes the longer one from 4.5 on.
MAX_TOKENS, LONG_MAX_TOKENS = 16_000, 64_000
UNSTREAMED_MAX_TOKENS = 21_000  # What can be written in ten minutes. Gateways built on Anthropic's SDK refuse more.
LEAST_CAP = 1024  # A smaller number in a refusal is something else, such as a status.
NAMES_THE_CAP = re.compile(r"max(imum)?[_ ]?(output[_ ]?|completion[_ ]?)?tokens", re.IGNORECASE)
NUMBER = re.compile(r"(?<![\w.-])(?:\d{1,3}(?:,\d{3})+|\d{1,9})\b(?!-)")
LONG_REPLY_MODELS = re.compile(r"claude-[a-z]+-(4[-.][5-9]|[5-9])\b")
ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
THINKING = ("thinking", "redacted_thinking")
CACHE_MARK = {"type": "ephemeral"}
LONG_JOB_STEPS = 3
TOOL_BETAS = "mid-conversation-tool-changes-2026-07-01,inline-tools-2026-09-15"
# These models take an output format, and can call tools under it. A cloud may put a prefix before the name.
FORMAT_MODELS = re.compile(r"claude-(?!3|2|instant|(opus|sonnet)-4(-0|[-@]2025|$))")
MOST_OPTIONAL, MOST_UNIONS = 24, 16  # A format may have this many optional properties, and this many unions.


class AnthropicCodec(Codec):
    in_path: tuple[str, ...] = ()  # A cloud takes these members from the request's path, and refuses them in the body.

    def __init__(self, model: str, settings: Json) -> None:
        super().__init__(model, settings)
        mark = settings.pop("cache_control", True)
        if not isinstance(mark, bool | dict | None):
            raise ConfigError('cache_control must be False, or like {"type": "ephemeral", "ttl": "1h"}.')
        self._mark = mark and CACHE_MARK | (mark if isinstance(mark, dict) else {})
        self._marks_sparingly = False
        for name in [name for name, value in settings.items() if value is None]:
            del settings[name]
        if not isinstance(config := settings.get("output_config", {}), dict):
            raise ConfigError('output_config must be like {"effort": "low"}.')
        self._has_own_format = "format" in config or "output_config" in settings.get("extra_body", {})
        self.formats_beside_tools = bool(FORMAT_MODELS.search(model))
        long_cap = LONG_MAX_TOKENS if self.streams else UNSTREAMED_MAX_TOKENS
        self.default_cap = long_cap if LONG_REPLY_MODELS.search(model) else MAX_TOKENS
        self.has_default_cap = super().max_output_tokens is None

    @property
    def cache_seconds(self) -> int:
        return 3600 if self._mark and self._mark.get("ttl") == "1h" else 300

    def for_batches(self) -> Self:
        """A round of a batch outlasts the usual five minutes, so the cache is kept for an hour unless a life is set."""
        codec = super().for_batches()
        if self._mark and "ttl" not in self._mark:
            codec._mark, codec._marks_sparingly = self._mark | {"ttl": "1h"}, True  # noqa: SLF001
        return codec

    @property
    def max_output_tokens(self) -> int:
        return super().max_output_tokens or self.default_cap

    def reader(self, emit: Emit) -> MessageReader:
        return MessageReader(emit)

    def tool_form(self, tool: ToolSpec) -> Json:
        return tool_form(tool)

    def format_form(self, schema: Json) -> Json | None:
        return None if self._has_own_format else _format(schema)

    def encode(self, request: Request) -> Encoded:
        more: Json = {}
        if form := self.output_format(request):
            more["output_config"] = self.settings.get("output_config", {}) | {"format": form}
        if container := self._container(request):
            own = self.settings.get("container")
            more["container"] = own | {"id": container} if own else container
        headers = {"anthropic-beta": TOOL_BETAS} if request.tool_changes else {}
        return Encoded("v1/messages", self._body(request, more), headers)

    def corrections(self, request: Request, error: ProviderError) -> Iterator[Correction]:
        if error.status in (400, 404) and "container" in str(error).lower() and (container := self._container(request)):
            yield for_session(Workaround("no_container", container))
        if self.has_default_cap and is_bad_request(error) and NAMES_THE_CAP.search(str(error)):
            cap = self._default_cap_for(request)
            numbers = (int(number.replace(",", "")) for number in NUMBER.findall(str(error)))
            if stated := [number for number in numbers if LEAST_CAP <= number < cap]:
                yield for_host(Workaround("output_cap", str(max(stated))))
        yield from super().corrections(request, error)

    def _default_cap_for(self, request: Request) -> int:
        return min([self.default_cap, *(int(one.subject) for one in request.workarounds if one.kind == "output_cap")])

    def _container(self, request: Request) -> str | None:
        """Return the container in which the server last ran code, unless it is gone or the settings name one."""
        known: tuple[int, str | None] = request.memo.get((self, "container"), (0, None))
        read, container = known
        for message in request.messages[read:]:
            if isinstance(message, Reply) and message.native and message.source == self.source:
                container = message.native.get("container", container)
        request.memo[self, "container"] = len(request.messages), container
        own = self.settings.get("container", {})
        if not container or not isinstance(own, dict) or "id" in own:
            return None
        return None if Workaround("no_container", container) in request.workarounds else container

    def _body(self, request: Request, more: Json) -> list[bytes]:
        settings = self.settings_for(request)
        cap = self._default_cap_for(request)
        head = {"model": self.model, "max_tokens": cap, **settings, **more, "stream": self.streams}
        tools = self.encoded_tools(request)
        if tools and request.tool_choice:
            head["tool_choice"] = self._choice_form(request.tool_choice)
        messages = self._messages(request)
        if request.system:
            head["system"] = [{"type": "text", "text": request.system}]
        if mark := self._mark:
            member = b',"cache_control":' + jsontext.encode(mark)
            # One cache breakpoint goes after the tools and system prompt, which all of an agent's conversations share.
            if request.system:
                head["system"][0]["cache_control"] = mark
            elif tools:
                tools = tools[:-2] + member + b"}]"
            messages = messages.copy()
            ends = _sparing_places(request, bool(tools)) if self._marks_sparingly else _mark_places(request)
            places = dict.fromkeys((*ends[:1], *request.stable_prefixes, *ends[1:]))
            for index in list(places)[:3]:  # The API allows four breakpoints, and one is already set.
                # This splices the cache breakpoint into the message's last block.
                messages[index] = messages[index][:-3] + member + b"}]}"
        head |= dict.fromkeys(self.in_path)
        return body(request, head, tools, "messages", with_tool_changes(request, messages, self._change_forms))

    def _choice_form(self, choice: str) -> Json:
        kind = {"auto": "auto", "none": "none", "required": "any"}.get(choice)
        form: Json = {"type": kind} if kind else {"type": "tool", "name": choice}
        match self.settings:
            case {"tool_choice": {"disable_parallel_tool_use": True}} if choice != "none":
                form["disable_parallel_tool_use"] = True
        return form

    def _change_forms(self, request: Request, change: ToolsChanged, declared: Container[str]) -> list[Json]:
        blocks = [{"type": "tool_removal", "tool": {"type": "tool_reference", "name": n}} for n in change.removed]
        for tool in change.added:
            form: Json = {"type": "tool_reference", "name": tool.name}
            if tool.name not in declared:
                form = {"type": "tool_definition", "definition": self.declaration(tool, request)}
            blocks.append({"type": "tool_addition", "tool": form})
        return [{"role": "system", "content": blocks}]

    def _messages(self, request: Request) -> list[bytes]:
        known = len(request.memo.get(self, ()))
        encoded = encoded_across_cuts(request, self, lambda message: message_forms(message, self.source))
        for index in range(max(known, 1), len(encoded)):
            reply = request.messages[index - 1]
            if not (isinstance(reply, Reply) and reply.finish == "paused" and reply.source == self.source):
                continue
            if reply.native and isinstance(request.messages[index], Prompt | Note):
                # The paused reply was not resumed, so the server-side calls that it began will never get results.
                native = {"content": without_open_server_calls(reply.native["content"])}
                encoded[index - 1] = members(message_forms(replace(reply, native=native), self.source))
        return encoded


def _format(schema: Json) -> Json | None:
    if not (form := strict.closed(schema)) or form.get("type") != "object" or strict.is_recursive(form):
        return None
    unions = sum("anyOf" in part for part in strict.subschemas(form))
    if len(strict.optional(form)) > MOST_OPTIONAL or unions > MOST_UNIONS:
        return None
    return {"type": "json_schema", "schema": strict.without_defaults(form)}


def _mark_places(request: Request) -> list[int]:
    """Choose the messages that get a cache breakpoint: the last of this request and the last of the one before.

    Both are needed because the API looks back only 20 blocks from a breakpoint for a cache hit.
    """
    places: list[int] = []
    ends_request = True
    for index in reversed(range(len(request.messages))):
        is_reply = isinstance(request.messages[index], Reply)
        if ends_request and not is_reply:
            places.append(index)
            if len(places) == 2:
                break
        ends_request = is_reply
    return places


def _sparing_places(request: Request, has_tools: bool) -> list[int]:
    """An hour's cache costs twice the input price, so it pays only for what two more requests will read.

    That is likely of the prompt of a job with tools, and of its steps only once it has shown itself to be long.
    """
    replies = [index for index, message in enumerate(request.messages) if isinstance(message, Reply)]
    if len(replies) >= LONG_JOB_STEPS:
        return _mark_places(request)
    prompt_end = (replies[0] if replies else len(request.messages)) - 1
    return [prompt_end] if has_tools and prompt_end >= 0 else []


def tool_form(tool: ToolSpec) -> Json:
    tool = with_names(tool, ARGUMENT_NAME.fullmatch)
    return {"name": tool.name, "description": tool.description, "input_schema": tool.schema}


def message_forms(message: Message, source: str | None = None) -> list[Json]:
    match message:
        case Prompt() | Note():
            return [{"role": "user", "content": [_part_form(part) for part in message.parts]}]
        case Results():
            # An error result may hold only text, so its attachments follow the results.
            attached = [
                _part_form(part) for result in message.results if result.is_error for part in result.attachments
            ]
            return [{"role": "user", "content": [*map(_result_form, message.results), *attached]}]
        case Reply():
            blocks = _reply_blocks(message, source)
            # The API rejects a message with no content.
            return [{"role": "assistant", "content": blocks}] if blocks else []
    assert_never(message)


def _reply_blocks(reply: Reply, source: str | None) -> list[Json]:
    if reply.native and reply.source == source:
        return [b for b in reply.native["content"] if not (reply.before_cut and b["type"] in THINKING)]
    blocks = [{"type": "text", "text": reply.text}] if reply.text.strip() else []
    return blocks + [{"type": "tool_use", **call_fields(call)} for call in reply.calls]


def _part_form(part: Part) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
    if isinstance(part, Document):
        return {"type": "document", "source": source, "title": part.name}
    return {"type": "image", "source": source}


def _result_form(result: ToolResult) -> Json:
    content: str | list[Json] = result.text or f"({'a PDF' if result.documents else 'an image'}, which follows)"
    if result.attachments and not result.is_error:
        content = [_part_form(part) for part in result.parts]
    form = {"type": "tool_result", "tool_use_id": wire_id(result.call_id), "content": content}
    return form | {"is_error": True} if result.is_error else form
