"""What a recorded reply says, read without any of toolring's code.

The official SDKs read Anthropic's and OpenAI's own wires. The other two are read here, since compatible servers stray
too far from Chat Completions for its SDK, and Gemini's does not put a stream together.
"""

import json
import re
from dataclasses import dataclass

import anthropic
import openai

from .recordings import Recording


@dataclass
class Reading:
    text: str
    calls: list[tuple[str, object]]
    finish: str
    tokens: tuple | None  # These are the input, output, cache reads and cache writes.

    def __post_init__(self) -> None:
        self.text = self.text.strip()
        self.calls = [(name, _arguments(given)) for name, given in self.calls]
        self.tokens = tuple(count or 0 for count in self.tokens) if self.tokens and self.tokens[0] else None


class Failed(Exception):
    """The recording is an error, and this holds the service's words."""


def _arguments(given: object) -> object:
    return (json.loads(given) if given and isinstance(given, str) else given) or {}


class Readers:
    """The SDKs ask `url`, which must answer with the recording that is being read."""

    def __init__(self, url: str) -> None:
        self._anthropic = anthropic.AsyncAnthropic(api_key="none", base_url=url, max_retries=0)
        self._openai = openai.AsyncOpenAI(api_key="none", base_url=url, max_retries=0)

    async def read(self, recording: Recording) -> Reading:
        if recording.status != 200:
            words = re.search(r'"message": ("(?:[^"\\]|\\.)*")', json.dumps(recording.values))
            raise Failed(json.loads(words[1]) if words else "")
        match recording.wire:
            case "anthropic":
                return _message(await self._anthropic_message(recording.is_stream))
            case "openai":
                return _response(await self._openai_response(recording.is_stream))
            case "gemini":
                return _interaction(recording.values)
        return _completion(recording.values)

    async def _anthropic_message(self, is_stream: bool) -> dict:
        api = self._anthropic.beta.messages
        if not is_stream:
            return (await api.create(model="any", messages=[], max_tokens=1)).to_dict()
        async with api.stream(model="any", messages=[], max_tokens=1) as stream:
            return (await stream.get_final_message()).to_dict()

    async def _openai_response(self, is_stream: bool) -> dict:
        last = answer = await self._openai.responses.create(model="any", input="", stream=is_stream)
        if is_stream:
            try:
                async for event in answer:
                    last = getattr(event, "response", last)
            except openai.APIError as error:
                raise Failed(error.message) from None
        return last.to_dict()


def _of_type(items: list[dict], kind: str) -> list[dict]:
    return [item for item in items if item.get("type") == kind]


def _after_reasoning(text: str) -> str:
    opening = re.match(r"\s*<(think|thinking)>", text)
    return text.partition(f"</{opening[1]}>")[2] if opening else text


def _message(message: dict) -> Reading:
    usage = message["usage"]
    steps = usage.get("iterations") or []
    billed = [usage, *_of_type(steps, "compaction"), *_of_type(steps, "advisor_message")]

    def total(name: str) -> int:
        return sum(counts.get(name) or 0 for counts in billed)

    cache = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    text = "".join(block["text"] for block in _of_type(message["content"], "text"))
    endings = {"refusal": "refused", "max_tokens": "cut_off", "compaction": "paused", "pause_turn": "paused"}
    return Reading(
        _after_reasoning(text) or (message.get("stop_details") or {}).get("explanation") or "",
        [(block["name"], block["input"]) for block in _of_type(message["content"], "tool_use")],
        endings.get(message["stop_reason"], "complete"),
        (total("input_tokens") + sum(cache), total("output_tokens"), *cache),
    )


def _response(response: dict) -> Reading:
    if response.get("error"):
        raise Failed(response["error"]["message"])
    calls = [(item["name"], item["arguments"]) for item in _of_type(response["output"], "function_call")]
    # Commentary is text only as a remark beside calls.
    said = [item for item in _of_type(response["output"], "message") if calls or item.get("phase") != "commentary"]
    parts = [part for item in said for part in item["content"]]
    finish = "cut_off" if response.get("status") == "incomplete" else "complete"
    if _of_type(parts, "refusal") or (response.get("incomplete_details") or {}).get("reason") == "content_filter":
        finish = "refused"
    usage = response.get("usage") or {}
    details = usage.get("input_tokens_details") or {}
    cache = details.get("cached_tokens"), details.get("cache_write_tokens")
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    return Reading(text, calls, finish, (usage.get("input_tokens"), usage.get("output_tokens"), *cache))


def _completion(chunks: list[dict]) -> Reading:
    text, finish, usage = "", "complete", {}
    calls: dict[int, list[str]] = {}  # Each holds a call's name and its arguments so far.
    for chunk in chunks:
        if chunk.get("error"):
            raise Failed(chunk["error"]["message"])
        usage = chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage") or usage
        for choice in chunk.get("choices") or []:
            said = choice.get("delta") or choice.get("message") or {}
            content = said.get("content") or said.get("refusal") or ""
            text += content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
            for call in said.get("tool_calls") or []:
                place = call.get("index", len(calls)) if "delta" in choice else len(calls)
                function = call.get("function") or {}
                calls.setdefault(place, [function.get("name"), ""])[1] += function.get("arguments") or ""
            if said.get("refusal") or choice.get("finish_reason") == "content_filter":
                finish = "refused"
            elif choice.get("finish_reason") == "length":
                finish = "cut_off"
    details = usage.get("prompt_tokens_details") or {}
    prompt, output, total = (usage.get(f"{kind}_tokens") or 0 for kind in ("prompt", "completion", "total"))
    read = details.get("cached_tokens") or usage.get("num_cached_tokens") or usage.get("cached_tokens")
    # Some hosts count reasoning only in the total.
    tokens = prompt, max(output, total - prompt), read, details.get("cache_write_tokens")
    return Reading(_after_reasoning(text), list(calls.values()), finish, tokens)


def _interaction(events: list[dict]) -> Reading:
    ending = events[-1].get("interaction") or events[-1]
    steps = dict(enumerate(ending.get("steps") or []))
    deltas: dict[int, list[dict]] = {}
    for event in events:
        if "step" in event:
            steps[event["index"]] = event["step"]
        elif "delta" in event:
            deltas.setdefault(event["index"], []).append(event["delta"])
    texts, calls = [], []
    for at, step in steps.items():
        pieces = deltas.get(at, [])
        if step["type"] == "function_call":
            calls.append((step["name"], "".join(piece["arguments"] for piece in pieces) or step["arguments"]))
        elif step["type"] == "model_output":
            texts += [piece.get("text") or "" for piece in step.get("content", []) + pieces]
    usage = ending["usage"]
    output = usage.get("total_output_tokens", 0) + usage.get("total_thought_tokens", 0)
    prompt = usage.get("total_input_tokens", 0) + usage.get("total_tool_use_tokens", 0)
    finish = "cut_off" if ending["status"] == "incomplete" else "complete"
    return Reading("".join(texts), calls, finish, (prompt, output, usage.get("total_cached_tokens"), 0))
