"""Separate the answer from reasoning that a server left in the reply's text.

Reasoning is a block in tags at the start of the text, or all the text before a closing tag that the model's template
opened. A tag anywhere else, or one that is quoted, is part of the answer.
"""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Literal

from .._util.jsontext import clean
from ..events import Emit, Retrying, TextDelta, ThinkingDelta

TAG_NAMES = ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")
# This maps each opening of a block of reasoning to its closing.
BLOCKS = {
    **{f"<{name}>": f"</{name}>" for name in TAG_NAMES},
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|end|>",  # Harmony, the format of gpt-oss
    "<|channel|>commentary<|message|>": "<|end|>",
}
# These tokens may stand before the answer. Each maps to the tokens that may then end it.
FRAMES = {
    "<|start|>assistant": (),
    "<|channel|>final<|message|>": ("<|return|>", "<|end|>"),
    "<|channel|>final <|constrain|>json<|message|>": ("<|return|>", "<|end|>"),
    "<|begin_of_solution|>": ("<|end_of_solution|>",),
    "<|START_RESPONSE|>": ("<|END_RESPONSE|>",),
}
# A text that goes on like this after a tag is about the tag.
ABOUT_A_TAG = tuple(f" {word} " for word in ("is", "and", "tag", "tags", "block", "blocks", "marks", "opens", "starts"))
# A server that drops Harmony's special tokens leaves only these words around the reasoning.
BARE_OPENING, BARE_CLOSING = "analysis", "assistantfinal"
STARTS = (*BLOCKS, *FRAMES, BARE_OPENING)
CLOSINGS = tuple(dict.fromkeys(BLOCKS.values()))
TAG_SIGNS = re.compile(r"[<\[◁]")  # Every tag above begins with one of these, and most replies hold none.
# JSON, or a call in markup, may hold a closing tag as data.
DATA = re.compile(r'\s*(?:\{\s*"|\[\s*["{\[]|"[^"\n]*$|<(?:tool|function|invoke|\w+:tool)|\[TOOL_CALLS)')
# The templates of these models open the block themselves.
OPENS_ITSELF = re.compile(r"deepseek-r1|\bqwq\b|-thinking\b", re.IGNORECASE)
MOST_MENTIONS = 20  # Each check of a closing tag reads all the text before it, so their number is limited.


def split_thinking(text: str) -> tuple[str, str]:
    """Return the reasoning and the answer in a whole text."""
    if not (TAG_SIGNS.search(text) or text.lstrip().startswith(BARE_OPENING)):
        return "", clean(text)
    splitter = ThinkingSplitter(lambda event: None)
    splitter.add(text)
    splitter.close()
    return splitter.thinking, splitter.answer


