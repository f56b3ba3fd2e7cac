"""Gemini's Interactions API, with the history kept on our side."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, assert_never

from .._util import jsontext
from .._util.jsontext import Json, clean
from ..errors import ConfigError
from ..events import Emit
from ..messages import (
    Call,
    Document,
    Finish,
    Message,
    Note,
    Part,
    Prompt,
    Reply,
    Results,
    Text,
    Thinking,
    ToolResult,
    ToolSpec,
    Usage,
)
from ..schema import strict
from ..schema.simplified import simplify
from ..schema.walk import rewrite
from .base import ApiKey, CallReader, Request, wire_id, wire_name
from .openai.chat_usage import cost_in
from .replies import TextReader, sending_attachments
from .structured import OutputFormat
from .transport.bodies import body, encoded_once, streams
from .transport.failures import Refusal, failure
from .transport.reader import Parts, refused, usage_of
from .transport.remote import Remote

MOST_CONTINUATIONS = 8
CUT_OFF = ("incomplete", "budget_exceeded", "requires_continuation")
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
            return _signed([said] * bool(message.text.strip()) + [_call_step(call) for call in message.calls])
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


def _call_step(call: Call) -> Json:
    return {"type": "function_call", "id": wire_id(call.id), "name": wire_name(call.name), "arguments": call.arguments}


def _result_step(result: ToolResult, name: str) -> Json:
    step = {"type": "function_result", "call_id": wire_id(result.call_id), "name": wire_name(name)}
    content = _content(result.parts) if result.attachments else result.text
    return step | {"result": content} | ({"is_error": True} if result.is_error else {})


def _joined(pieces: list[Json]) -> list[Json]:
    """Join text that was streamed in pieces into one part, as an unstreamed response would have it."""
    content: list[Json] = []
    for is_text, run in groupby(pieces, lambda piece: piece["type"] == "text" and len(piece) == 2):
        if not is_text:
            content += run
        elif text := "".join(piece["text"] for piece in run):
            content.append({"type": "text", "text": clean(text)})
    return content


class InteractionReader(TextReader):
    """Reads all the responses of one reply, which is more than one when a long reply is continued."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self.token: str | None = None  # If the reply is unfinished, the next request continues it with this token.
        self._status: str | None = None
        self._steps: list[Json] = []
        self._first_input = 0  # This is the conversation's size, without continuations and the server's own tools.
        self._costs: list[float | None] = []
        # Unfinished steps are kept by the stream's index, which restarts in each response.
        self._open: dict[int, Json] = {}

    def feed(self, event: Any) -> None:
        if isinstance(event, list) or (isinstance(event, dict) and event.get("error")):
            raise failure(event)
        match event:
            case {"event_type": "step.start"}:
                self._start(event["index"], event["step"])
            case {"event_type": "step.delta"}:
                self._extend(self._open[event["index"]], event["delta"])
            case {"event_type": "interaction.completed"}:
                self._end(event["interaction"])
            # The server ignored `stream` and sent the whole reply at once.
            case {"status": _} if "event_type" not in event:
                self._end(event)

    def _start(self, index: int, step: Json) -> None:
        self._open[index] = step
        if step["type"] != "user_input":  # An unstreamed response may begin by repeating our input.
            self._steps.append(step)
            for field, kind in ("content", "text"), ("summary", "thinking"):
                self.show(kind, _text(step, field))

    def _extend(self, step: Json, delta: Json) -> None:
        match delta["type"]:
            case "text" | "image" | "audio" | "video" | "document":
                step.setdefault("content", []).append(delta)
                self.show("text", delta.get("text"))
            case "thought_summary" if content := delta.get("content"):
                step.setdefault("summary", []).append(content)
                self.show("thinking", content.get("text"))
            case "thought_signature":
                step.setdefault("signed", []).append(delta.get("signature") or "")
            case "arguments_delta":
                step.setdefault("pieces", []).append(delta.get("arguments") or "")
            case kind if kind == step["type"]:  # This belongs to a tool that the server runs itself.
                step |= delta

    def _end(self, interaction: Json) -> None:
        if not self._open:
            for index, step in enumerate(interaction.get("steps") or []):
                self._start(index, step)
        self._open = {}
        self._status, token = interaction.get("status"), interaction.get("continuation_token")
        self.token = clean(token) if token and self._status == "requires_continuation" else None
        usage = interaction.get("usage") or {}
        prompt, tool_use, output, thought, cached = (
            int(usage.get(f"total_{kind}_tokens") or 0) for kind in ("input", "tool_use", "output", "thought", "cached")
        )
        # What the server's own tools gave the model is counted beside the input, and billed as input.
        if more := usage_of(prompt + tool_use, output + thought, cached):
            self.usage = (self.usage or Usage()) + more
            self._first_input = self._first_input or int(usage.get("initial_input_tokens") or prompt)
        self._costs.append(cost_in(usage))
        if self._status in ("failed", "cancelled"):
            raise failure(interaction.get("errors") or "the model failed in the middle of its reply")
        self.finished = True

    def reply(self, request: Request) -> Reply:
        calls = CallReader(request)
        parts: Parts = []
        steps: list[Json] = []
        answered = {step.get("call_id") for step in self._steps if step["type"] == "function_result"}
        for step in self._steps:
            streamed = "".join(step.pop("pieces", ()))
            if "signed" in step:
                step["signature"] = (step.get("signature") or "") + "".join(step.pop("signed"))
            if step["type"] == "model_output":
                step["content"] = _joined(step.get("content") or [])
                parts.append(Text(_text(step, "content")))
                if all(part["type"] == "text" and not part["text"].strip() for part in step["content"]):
                    continue
            elif step["type"] == "thought":
                step |= {"summary": _joined(step["summary"])} if step.get("summary") else {}
                parts.append(Thinking(_text(step, "summary")))
                if not step.get("signature"):
                    continue
            elif step["type"] == "function_call" and step.get("id") not in answered:
                parts.append(call := calls.read(step.get("id"), step.get("name"), streamed or step.get("arguments")))
                step |= _call_step(call)
            elif streamed:
                step["arguments"] = calls.read(None, None, streamed).arguments
            steps.append(step)
        native = {"steps": steps if any(step["type"] != "thought" for step in steps) else []}
        finish: Finish = "cut_off" if self._status in CUT_OFF else "complete"
        size = self._first_input if self.usage and 0 < self._first_input < self.usage.input_tokens else None
        cost = sum(filter(None, self._costs)) if self._costs and None not in self._costs else None
        return Reply(self.separated(parts), finish, self.usage, native=native, cost=cost, context_tokens=size)


def _text(step: Json, field: str) -> str:
    return clean("".join(part.get("text") or "" for part in step.get(field) or []))
