"""Anthropic's Messages API."""

import os
import re
from collections.abc import Container
from dataclasses import replace

from .._util import jsontext
from .._util.jsontext import Json
from ..errors import ConfigError, ProviderError
from ..events import Emit
from ..messages import (
    Note,
    Prompt,
    Reply,
    ToolsChanged,
    ToolSpec,
)
from ..schema import strict
from ..wires.anthropic.encode import MAX_TOKENS, message_forms, tool_form
from ..wires.anthropic.reply import MessageReader, without_open_server_calls
from ..wires.bodies import body, encoded_across_cuts, members, streams, with_tool_changes
from ..wires.replies import sending_attachments
from .base import ApiKey, Request
from .structured import OutputFormat
from .transport.remote import Remote

VERSION = "2026-10-21"
CACHE_MARK = {"type": "ephemeral"}
TOOL_BETAS = "mid-conversation-tool-changes-2026-07-01,inline-tools-2026-09-15"
# These models take an output format, and can call tools under it. A cloud may put a prefix before the name.
FORMAT_MODELS = re.compile(r"claude-(?!3|2|instant|(opus|sonnet)-4(-0|[-@]2025|$))")
MOST_OPTIONAL, MOST_UNIONS = 24, 16  # A format may have this many optional properties, and this many unions.


class Anthropic(Remote):
    wire = "anthropic"
    default_url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables: tuple[str, ...] = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    appending_models = r"claude-(opus-(4-8|5)|fable-|mythos-5|(sonnet|haiku)-5-[5-9]\b)"
    in_path: tuple[str, ...] = ()  # A cloud takes these members from the request's path, and refuses them in the body.

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        mark = self.settings.pop("cache_control", True)
        if not isinstance(mark, bool | dict | None):
            raise ConfigError('cache_control must be False, or like {"type": "ephemeral", "ttl": "1h"}.')
        self._mark = mark and CACHE_MARK | (mark if isinstance(mark, dict) else {})
        self.cache_seconds = 3600 if self._mark and self._mark.get("ttl") == "1h" else 300
        self.settings = {key: value for key, value in self.settings.items() if value is not None}
        self.streams = streams(self.settings)
        if not isinstance(config := self.settings.get("output_config", {}), dict):
            raise ConfigError('output_config must be like {"effort": "low"}.')
        has_own = "format" in config or "output_config" in self.settings.get("extra_body", {})
        self._output = OutputFormat(lambda s: None if has_own else _format(s), bool(FORMAT_MODELS.search(model)))

    def headers(self, key: str) -> dict[str, str]:
        if key and key != os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip():
            return {"anthropic-version": VERSION, "x-api-key": key}
        return {"anthropic-version": VERSION, **super().headers(key)}

    @property
    def max_output_tokens(self) -> int:
        return super().max_output_tokens or MAX_TOKENS

    def tool_form(self, tool: ToolSpec) -> Json:
        return tool_form(tool)

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        with sending_attachments(request):
            return await self._output.send(request, lambda form: self._send_in_container(request, emit, form))

    async def _send_in_container(self, request: Request, emit: Emit, form: Json | None) -> Reply:
        """Send the request with the container in which the server last ran code, unless that is gone."""
        more: Json = {"output_config": self.settings.get("output_config", {}) | {"format": form}} if form else {}
        own = self.settings.get("container", {})
        if (container := self._container(request)) and isinstance(own, dict) and "id" not in own:
            try:
                return await self._send(
                    request, emit, more | {"container": own | {"id": container} if own else container}
                )
            except ProviderError as error:
                if error.status not in (400, 404) or "container" not in str(error).lower():
                    raise
                request.memo[self, "container"] = len(request.messages), None
        return await self._send(request, emit, more)

    def _container(self, request: Request) -> str | None:
        known: tuple[int, str | None] = request.memo.get((self, "container"), (0, None))
        read, container = known
        for message in request.messages[read:]:
            if isinstance(message, Reply) and message.native and message.source == self.source:
                container = message.native.get("container", container)
        request.memo[self, "container"] = len(request.messages), container
        return container

    async def _send(self, request: Request, emit: Emit, more: Json) -> Reply:
        betas = ",".join(filter(None, (self.endpoint.headers.get("anthropic-beta"), TOOL_BETAS)))
        headers = {"anthropic-beta": betas} if request.tool_changes else {}
        reader = MessageReader(emit)
        await self.stream(request, "v1/messages", self._body(request, more), reader, headers)
        return self.reply_of(reader, request)

    def _body(self, request: Request, more: Json) -> list[bytes]:
        settings = self.settings_for(request)
        head = {"model": self.model, "max_tokens": MAX_TOKENS, **settings, **more, "stream": self.streams}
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
            ends = _mark_places(request)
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

    def _change_forms(self, change: ToolsChanged, declared: Container[str]) -> list[Json]:
        blocks = [{"type": "tool_removal", "tool": {"type": "tool_reference", "name": n}} for n in change.removed]
        for tool in change.added:
            form: Json = {"type": "tool_reference", "name": tool.name}
            if tool.name not in declared:
                form = {"type": "tool_definition", "definition": self.declaration(tool)}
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
