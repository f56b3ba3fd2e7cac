"""The little that is read from a client: its latest message, its answers and its tools. The rest is ignored."""

import base64
import binascii
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from .._util.jsontext import Json
from ..errors import ConfigError
from ..messages import Attachment, Document, Image

LONGEST_BODY = 20_000_000  # Bytes. A client sends its whole history each time.
MOST_TOOLS = 128
MOST_ANSWERS = 1000

Body = bytes | str | Mapping[str, Any]
Shape = TypeVar("Shape", bound=BaseModel)


class Message(BaseModel):
    id: str
    role: str
    content: Any = None
    tool_call_id: Any = Field(None, alias="toolCallId")
    error: Any = None
    metadata: Any = None


class Resume(BaseModel):
    interrupt_id: str = Field(alias="interruptId")
    status: Literal["resolved", "cancelled"]
    payload: Any = None


class RunInput(BaseModel):
    thread_id: str = Field(alias="threadId")
    run_id: str = Field(alias="runId")
    messages: list[Message]
    resume: list[Resume] | None = Field(None, max_length=MOST_ANSWERS)
    tools: Any = None  # Checked only if they are to be offered.


class ClientTool(BaseModel):
    # Any other name would be changed for the provider, and the client would not know its own call.
    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")
    description: str = ""
    parameters: Json | None = None


class ClientTools(BaseModel):
    tools: list[ClientTool] = Field(max_length=MOST_TOOLS)


class Approval(BaseModel):
    # A client that sends edited arguments under another name must not be taken to approve the original ones.
    model_config = ConfigDict(extra="forbid")

    approved: StrictBool
    reason: str = ""
    edited_args: Json | None = Field(None, alias="editedArgs")


def read_input(body: Body) -> RunInput:
    if isinstance(body, bytes | str) and len(body) > LONGEST_BODY:
        raise ConfigError(f"The request is larger than {LONGEST_BODY // 1_000_000} MB.")
    return _validated(RunInput, body, "The request is not an AG-UI run input", is_json=isinstance(body, bytes | str))


def tools_of(request: RunInput) -> list[ClientTool]:
    return _validated(ClientTools, {"tools": request.tools or []}, "The request's tools cannot be offered").tools


def approval_of(resume: Resume) -> Approval:
    payload = {"approved": False} if resume.status == "cancelled" else resume.payload
    return _validated(Approval, payload, 'The payload of an approval is {"approved": true} or {"approved": false}')


def content_of(message: Message) -> list[str | Attachment]:
    if isinstance(message.content, str):
        return [message.content]
    if not isinstance(message.content, list):
        raise ConfigError(f"A {message.role} message's content is text or a list of parts.")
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
