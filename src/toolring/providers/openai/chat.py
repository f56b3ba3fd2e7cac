"""OpenAI's Chat Completions, as OpenAI and the many compatible servers speak it."""

from dataclasses import replace
from functools import partial

from ..._util.jsontext import Json
from ...errors import ProviderError
from ...events import Emit
from ...messages import Reply, ToolSpec
from ...wires.bodies import body
from ...wires.failures import MODELS_SLIP, words_of
from ...wires.openai_chat.forms import function_form
from ...wires.openai_chat.history import ChatHistory
from ...wires.openai_chat.quirks import ChatQuirks, quirks_at
from ...wires.openai_chat.refusals import Sent, corrected
from ...wires.openai_chat.reply import ChatReader
from ...wires.reasoning import OPENS_ITSELF
from ...wires.text_calls import HeldText
from ...wires.tool_choice import MODES, narrowed
from ..base import ApiKey, Request
from ..guided import reply as guided
from ..small_models import MAX_TOKENS, is_small, needs_guidance
from ..transport.probes import Served, guided_setting
from .server import OpenAIServer

MOST_CORRECTIONS = 12  # A server may name only one of the things that it refuses in each error.
SLIP_NOTE = "The server rejected your last reply, and nothing ran: {}\nTry again."
SMALL_DEFAULTS = {"temperature": 0, "max_tokens": MAX_TOKENS, "chat_template_kwargs": {"enable_thinking": False}}


class OpenAIChat(OpenAIServer):
    wire = "openai-chat"
    quirks: ChatQuirks | None = None  # A named host sets this. Otherwise the base URL's host decides.

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        # These start as the host's quirks, and gain what the server's refusals show.
        self._learnt = self.quirks or quirks_at(self.endpoint.base.host or "")
        if "deepseek" in model.lower():
            self._learnt = replace(self._learnt, needs_reasoning=True)
        self._opens_thinking = bool(OPENS_ITSELF.search(model))
        self.guided = guided_setting(self.settings)
        self.is_small = False  # Only llama.cpp is sent SMALL_DEFAULTS, since other servers may refuse them.

    def adapt_to(self, served: Served) -> None:
        super().adapt_to(served)
        self._learnt = replace(self._learnt, documents=None)  # llama.cpp reads no PDFs.
        if self.guided is None:
            self.guided = needs_guidance(served.parameters, served.takes_tools)
            self.is_small = is_small(served.parameters)
        self.is_small |= self.guided

    @property
    def max_output_tokens(self) -> int | None:
        return super().max_output_tokens or (MAX_TOKENS if self.is_small else None)

    def tool_form(self, tool: ToolSpec) -> Json:
        return function_form(tool)

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        if self.guided:
            return await guided.guided_reply(request, emit, partial(self._send, emit), self.settings)
        if self.served:  # llama.cpp ignores a choice that names a tool.
            request = narrowed(request)
        text = HeldText(emit, self._opens_thinking)
        reply = await self._send(emit, request, None, text)
        if reply.finish == "complete":
            self._opens_thinking = text.splitter.was_open
        return reply

    async def _send(self, emit: Emit, request: Request, schema: Json | None, text: HeldText) -> Reply:
        """Send the request, and again with a correction for as long as the server's refusal suggests one."""
        first = quirks = replace(self._learnt, documents=None) if (self, "no PDFs") in request.memo else self._learnt
        corrections = 0
        while True:
            history, optional = self._history(request, quirks), self._optional_members(request, quirks)
            reader = ChatReader(emit, text)
            try:
                await self.stream(request, "chat/completions", self._body(request, history, optional, schema), reader)
            except ProviderError as error:
                if MODELS_SLIP.search(words_of(error)):
                    request.memo[self, "slip", len(request.messages)] = self.describe(error)
                # Once a part of the reply has been shown, only a retry that is announced may replace it.
                elif not reader.has_content and corrections < MOST_CORRECTIONS:
                    sent = Sent(
                        history.optional_fields | (optional.keys() - {"response_format"}),
                        has_tools=bool(request.tools),
                        has_format="response_format" in optional,
                        has_documents=history.has_documents,
                    )
                    if guess := corrected(quirks, error, sent):
                        quirks, corrections = guess, corrections + 1
                        continue
                # If the request is still refused, the error may have named a field for another reason.
                if error.kind != "final":
                    self._remember(request, first, quirks)
                raise
            self._remember(request, first, quirks)
            return self.reply_of(reader, request)

    def _remember(self, request: Request, before: ChatQuirks, after: ChatQuirks) -> None:
        if after != before:
            self._learnt = replace(after, documents=self._learnt.documents)
        if after.documents != before.documents:
            request.memo[self, "no PDFs"] = True  # The fault may lie in this conversation's document.

    def _history(self, request: Request, quirks: ChatQuirks) -> ChatHistory:
        made_for = request.system, self.source, quirks, not self.served or self.served.sees
        if request.memo.get(self, (None,))[0] != made_for:
            request.memo[self] = made_for, ChatHistory(*made_for)
        history: ChatHistory = request.memo[self][1]
        history.catch_up(request.messages)
        return history

    @property
    def _streams(self) -> bool:
        return self.settings.get("stream") is not False

    def _optional_members(self, request: Request, quirks: ChatQuirks) -> Json:
        """Return the members of the body that toolring adds unasked, and can do without."""
        members: Json = {"stream_options": {"include_usage": True}} if self._streams else {}
        if quirks.marks_claude_cache and "claude" in self.model:
            members["cache_control"] = {"type": "ephemeral"}
        takes_schema = quirks.output_schema == "always" or (
            quirks.output_schema == "without_tools" and not self.encoded_tools(request)
        )
        # Hosts take only an object at the root. Any other type is asked for in words alone.
        if takes_schema and request.output and request.output.get("type") == "object":
            members["response_format"] = _response_format("answer", request.output)
        left_out = quirks.refused_fields | self.settings.keys()
        return {name: value for name, value in members.items() if name not in left_out}

    def _body(self, request: Request, history: ChatHistory, optional: Json, schema: Json | None) -> list[bytes]:
        head = {"model": self.model, **optional, **(SMALL_DEFAULTS if self.is_small else {})}
        if schema:
            head["response_format"] = _response_format("turn", schema)
        head |= {**self.settings_for(request), "stream": self._streams}
        if (choice := request.tool_choice) and self.encoded_tools(request):
            head["tool_choice"] = choice if choice in MODES else {"type": "function", "function": {"name": choice}}
        slip = request.memo.get((self, "slip", len(request.messages)))
        messages = history.with_note(SLIP_NOTE.format(slip)) if slip else history.encoded
        return body(request, head, self.encoded_tools(request), "messages", messages)


def _response_format(name: str, schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": name, "schema": schema}}
