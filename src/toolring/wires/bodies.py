"""Request bodies. Each message is encoded once and joined once, so a step costs little more than sending it."""

from collections.abc import Callable, Container

from .._util import jsontext
from .._util.jsontext import Json
from ..messages import Message, Reply, ToolsChanged
from .request import Request

BLOCK = 128  # This many encoded messages are joined into one cached piece of the body.


def members(forms: list[Json]) -> bytes:
    """Encode a list as JSON without its brackets. An empty list gives empty bytes."""
    return jsontext.encode(forms)[1:-1]


def encoded_once(request: Request, owner: object, forms: Callable[[Message], list[Json]]) -> list[bytes]:
    done: list[bytes] = request.memo.setdefault(owner, [])
    done += [members(forms(message)) for message in request.messages[len(done) :]]
    return done


def encoded_across_cuts(request: Request, owner: object, forms: Callable[[Message], list[Json]]) -> list[bytes]:
    """Like `encoded_once`, for `forms` that depend on the message alone. What a cut leaves as it is, is kept."""
    # Each entry holds its message, so that no other can get the same id.
    known: dict[int, tuple[Message, bytes]] = request.lasting_memo.setdefault(owner, {})
    done: list[bytes] = request.memo.setdefault(owner, [])
    if not done:
        for gone in known.keys() - map(id, request.messages):
            del known[gone]
    for message in request.messages[len(done) :]:
        if id(message) not in known:
            known[id(message)] = message, members(forms(message))
        done.append(known[id(message)][1])
    return done


def with_tool_changes(
    request: Request, encoded: list[bytes], forms: Callable[[Request, ToolsChanged, Container[str]], list[Json]]
) -> list[bytes]:
    """Insert the tool changes among the encoded messages.

    `forms` converts one change, given the names of the tools declared before it.
    """
    if not request.tool_changes:
        return encoded

    def before_reply(at: int) -> bool:
        return at == len(encoded) or (bool(encoded[at]) and isinstance(request.messages[at], Reply))

    merged, declared = encoded.copy(), {tool.name for tool in request.tools}
    for index, changes in sorted(request.tool_changes.items()):
        # A change must stand between the user's turn and a reply, so it moves past an empty or resumed reply.
        later = filter(before_reply, range(index, len(encoded) + 1))
        if (place := next((at for at in later if not isinstance(request.messages[at - 1], Reply)), None)) is None:
            break
        for change in changes:
            if (key := (forms, id(change))) not in request.memo:
                request.memo[key] = members(forms(request, change, declared))
            merged.insert(place + len(merged) - len(encoded), request.memo[key])
            declared.update(tool.name for tool in change.added)
    return merged


def body(request: Request, head: Json, tools: bytes, key: str, items: list[bytes]) -> list[bytes]:
    """Build a JSON body in pieces: `head` without its nulls, the member `tools`, and `items` as the list `key`.

    The members of `head["extra_body"]` replace those of `head`, and are sent even if they are null.
    """
    blocks: dict[int, tuple[list[bytes], bytes]] = request.memo.setdefault(body, {})
    pieces = []
    for start in range(0, len(items), BLOCK):
        block = items[start : start + BLOCK]
        if start not in blocks or blocks[start][0] != block:
            blocks[start] = block, b",".join([b"", *filter(None, block)])
        pieces.append(blocks[start][1])
    first, *rest = list(filter(None, pieces)) or [b""]
    given = {name: value for name, value in head.items() if value is not None}
    extra = given.pop("extra_body", {})
    opening = jsontext.encode(given | extra)[:-1]
    pieces = [b'%s%s,"%s":[%s' % (opening, tools, key.encode(), memoryview(first)[1:]), *rest]
    pieces[-1] += b"]}"
    return pieces
