"""Our requests in the form that Gemini's Interactions API takes."""

import re
from collections.abc import Sequence
from typing import assert_never

from ..._util import jsontext
from ..._util.jsontext import Json
from ...errors import ConfigError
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
    ToolSpec,
)
from ...schema import strict
from ...schema.simplified import simplify
from ...schema.walk import rewrite
from ..bodies import body, encoded_once
from ..calls import wire_id, wire_name
from ..codec import Codec, Encoded
from ..request import Request
from ..settings import take_from_extra_body, take_number
from .reply import InteractionReader, call_step

GENERATION_SETTINGS = (
    *("max_output_tokens", "thinking_level", "thinking_summaries", "tool_choice"),
    *("seed", "stop_sequences", "temperature", "top_p"),
)
# Google's placeholder for reasoning that Gemini did not sign. Only a thought step has a field for a signature.
UNSIGNED_THOUGHT = {"type": "thought", "signature": "skip_thought_signature_validator"}
FORMAT_MODELS = re.compile(r"gemini-(?![12]\b)")  # From Gemini 3 on, a model can call tools under an output format.


class GeminiCodec(Codec):
    def __init__(self, model: str, settings: Json) -> None:
        super().__init__(model, settings)
        version = settings.pop("api_version", None) or ("v1beta" if model.endswith("-latest") else "v1")
        self._path = f"{version}/interactions"
        settings.setdefault("max_output_tokens", take_number(settings, "max_tokens", int, 1))
        if not isinstance(config := settings.get("generation_config") or {}, dict):
            raise ConfigError('generation_config must be like {"thinking_level": "low"}.')
        lifted = {key: value for key in GENERATION_SETTINGS if (value := settings.pop(key, None)) is not None}
        settings["generation_config"] = lifted | config | take_from_extra_body(settings, "generation_config") or None
        self.formats_beside_tools = bool(FORMAT_MODELS.search(model))

    @property
    def max_output_tokens(self) -> int | None:
        return (self.settings["generation_config"] or {}).get("max_output_tokens")

    def tool_form(self, tool: ToolSpec) -> Json:
        # Gemini accepts only a subset of JSON Schema, and few references.
        schema = rewrite(simplify(tool.schema), _for_gemini)
        return {"type": "function", "name": tool.name, "description": tool.description, "parameters": schema}

    def reader(self, emit: Emit) -> InteractionReader:
        return InteractionReader(emit)

    def format_form(self, schema: Json) -> Json | None:
        return None if "response_format" in self.settings else _format(schema)

    def encode(self, request: Request, continuation: str | None = None) -> Encoded:
        """`continuation` is the token with which a reader's unfinished reply goes on."""
        form = self.output_format(request)
        settings = self.settings_for(request)
        head = {"model": self.model, "store": False, "response_format": form, **settings, "stream": self.streams}
        if request.tool_choice and self.encoded_tools(request):
            config = settings.get("generation_config") or {}
            head["generation_config"] = config | {"tool_choice": _choice_form(request.tool_choice)}
        if request.system:
            head["system_instruction"] = request.system
        names = request.memo.setdefault((self, "names"), {})
        steps = encoded_once(request, self, lambda message: _steps(message, self.source, names))
        if continuation:
            head["continuation_token"] = continuation
        return Encoded(self._path, body(request, head, self.encoded_tools(request), "input", steps))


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