class ThinkingSplitter:
    """Turns the pieces of a text into deltas of thinking and of the answer. Call `close` after the last piece.

    `on_answer` takes the answer's pieces in place of `emit`. With `may_be_open`, the template may have opened a block,
    so nothing is shown before a closing tag or the end. Without it, such a tag voids what was shown with `Retrying`.
    """

    def __init__(self, emit: Emit, on_answer: Callable[[str], None] | None = None, may_be_open: bool = False) -> None:
        self.may_be_open = may_be_open
        self.was_open = False  # True once a closing tag has shown that the template opened a block.
        self._emit = emit
        self._on_answer = on_answer or (lambda piece: emit(TextDelta(piece)))
        self._state: Literal["start", "thinking", "answer"] = "start"
        self._unread = ""
        self._ends: tuple[str, ...] = ()  # These tags end the current block, or the framed answer.
        self._blocks: list[list[str]] = []
        self._answer: list[str] = []
        self._shown = 0  # This many pieces of the answer have been passed on.
        self._mentions = 0
        self._is_bare = False

    @property
    def thinking(self) -> str:
        return clean("\n\n".join(filter(None, ("".join(block).strip() for block in self._blocks))))

    @property
    def answer(self) -> str:
        return clean("".join(self._answer))

    def add(self, piece: str) -> None:
        self._unread += piece
        if piece.strip() or self._state != "start":
            self._read(is_last=False)

    def close(self, cut_off: bool = False) -> None:
        self._read(is_last=True)
        if cut_off and self.may_be_open and not self._blocks:
            self._take_answer_as_thinking()
        self._show_answer()

    def _read(self, is_last: bool) -> None:
        steps = {"start": self._read_start, "thinking": self._read_thinking, "answer": self._read_answer}
        while self._unread and steps[self._state](is_last):
            pass
        if self._blocks or not self.may_be_open:
            self._show_answer()

    # Each of the next three methods reads what it can, and returns False if it needs more text to go on.

    def _read_start(self, is_last: bool) -> bool:
        text = self._unread.lstrip()
        if text and text[0] not in _first_letters(STARTS):  # Nearly every reply begins like this.
            self._state, self._is_bare, self._unread = "answer", False, text if self._blocks else self._unread
            return True
        if not is_last and _may_become(text, STARTS):
            return False
        if frame := next(filter(text.startswith, FRAMES), None):
            self._unread, self._ends = text.removeprefix(frame), FRAMES[frame]
            return True
        if opening := next(filter(text.startswith, BLOCKS), None):
            rest = text.removeprefix(opening)
            if not is_last and _may_become(rest, ABOUT_A_TAG):
                return False
            if not rest.startswith(ABOUT_A_TAG):
                self._state, self._unread, self._ends = "thinking", rest, (BLOCKS[opening],)
                self._blocks.append([])
                return True
        self._state, self._is_bare = "answer", text.startswith(BARE_OPENING)
        self._unread = text if self._blocks else self._unread
        return True

    def _read_thinking(self, is_last: bool) -> bool:
        text, tag = self._read_until(self._ends, is_last)
        if text:
            self._blocks[-1].append(text)
            self._emit(ThinkingDelta(clean(text)))
        if tag:
            self._state, self._ends = "start", ()
        return bool(tag)

    def _read_answer(self, is_last: bool) -> bool:
        may_close = not (self._blocks or self._ends) and self._mentions < MOST_MENTIONS
        closings = (*CLOSINGS, BARE_CLOSING) if self._is_bare else CLOSINGS
        text, tag = self._read_until(closings if may_close else self._ends, is_last)
        self._answer += [text] if text else []
        if tag and may_close:
            if _is_mention("".join(self._answer), tag):
                self._mentions += 1
                self._answer.append(tag)
            else:
                self._take_answer_as_thinking(BARE_OPENING if tag == BARE_CLOSING else "")
                self._state, self.was_open = "start", True
        return bool(tag)

    def _read_until(self, tags: tuple[str, ...], is_last: bool) -> tuple[str, str]:
        """Take the text before the first of the tags, and that tag. What may be the start of one stays unread."""
        text = self._unread
        if not any(map(text.__contains__, _first_letters(tags))):
            self._unread = ""
            return text, ""
        if found := re.search("|".join(map(re.escape, tags)), text):
            self._unread = text[found.end() :]
            return text[: found.start()], found[0]
        tail = range(max(len(text) - max(map(len, tags)), 0), 0 if is_last else len(text))
        cut = next((at for at in tail if _may_become(text[at:], tags)), len(text))
        self._unread = text[cut:]
        return text[:cut], ""

    def _take_answer_as_thinking(self, opening: str = "") -> None:
        if self._shown:
            self._emit(Retrying("the text so far was the model's reasoning", 0))
        thinking = self.answer.strip().removeprefix(opening)
        self._blocks.append([thinking])
        self._answer, self._shown = [], 0
        if thinking:
            self._emit(ThinkingDelta(thinking))

    def _show_answer(self) -> None:
        if pieces := self._answer[self._shown :]:
            self._shown = len(self._answer)
            self._on_answer(clean("".join(pieces)))


@functools.cache
def _first_letters(tags: tuple[str, ...]) -> frozenset[str]:
    return frozenset(tag[0] for tag in tags)


def _may_become(text: str, tags: Iterable[str]) -> bool:
    return any(len(text) < len(tag) and tag.startswith(text) for tag in tags)


def _is_mention(before: str, closing: str) -> bool:
    """Tell from the text before a closing tag whether the answer only speaks of the tag."""
    line = before.rpartition("\n")[2]
    is_paired = any(opening in before for opening, end in BLOCKS.items() if end == closing)
    in_code = before.count("```") % 2 or before.count("~~~") % 2 or line.replace("```", "").count("`") % 2
    is_quoted = line.count('"') % 2 or line.endswith(("'", "(", "\u201c", "\u2018", "*", "<code>"))
    in_sentence = line.endswith((" ", "\t")) and not line.rstrip().endswith((".", "!", "?", "。"))
    is_announced = before.rstrip().endswith(":")
    return bool(
        is_paired or in_code or is_quoted or (in_sentence and before.strip()) or is_announced or DATA.match(before)
    )
