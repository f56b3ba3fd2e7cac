"""Read another program's request, on any hosted wire, with what decides whether its cache is hit."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._util.jsontext import Json
from ..transcripts.forms import FORMS
from ..transcripts.transcript import Transcript, short_for
from ..wires.content import as_text, blocks_of
from ..wires.forms import Record

PATHS = {
    "anthropic": re.compile(r"/v1/messages/?$"),
    "openai-responses": re.compile(r"/responses/?$"),
    "openai-chat": re.compile(r"/chat/completions/?$"),
    "gemini": re.compile(r"/interactions/?$"),
    "gemini-generate": re.compile(r"/models/(?P<model>[^/:]+):(?:streamG|g)enerateContent$"),
}
# The settings that are rendered into the prompt or that choose the cache, so that a change to one loses it.
CACHED_SETTINGS = (
    *("tool_choice", "parallel_tool_calls", "thinking", "reasoning", "reasoning_effort", "speed", "output_config"),
    *("output_format", "response_format", "text", "prompt_cache_key", "toolConfig", "cachedContent"),
    *("chat_template_kwargs", "documents", "mm_processor_kwargs", "lora", "lora_path", "cache_salt"),  # Self-hosted.
)
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
# Claude Code begins its system prompt with such a block, which changes within a conversation. Anthropic takes it out.
ATTRIBUTION = "x-anthropic-billing-header:"
ANTHROPIC_HOST = "api.anthropic.com"


@dataclass
class Asked(Transcript):
    """One request."""

    model: str
    attribution: str = ""  # Claude Code's block, if the host may have left it in the prompt.

    @cached_property
    def tools(self) -> list[Json]:
        return list(map(unmarked, self.tool_definitions))

    @cached_property
    def blocks(self) -> list[tuple[str, int]]:
        """Each block of the history as it was sent, for comparing requests: where it stands, and its digest."""
        blocks = []
        for record in (item.record for item in self.items[self.start :]):
            fields = unmarked(record.message).items()
            rest = {key: value for key, value in fields if key not in ("content", "parts") and value}
            pieces = (rest, *map(unmarked, _blocks_in(record)))
            blocks += [(record.place, hash(repr(sorted(piece.items())))) for piece in pieces]
        return blocks

    @property
    def settings(self) -> Json:
        return {name: self.body[name] for name in CACHED_SETTINGS if self.body.get(name) is not None}

    @cached_property
    def has_marks(self) -> bool | None:
        """None for a model that caches without being asked to."""
        if not (self.form.wire == "anthropic" or self.model.startswith("anthropic/")):
            return None
        history = (one for item in self.items for one in (item.record.message, *_blocks_in(item.record)))
        return any(map(_is_marked, (self.body, *self.system_blocks, *self.tool_definitions, *history)))


def form_at(path: str) -> tuple[str, str] | None:
    """The name of a path's form, and the model if the path names it. None: it asks no model for a reply."""
    for name, pattern in PATHS.items():
        if found := pattern.search(path):
            return name, found.groupdict().get("model", "")
    return None


def read_request(name: str, model: str, body: Any, host: str) -> Asked | None:
    """None: the body holds no conversation. Nothing else is refused, since the provider is the judge."""
    form = FORMS[name]
    if not (isinstance(body, dict) and (isinstance(body.get(form.key), list | str | dict) or form.kept_history(body))):
        return None
    messages = short_for(form.key, body.get(form.key)) or blocks_of(body.get(form.key))
    items = [form.decode(Record(at, f"{form.key}[{at}]", message)) for at, message in enumerate(messages)]
    attribution, system = "", blocks_of(body.get("system"))
    if len(system) > 1 and as_text(system[0].get("text")).startswith(ATTRIBUTION):
        attribution, body = "" if host == ANTHROPIC_HOST else system[0]["text"], body | {"system": system[1:]}
    return Asked(form, body, items, as_text(body.get("model") or body.get("agent") or model), attribution)


def unmarked(block: Json) -> Json:
    """A block without its cache marks, which move from one request to the next and are no part of the prompt."""
    bare = {key: value for key, value in block.items() if key not in CACHE_MARKS and value is not None}
    if block.get("type") == "tool_result":
        bare["content"] = [unmarked(inner) for inner in blocks_of(block.get("content"))]
    return bare


def _is_marked(block: Json) -> bool:
    inner = blocks_of(block.get("content")) if block.get("type") == "tool_result" else []
    return any(one.get(mark) for one in (block, *inner) for mark in CACHE_MARKS)


def _blocks_in(record: Record) -> list[Json]:
    return blocks_of(record.message.get("parts", record.message.get("content")))
