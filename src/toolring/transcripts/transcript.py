"""Another program's conversation, decoded."""

from dataclasses import dataclass
from typing import Any

from .._util.jsontext import Json
from ..entries import Setup
from ..wires.content import as_text, blocks_of, contents_of, spec_of, tools_in
from ..wires.forms import Content, Form, Item
from .steps import text_in

BARE_CONTENT = ("text", "image", "document", "audio", "video")


@dataclass
class Transcript:
    form: Form
    body: Json  # The request body, which is empty for a bare list or a log.
    items: list[Item]

    @property
    def start(self) -> int:
        """The index of the first item after the system messages that lead the list."""
        return next((at for at, item in enumerate(self.items) if item.speaker != "system"), len(self.items))

    @property
    def system_blocks(self) -> list[Json]:
        """The system prompt that the body has beside its messages."""
        given = next(filter(None, map(self.body.get, self.form.system_keys)), None)
        return blocks_of(given.get("parts", given) if isinstance(given, dict) else given)

    @property
    def system(self) -> str:
        content: list[Content] = contents_of(self.system_blocks)
        return text_in(
            [*content, *(part for item in self.items[: self.start] if not item.tools for part in item.parts)]
        )

    @property
    def tool_definitions(self) -> list[Json]:
        """The tools that lead the prompt. One that is declared further on is a part of the history, where it stands."""
        return [*tools_in(self.body), *(tool for item in self.items[: self.start] for tool in item.tools)]

    @property
    def setup(self) -> Setup:
        return Setup(self.system or None, tuple(map(spec_of, self.tool_definitions)))

    @property
    def follows(self) -> str | None:
        """The id under which the provider keeps the history, if the request does not hold it."""
        return as_text(kept) if (kept := self.form.kept_history(self.body)) else None


def short_for(key: str, given: Any) -> list[Json] | None:
    """The one message that a body's `input` or `contents` stands for, if that is bare content and no list of them."""
    if key == "messages" or (not (given and isinstance(given, list | dict)) and not isinstance(given, str)):
        return None
    blocks = blocks_of(given)
    if key == "contents" and not isinstance(given, list):
        return blocks if "parts" in blocks[0] else [{"role": "user", "parts": [{"text": as_text(given)}]}]
    is_bare = key == "input" and all(block.get("type") in BARE_CONTENT for block in blocks)
    return [{"role": "user", "content": given if isinstance(given, str) else blocks}] if is_bare else None
