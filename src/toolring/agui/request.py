"""The little that is read from a client: its latest message and its answers. The rest of a request is ignored."""

import base64
import binascii
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from ..errors import ConfigError
from ..messages import Attachment, Document, Image

LONGEST_BODY = 20_000_000  # Bytes. A client sends its whole history each time.

Body = bytes | str | Mapping[str, Any]
Shape = TypeVar("Shape", bound=BaseModel)


class Message(BaseModel):
    id: str
    role: str
    content: Any = None


class Resume(BaseModel):
    interrupt_id: str = Field(alias="interruptId")
    status: Literal["resolved", "cancelled"]
    payload: Any = None


class RunInput(BaseModel):
    thread_id: str = Field(alias="threadId")
    run_id: str = Field(alias="runId")
    messages: list[Message]
    resume: list[Resume] | None = None


class Answer(BaseModel):
    # A client that sends edited arguments must not be taken to approve the original ones.
    model_config = ConfigDict(extra="forbid")

    approved: StrictBool
    reason: str = ""


def read_input(body: Body) -> RunInput:
    if isinstance(body, bytes | str) and len(body) > LONGEST_BODY:
        raise ConfigError(f"The request is larger than {LONGEST_BODY // 1_000_000} MB.")
    return _validated(RunInput, body, "The request is not an AG-UI run input", is_json=isinstance(body, bytes | str))


def answer_of(resume: Resume) -> Answer:
    if resume.status == "cancelled":
        return Answer(approved=False)
    return _validated(Answer, resume.payload, 'The payload of an answer is {"approved": true} or {"approved": false}')


def prompt_parts(message: Message) -> list[str | Attachment]:
    if isinstance(message.content, str):
        return [message.content]
    if not isinstance(message.content, list):
        raise ConfigError("A user message's content is text or a list of parts.")
    return [_part(part) for part in message.content]


def _part(part: object) -> str | Attachment:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "image" | "document" as kind, "source": {"type": "data", "value": str(encoded)}}:
            try:
                data = base64.b64decode(encoded.encode(errors="replace"), validate=True)
            except binascii.Error:
                raise ConfigError(f"The {kind}'s data is not base64.") from None
            return Image(data) if kind == "image" else Document(data)
    raise ConfigError("A message may hold text, and images and PDFs as data. No URL is fetched.")


def _validated(shape: type[Shape], given: Any, problem: str, is_json: bool = False) -> Shape:
    try:
        return shape.model_validate_json(given) if is_json else shape.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:100]
        raise ConfigError(f"{problem}. {place}{': ' if place else ''}{first['msg']}.") from None
