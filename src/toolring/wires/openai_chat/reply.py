"""Read one Chat Completions reply, as OpenAI and the many compatible servers send it."""

from typing import Any

from ..._util.jsontext import Json, clean
from ...events import Emit
from ...messages import Finish, Reply, Text, Thinking
from ..calls import CallReader
from ..failures import failure
from ..reader import Parts, Reader
from ..request import Request
from ..streams import DONE
from ..terms import terms_in
from ..text_calls import HeldText, written_calls
from .calls import join_calls
from .forms import call_form
from .usage import cost_in, tokens_in

REASONING = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
# These finish reasons all mean a cut-off reply. Gateways pass on the word of the provider behind them.
CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
REFUSED = {"content_filter", "refusal", "safety", "recitation", "prohibited_content"}
HARMONY = "<|channel|>"
CHANNELS = ("analysis", "commentary", "final")  # Groq labels each chunk with one. It is no part of the message.
FAILED = {"error", "abort", "network_error", "insufficient_system_resource"}


class ChatReader(Reader):
    def __init__(self, emit: Emit, text: HeldText) -> None:
        super().__init__(emit)
        self._text = text
        self._fragments: list[Json] = []
        # These are the streamed pieces of the reasoning, a refusal and unknown fields.
        self._strings: dict[str, list[str]] = {}
        self._others: Json = {}
        self._details: list[list[Json]] = []  # Each inner list holds the fragments of one block of `reasoning_details`.
        self._thoughts: list[str] = []
        self._reasons: set[str] = set()
        self._began = False  # True once a chunk with a choice has arrived.

    def feed(self, chunk: Any) -> None:
        if chunk is DONE:
            self.finished = True
        elif isinstance(chunk, list):  # Gemini wraps its errors in a list.
            for item in chunk:
                self.feed(item)
        elif isinstance(chunk, dict):
            if chunk.get("usage") or not self._began:  # Each chunk repeats the tier.
                self.terms = terms_in(chunk, chunk.get("usage"), known=self.terms)
            self._count(chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage"))
            if chunk.get("error") or chunk.get("object") == "error":
                raise failure(chunk)
            for choice in chunk.get("choices") or []:
                if not choice.get("index"):
                    self._choose(choice)

    def _count(self, usage: Json | None) -> None:
        if usage:
            self.usage = tokens_in(usage) or self.usage
            self.cost = self.cost if (cost := cost_in(usage)) is None else cost

    def _choose(self, choice: Json) -> None:
        self._count(choice.get("usage"))  # Moonshot reports it here.
        self._began = True
        reason = str(choice.get("finish_reason") or "").lower()
        if choice.get("error") or reason in FAILED:
            raise failure(choice.get("error") or "the model failed in the middle of its reply")
        self._extend(choice.get("delta") or {})
        # The server ignored `stream` and sent the whole reply at once.
        if (message := choice.get("message")) and not self.has_content:
            calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls") or [])]
            self._extend(message | {"tool_calls": calls})
            reason = reason or ("" if "delta" in choice else "stop")
        if reason:
            self._reasons.add(reason)

    def _extend(self, delta: Json) -> None:
        # Some servers send the same reasoning in two fields, so only the first is read.
        self._think(next((delta[key] for key in REASONING if isinstance(delta.get(key), str) and delta[key]), ""))
        for key, value in delta.items():
            if value is None or key in ("role", "index") or (key == "channel" and value in CHANNELS):
                continue
            self.has_content = self.has_content or bool(value)
            if key == "content":
                for part in [{"text": value}] if isinstance(value, str) else value:
                    self._add_part(part)
            elif key == "tool_calls":
                self._fragments += value
            elif key == "function_call":  # This is the API's older form, with one call and no id.
                self._fragments.append({"index": -1, "function": value})
            elif key == "reasoning_details" and isinstance(value, list):
                self._add_details(value)
            elif isinstance(value, str):
                self._strings.setdefault(key, []).append(value)
            elif isinstance(value, list):
                self._others.setdefault(key, []).extend(value)
            else:
                self._others[key] = value

    def _add_part(self, part: Json) -> None:
        for key in "thinking", "summary":  # Mistral uses the first, and Databricks the second.
            self._think("".join(inner.get("text") or "" for inner in _listed(part.get(key))))
        is_thought = part.get("type") in ("thinking", "reasoning", "reasoning_text") or part.get("thought")
        (self._think if is_thought else self._text.add)(part.get("text") or "")

    def _think(self, piece: str) -> None:
        if piece:
            self._text.splitter.may_be_open = False  # This server takes the reasoning out of the text itself.
            self._thoughts.append(piece)
            self.show("thinking", piece)

    def _add_details(self, details: list[Json]) -> None:
        """Group the fragments of reasoning into blocks.

        A signature covers a whole block, so it must go back in one piece.
        """
        if details and self._details and _continues(self._details[-1][-1], details[0]):
            self._details[-1].append(details[0])
            details = details[1:]
        self._details += [[detail] for detail in details]

    def is_whole(self) -> bool:
        return bool(self._reasons) or (self.finished and self._began)

    def reply(self, request: Request) -> Reply:
        fields = self._fields()
        refusal = fields.pop("refusal", "")
        finish: Finish = "cut_off" if self._reasons & CUT_OFF else "complete"
        if refusal or self._reasons & REFUSED:
            finish = "refused"
        thinking, text = self._text.split(cut_off=finish == "cut_off")
        content = self._text.text
        if not content:
            content = text = clean(refusal or "")
        elif content != text and HARMONY in content:  # Servers refuse a message that holds these tokens.
            content = text
        received = join_calls(self._fragments, [tool.name for tool in request.tools])
        if not received and finish == "complete" and (written := written_calls(text, request)):
            received = [{"function": {"name": name, "arguments": given}} for name, given in written]
            content, text = content.removesuffix(text), ""
        self._text.release(text)
        reader = CallReader(request)
        calls = [reader.read(c.get("id"), c["function"]["name"], c["function"]["arguments"]) for c in received]
        native = {"role": "assistant", "content": content or None, **fields}
        if calls:
            native["tool_calls"] = [call_form(*pair) for pair in zip(calls, received, strict=True)]
        thinking = clean("".join(self._thoughts)) or thinking
        parts: Parts = [*[Thinking(thinking)] * bool(thinking), *[Text(text)] * bool(text), *calls]
        return Reply(tuple(parts), finish, self.usage, native=native, cost=self.cost)

    def _fields(self) -> Json:
        fields = dict(self._others)
        for key, pieces in self._strings.items():
            # Reasoning and refusals come in pieces. Another field may be a label that every chunk repeats.
            is_label = key not in (*REASONING, "refusal") and len(set(pieces)) == 1
            fields[key] = clean(pieces[0] if is_label else "".join(pieces))
        if self._details:
            fields["reasoning_details"] = [_joined(fragments) for fragments in self._details]
        return fields


def _listed(thinking: Any) -> list[Json]:
    return [{"text": thinking}] if isinstance(thinking, str) else thinking or []


def _continues(last: Json, detail: Json) -> bool:
    if last.get("type") not in ("reasoning.text", "reasoning.summary") or last.get("signature"):
        return False
    same_id = not (last.get("id") and detail.get("id")) or last["id"] == detail["id"]
    return same_id and all(last.get(key) == detail.get(key) for key in ("type", "index"))


def _joined(fragments: list[Json]) -> Json:
    whole = dict(fragments[0])
    for fragment in fragments[1:]:
        whole |= {key: value for key, value in fragment.items() if value}
    for key in "text", "summary":
        if isinstance(whole.get(key), str):
            whole[key] = "".join(fragment.get(key) or "" for fragment in fragments)
    return whole
