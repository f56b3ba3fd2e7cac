"""Gemini's Interactions API, with the history kept on our side."""

import re
from collections.abc import Sequence
from typing import assert_never

from .._util import jsontext
from .._util.jsontext import Json
from ..errors import ConfigError
from ..events import Emit
from ..messages import (
    Document,
    Message,
    Note,
    Part,
    Prompt,
    Reply,
    Results,
    Text,
    ToolResult,
    ToolSpec,
)
from ..schema import strict
from ..schema.simplified import simplify
from ..schema.walk import rewrite
from ..wires.bodies import body, encoded_once, streams
from ..wires.calls import wire_id, wire_name
from ..wires.failures import Refusal
from ..wires.gemini.reply import InteractionReader, call_step
from ..wires.reader import refused
from ..wires.replies import sending_attachments
from .base import ApiKey, Request
from .structured import OutputFormat
from .transport.remote import Remote

MOST_CONTINUATIONS = 8
GENERATION_SETTINGS = (
    *("max_output_tokens", "thinking_level", "thinking_summaries", "tool_choice"),
    *("seed", "stop_sequences", "temperature", "top_p"),
)
# Google's placeholder for reasoning that Gemini did not sign. Only a thought step has a field for a signature.
UNSIGNED_THOUGHT = {"type": "thought", "signature": "skip_thought_signature_validator"}
FORMAT_MODELS = re.compile(r"gemini-(?![12]\b)")  # From Gemini 3 on, a model can call tools under an output format.


class Gemini(Remote):
    wire = "gemini"
    default_url = "https://generativelanguage.googleapis.com"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variables: tuple[str, ...] = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    own_settings = ("api_version",)

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        super().__init__(model, base_url, api_key, settings)
        self.source += f"/{model}"  # A thought signature is valid only for the model that made it.
        version = self.settings.pop("api_version", None) or ("v1beta" if model.endswith("-latest") else "v1")
        self._path = f"{version}/interactions"
        self.settings.setdefault("max_output_tokens", self._number("max_tokens", int, 1))
        if not isinstance(config := self.settings.get("generation_config") or {}, dict):
            raise ConfigError('generation_config must be like {"thinking_level": "low"}.')
        lifted = {key: value for key in GENERATION_SETTINGS if (value := self.settings.pop(key, None)) is not None}
        self.settings["generation_config"] = lifted | config | self.take_from_extra_body("generation_config") or None
        self.streams = streams(self.settings)
        has_own = "response_format" in self.settings
        self._output = OutputFormat(lambda s: None if has_own else _format(s), bool(FORMAT_MODELS.search(model)))

    def headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    @property
    def max_output_tokens(self) -> int | None:
        return (self.settings["generation_config"] or {}).get("max_output_tokens")

    def tool_form(self, tool: ToolSpec) -> Json:
        # Gemini accepts only a subset of JSON Schema, and few references.
        schema = rewrite(simplify(tool.schema), _for_gemini)
        return {"type": "function", "name": tool.name, "description": tool.description, "parameters": schema}

    async def attempt(self, request: Request, emit: Emit) -> Reply:
        with sending_attachments(request):
            return await self._output.send(request, lambda form: self._send(request, emit, form))

    async def _send(self, request: Request, emit: Emit, form: Json | None) -> Reply:
        settings = self.settings_for(request)
        head = {"model": self.model, "store": False, "response_format": form, **settings, "stream": self.streams}
        if request.tool_choice and self.encoded_tools(request):
            config = settings.get("generation_config") or {}
            head["generation_config"] = config | {"tool_choice": _choice_form(request.tool_choice)}
        if request.system:
            head["system_instruction"] = request.system
        names = request.memo.setdefault((self, "names"), {})
        steps = encoded_once(request, self, lambda message: _steps(message, self.source, names))
        reader = InteractionReader(emit)
        try:
            for _ in range(1 + MOST_CONTINUATIONS):
                reader.finished = False
                sent = body(request, head, self.encoded_tools(request), "input", steps)
                await self.stream(request, self._path, sent, reader)
                if not reader.token:
                    break
                head["continuation_token"] = reader.token
        except Refusal as refusal:
            return refused(self.reply_of(reader, request), self.describe(refusal))
        return self.reply_of(reader, request)


def _choice_form(choice: str) -> str | Json:
    mode = {"auto": "auto", "none": "none", "required": "any"}.get(choice)
    return mode or {"allowed_tools": {"mode": "any", "tools": [choice]}}


def _format(schema: Json) -> Json | None:
    if not (form := strict.closed(schema)) or strict.is_recursive(form):
        return None
    return {"type": "text", "mime_type": "application/json", "schema": strict.without_defaults(form)}


def _for_gemini(part: Json) -> Json:
    if not all(isinstance(choice, str) for choice in part.get("enum", ())):
        part["description"] = f"{part.get('description', '')} (one of: {jsontext.dumps(part.pop('enum'))})".strip()
    if "required" in part:
        part["required"] = [name for name in part["required"] if name in part.get("properties", ())]
    return part


def _steps(message: Message, source: str, names: dict[str, str]) -> list[Json]:
    """Convert a message to steps. `names` records each call's name by id, since its result must repeat that name."""
    match message:
        case Prompt() | Note():
            return [{"type": "user_input", "content": _content(message.parts)}]
        case Results():
            return [_result_step(result, names[result.call_id]) for result in message.results]
        case Reply():
            names.update((call.id, call.name) for call in message.calls)
            if message.native and message.source == source and not message.before_cut:
                return _signed(message.native["steps"])
            said = {"type": "model_output", "content": _content([Text(message.text)])}
            return _signed([said] * bool(message.text.strip()) + [call_step(call) for call in message.calls])
    assert_never(message)


def _signed(steps: list[Json]) -> list[Json]:
    """Open the turn with a placeholder where needed, because the API rejects calls that follow no signature."""
    # A stream starts some steps with an empty signature, and never fills it in.
    steps = [{key: value for key, value in step.items() if value or key != "signature"} for step in steps]
    for step in steps:
        if "signature" in step:
            break
        if step["type"] == "function_call":
            return [UNSIGNED_THOUGHT, *steps]
    return steps


def _content(parts: Sequence[Part]) -> list[Json]:
    return [
        {"type": "text", "text": part.text}
        if isinstance(part, Text)
        else {
            "type": "document" if isinstance(part, Document) else "image",
            "data": part.base64,
            "mime_type": part.media_type,
        }
        for part in parts
    ]


def _result_step(result: ToolResult, name: str) -> Json:
    step = {"type": "function_result", "call_id": wire_id(result.call_id), "name": wire_name(name)}
    content = _content(result.parts) if result.attachments else result.text
    return step | {"result": content} | ({"is_error": True} if result.is_error else {})
