"""Our requests in the form that one server of Chat Completions takes."""

from collections.abc import Iterator

from ..._util.jsontext import Json
from ...errors import ProviderError
from ...events import Emit
from ...messages import ToolSpec
from ..bodies import body
from ..caching import BREAKPOINT, EXPLICIT, KEY, cache_key, take_breakpoint_setting
from ..codec import Codec, Encoded
from ..failures import is_bad_request, words_of
from ..request import Request
from ..small_models import MAX_TOKENS
from ..text_calls import HeldText
from ..tool_choice import MODES
from ..workarounds import BAD_FORMAT, Correction, Workaround, for_host, for_session, without_format
from .forms import function_form
from .history import ChatHistory
from .quirks import ChatQuirks, with_workarounds
from .refusals import Sent, corrections_for
from .reply import ChatReader

SLIP_NOTE = "The server rejected your last reply, and nothing ran: {}\nTry again."
CLAUDES_MARK = {"cache_control": {"type": "ephemeral"}}
KEY_HEADER = "x-grok-conv-id"
SMALL_DEFAULTS = {"temperature": 0, "max_tokens": MAX_TOKENS, "chat_template_kwargs": {"enable_thinking": False}}


class ChatCodec(Codec):
    quirks = ChatQuirks()
    sees = True  # False if the model is known to take no images.
    is_small = False  # Only llama.cpp is sent SMALL_DEFAULTS, since other servers may refuse them.

    def __init__(self, model: str, settings: Json) -> None:
        super().__init__(model, settings)
        self._sets_breakpoint = take_breakpoint_setting(model, settings)

    @property
    def max_output_tokens(self) -> int | None:
        return super().max_output_tokens or (MAX_TOKENS if self.is_small else None)

    def tool_form(self, tool: ToolSpec) -> Json:
        return function_form(tool)

    def reader(self, emit: Emit, text: HeldText | None = None) -> ChatReader:
        return ChatReader(emit, text or HeldText(emit))

    def encode(self, request: Request) -> Encoded:
        quirks = with_workarounds(self.quirks, request.workarounds)
        head = {"model": self.model, **self._optional_members(request, quirks)}
        if self.is_small:
            head |= SMALL_DEFAULTS
        if request.grammar:
            head["response_format"] = _response_format("turn", request.grammar)
        elif form := self.output_format(request):
            head["response_format"] = form
        head |= {**self.settings_for(request), "stream": self.streams}
        if (choice := request.tool_choice) and self.encoded_tools(request):
            head["tool_choice"] = choice if choice in MODES else {"type": "function", "function": {"name": choice}}
        history, slip = self._history(request, quirks), request.memo.get((self, "slip", len(request.messages)))
        messages = history.with_note(SLIP_NOTE.format(slip)) if slip else history.encoded
        headers = {KEY_HEADER: cache_key(request)} if quirks.cache_key == "header" and KEY not in self.settings else {}
        pieces = body(request, head, self.encoded_tools(request), "messages", messages)
        return Encoded("chat/completions", pieces, headers)

    def note_slip(self, request: Request, reason: str) -> None:
        """Tell the model, when this request is sent again, why the server rejected its reply."""
        request.memo[self, "slip", len(request.messages)] = reason

    def output_format(self, request: Request) -> Json | None:
        when, schema = self.quirks.output_schema, request.output
        # Hosts take only an object at the root. Any other type is asked for in words alone.
        if not schema or schema.get("type") != "object" or "response_format" in self.settings:
            return None
        if when == "never" or (when == "without_tools" and self.encoded_tools(request)):
            return None
        is_refused = without_format(schema, request.has_tools) in request.workarounds
        return None if is_refused else _response_format("answer", schema)

    def format_corrections(self, request: Request, error: ProviderError) -> Iterator[Correction]:
        if is_bad_request(error) and BAD_FORMAT.search(words_of(error)) and self.output_format(request):
            yield for_host(without_format(request.output, request.has_tools))

    def corrections(self, request: Request, error: ProviderError) -> Iterator[Correction]:
        quirks = with_workarounds(self.quirks, request.workarounds)
        history = self._history(request, quirks)
        mark = self._system_mark(request, quirks)
        sent = Sent({*self._optional_members(request, quirks), *mark}, history.optional_fields, history.has_documents)
        yield from super().corrections(request, error)
        for correction in corrections_for(error, sent):
            if with_workarounds(quirks, correction.workarounds) != quirks:
                yield correction
        if BREAKPOINT in mark and is_bad_request(error):  # A gateway that cannot read it need not say so.
            yield for_session(Workaround("refused_field", BREAKPOINT))

    def is_about_attachments(self, request: Request, error: ProviderError) -> bool:
        return False  # A refused document has a workaround, which leaves the images alone.

    def _history(self, request: Request, quirks: ChatQuirks) -> ChatHistory:
        made_for = request.system, self.source, quirks, self.sees, self._system_mark(request, quirks)
        if request.memo.get(self, (None,))[0] != made_for:
            request.memo[self] = made_for, ChatHistory(*made_for)
        history: ChatHistory = request.memo[self][1]
        history.catch_up(request.messages)
        return history

    def _optional_members(self, request: Request, quirks: ChatQuirks) -> Json:
        """Return the members of the body that toolring adds unasked, and can do without."""
        members: Json = {"stream_options": {"include_usage": True}} if self.streams else {}
        if quirks.marks_claude_cache and "claude" in self.model:
            members |= CLAUDES_MARK
        if quirks.cache_key == "body" or self._sets_breakpoint:
            members[KEY] = cache_key(request)
        return self._allowed(members, quirks)

    def _system_mark(self, request: Request, quirks: ChatQuirks) -> Json:
        """Return the fields that cache the tools and the system prompt for all of an agent's conversations."""
        claudes = CLAUDES_MARK if quirks.marks_claude_cache and "claude" in self.model else {}
        return self._allowed(EXPLICIT if self._sets_breakpoint else claudes, quirks) if request.system else {}

    def _allowed(self, fields: Json, quirks: ChatQuirks) -> Json:
        left_out = quirks.refused_fields | self.settings.keys()
        return {name: value for name, value in fields.items() if name not in left_out}


def _response_format(name: str, schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": name, "schema": schema}}
