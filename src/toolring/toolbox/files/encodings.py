"""Refusing the changes that could damage a file that is not Unicode. Its encoding is never guessed."""

import re
from collections.abc import Iterator

from ..._util.disk import CHUNK
from ...errors import ToolError
from .text import SAMPLE, check_text, encoding_of, is_valid
from .workspace import Workspace

# After these escapes, as in ISO-2022-JP, pairs of ASCII bytes are other characters.
SHIFTED = re.compile(rb"\x1b\$[@-B()*+]")
CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
LOWEST_TRAIL_BYTE = 0x30  # The lowest second byte of a character in Shift-JIS, GBK, GB18030 and Big5.


def _refusal(path: str, rule: str) -> ToolError:
    return ToolError(
        f"{path} is not UTF-8, and its encoding is not guessed, so {rule}. Nothing changed. "
        "Ask the user to convert it to UTF-8, or write to a new file."
    )


def _check_start(path: str, start: bytes, size: int) -> None:
    check_text(path, start, size)
    if encoding_of(start) != "utf-8":
        if not is_valid([start], encoding_of(start), whole=len(start) == size):
            raise ToolError(f"{path} is damaged UTF-16, so it can only be replaced whole.")
    elif SHIFTED.search(start):
        raise _refusal(path, "it cannot be changed in part")


def _chunks(workspace: Workspace, path: str) -> Iterator[bytes]:
    with workspace.open(path) as file:
        while chunk := file.read(CHUNK):
            yield chunk


def check_write(workspace: Workspace, path: str, start: bytes, text: str) -> None:
    """Refuse to replace a file with text that would change its encoding. `start` is the file's first bytes.

    ASCII text always passes, since it is valid whatever the file's encoding is.
    """
    if text.isascii() or (encoding_of(start) != "utf-8" and "\ufffd" not in text):
        return
    if SHIFTED.search(start) or not is_valid(_chunks(workspace, path), encoding_of(start)):
        raise _refusal(path, "it takes only ASCII text")


def check_append(workspace: Workspace, path: str, start: bytes, size: int, text: str) -> None:
    _check_start(path, start, size)
    if text.isascii() or encoding_of(start) != "utf-8":
        return
    # The middle is read only if both ends are ASCII, so a run of appends reads it once.
    end = workspace.read(path, SAMPLE, max(size - SAMPLE, 0))
    if start.isascii() and end.isascii():
        fits = is_valid(_chunks(workspace, path))
    else:
        fits = is_valid([start], whole=len(start) == size) and is_valid([end.lstrip(CONTINUATION_BYTES)])
    if not fits:
        raise _refusal(path, "it takes only ASCII text")


def check_edit(path: str, data: bytes, old_text: str, new_text: str) -> None:
    _check_start(path, data, len(data))
    if encoding_of(data) != "utf-8" or is_valid([data]):
        return
    if not (old_text + new_text).isascii():
        raise _refusal(path, "only ASCII text can be replaced or put in")
    old = old_text.encode().replace(b"\r\n", b"\n")
    if old and old[0] >= LOWEST_TRAIL_BYTE:
        lines = data.replace(b"\r\n", b"\n")
        if (at := lines.find(old)) > 0 and lines[at - 1] >= 0x80:
            raise _refusal(path, "old_text may not start right after a byte above 127: the two may be one character")
