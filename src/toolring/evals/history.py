"""The conversation before a case's prompt, and the pictures and PDFs that a file of cases may hold."""

import base64
import re
from collections.abc import Sequence

from .._util.jsontext import dumps, loads
from ..messages import Attachment, Call, Document, Image, Message, Part, Prompt, Reply, Results, Text, ToolResult
from ..session import Session
from ..wires.anthropic.encode import message_forms
from .yamlfile import Node

SPEAKERS = ("user", "note", "assistant")
TURNS = re.compile(r"turns? ([1-9]\d{0,8})(?:-([1-9]\d{0,8}))?")

Turn = list[Message]  # It begins with what the user said.


def turns_of(node: Node) -> list[Turn]:
    turns: list[Turn] = []
    for place, item in enumerate(node.items()):
        given = item.fields((*SPEAKERS, "calls", "attachments"))
        if len(speakers := [key for key in SPEAKERS if key in given or (key == "assistant" and "calls" in given)]) != 1:
            item.fail("a message has one of `user`, `note` and `assistant`. Only the assistant's has `calls`.")
        if speakers == ["user"]:
            turns.append([])
        elif not turns:
            item.fail("a history begins with `- user: ...`.")
        if speakers == ["assistant"]:
            turns[-1] += _step(given, place)
        elif not (parts := parts_of(given, speakers[0])):
            item.fail("this message is empty.")
        else:
            turns[-1].append(Prompt(parts))
    return turns


def chosen(node: Node, shared: Sequence[Turn]) -> Sequence[Turn]:
    """A case's own history, which may name turns of the one at the top of the file."""
    if not (isinstance(node.raw.value, str) and node.raw.value):
        return turns_of(node)
    if not (found := TURNS.fullmatch(node.text())) or not int(found[1]) <= int(found[2] or found[1]) <= len(shared):
        node.fail(f"give a list of messages, or turns of the file's history, as in `turns 1-2`. It has {len(shared)}.")
    return shared[int(found[1]) - 1 : int(found[2] or found[1])]


async def session_with(turns: Sequence[Turn]) -> Session:
    """A session that has had these turns."""
    messages = [message for turn in turns for message in turn]
    session = (
        await Session().aload([form for message in messages for form in message_forms(message)]) if turns else Session()
    )
    calls = [call for message in messages if isinstance(message, Reply) for call in message.calls]
    if loaded := [call.arguments.get("name") for call in calls if call.name == "get_tool_help"]:
        # Only a journal can say that a tool on demand is loaded.
        rows = [dumps({"kind": "ToolLoaded", "name": str(name)}) for name in loaded]
        return await Session().aload("\n".join([session.export("journal").strip(), *rows]))
    return session


def _step(given: dict[str, Node], place: int) -> list[Message]:
    calls, results = [], []
    for number, node in enumerate(given["calls"].items() if "calls" in given else ()):
        one = node.fields(("id", "name", "arguments", "result", "error", "attachments"))
        arguments = loads(one["arguments"].json()) if "arguments" in one else {}
        if "name" not in one or ("result" in one) == ("error" in one) or not isinstance(arguments, dict):
            node.fail("a call has a `name`, `arguments` as `name: value` pairs, and a `result` or an `error`.")
        calls.append(
            call := Call(one["id"].text() if "id" in one else f"call_{place}_{number}", one["name"].text(), arguments)
        )
        results.append(ToolResult(call.id, call.name, *outcome_of(one)))
    said = [Text(given["assistant"].text())] if "assistant" in given else []
    return [Reply((*said, *calls)), *([Results(tuple(results))] if results else [])]


def outcome_of(given: dict[str, Node]) -> tuple[tuple[Part, ...], bool]:
    """The parts of a `result` or an `error`, and whether it is an error."""
    node = given.get("result") or given["error"]
    text, attached = result_text(node), _attachments(given)
    return (*([Text(text)] if text or not attached else []), *attached), "error" in given


def result_text(node: Node) -> str:
    return node.text() if isinstance(node.raw.value, str) else node.json()


def parts_of(given: dict[str, Node], key: str) -> tuple[Part, ...]:
    text = given[key].text() if key in given else ""
    return (*([Text(text)] if text.strip() else []), *_attachments(given))


def _attachments(given: dict[str, Node]) -> list[Attachment]:
    found: list[Attachment] = []
    for node in given["attachments"].items() if "attachments" in given else ():
        one = node.fields(("image", "document", "name"))
        if ("image" in one) == ("document" in one):
            node.fail("an attachment has either an `image` or a `document`, in base64.")
        if "image" in one:
            found.append(Image(decoded(one["image"])))
        else:
            found.append(Document(decoded(one["document"]), name=one["name"].text() if "name" in one else ""))
        if problem := found[-1].problem:
            node.fail(f"this attachment {problem}.")
    return found


def decoded(node: Node) -> bytes:
    try:
        return base64.b64decode("".join(node.text().split()), validate=True)
    except ValueError:
        node.fail("this is not base64.")
