"""Files as text: reading a part in bounded memory, and saving in a file's own style."""

import codecs
import io
from collections.abc import Iterable
from typing import BinaryIO

from ..._util.disk import CHUNK
from ..._util.jsontext import counted
from ..._util.keys import real_keys
from ...errors import ToolError

SAMPLE = 65_536  # This many bytes are read to detect a file's encoding and line ends.
MOST_COUNTED = 50_000_000  # In bytes. A note on a larger file gives its size, and not its number of lines.
LARGEST_UTF16 = 50_000_000  # Bytes, since such a file is converted whole.
UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def first_lines(lines: Iterable[str], most: int, room: int) -> str:
    """Join at most `most` lines in `room` characters, and add a note that counts those left out."""
    shown, total = [], 0
    for total, line in enumerate(lines, 1):
        if total <= most and (room := room - len(line) - 1) >= 0:
            shown.append(line)
    if len(shown) < total:
        shown.append(f"[{total - len(shown):,} more, of {total:,}, are not shown.]")
    return "\n".join(shown)


def encoding_of(data: bytes) -> str:
    return UTF16.get(data[:2], "utf-8")


def as_utf8(data: bytes) -> bytes:
    """Convert UTF-16 to UTF-8, keeping its byte order mark. Any other data is returned as it is."""
    return data.decode(encoding_of(data), "replace").encode() if data[:2] in UTF16 else data


def is_text(data: bytes) -> bool:
    return b"\0" not in as_utf8(data[:SAMPLE])


def check_text(path: str, sample: bytes, size: int) -> None:
    if not is_text(sample):
        raise ToolError(
            f"{path} is binary ({counted(size, 'byte')}). "
            "Only text can be read or edited: UTF-8, or UTF-16 with a byte order mark."
        )


def is_valid(chunks: Iterable[bytes], encoding: str = "utf-8", *, whole: bool = True) -> bool:
    """Whether the chunks decode without error. With `whole=False`, they may end in the middle of a character."""
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in chunks:
            decoder.decode(chunk)
        decoder.decode(b"", final=whole)
    except UnicodeDecodeError:
        return False
    return True


def utf8_file(path: str, file: BinaryIO) -> BinaryIO:
    """Return a text file's content as a UTF-8 stream, positioned at its start. A binary file is refused."""
    size = file.seek(0, 2)
    file.seek(0)
    check_text(path, sample := file.read(SAMPLE), size)
    if sample[:2] in UTF16 and size > LARGEST_UTF16:
        raise ToolError(f"{path} is UTF-16 of over {LARGEST_UTF16:,} bytes. Ask the user to save it as UTF-8.")
    file.seek(0)
    return io.BytesIO(as_utf8(file.read())) if sample[:2] in UTF16 else file


def as_text(data: bytes) -> str:
    return as_utf8(data).decode("utf-8-sig", "replace").replace("\r\n", "\n")


def exact_text(data: bytes) -> str:
    """Decode without losing anything: the byte order mark and each CR stay, and stray bytes become surrogates."""
    return as_utf8(data).decode("utf-8", "surrogateescape")


def in_style_of(sample: bytes, text: str, *, appended: bool = False) -> bytes:
    """Encode `text` with the encoding, byte order mark and line ends of `sample`, which the model never sees."""
    old = as_utf8(sample)
    if "\r" not in text and 0 < old.count(b"\n") == old.count(b"\r\n"):
        text = text.replace("\n", "\r\n")
    if text and old.startswith(codecs.BOM_UTF8) and not appended:
        text = "\ufeff" + text.removeprefix("\ufeff")
    return text.encode(encoding_of(sample))


def count_lines(file: BinaryIO) -> int:
    file.seek(0)
    lines, last = 0, b"\n"
    while chunk := file.read(CHUNK):
        lines, last = lines + chunk.count(b"\n"), chunk[-1:]
    return lines + (last != b"\n")


def _seek_line(file: BinaryIO, number: int) -> None:
    file.seek(0)
    left = number - 1
    while left and (chunk := file.read(CHUNK)):
        if (held := chunk.count(b"\n")) >= left:
            file.seek(-len(chunk.split(b"\n", left)[-1]), 1)
            return
        left -= held


def _window(file: BinaryIO, column: int, size: int, keys: Iterable[str]) -> str:
    """Read at least `size` characters, if there are that many, starting at `column` of the file's current line."""
    text = io.TextIOWrapper(file, "utf-8-sig", "replace", newline="\n")
    left, passed = column - 1, ""
    while left:
        piece = text.readline(min(left, CHUNK))
        if piece[-1:] in ("", "\n"):
            raise ToolError("start_column is past the end of the line. Leave it out to read from the line's start.")
        left, passed = left - len(piece), (passed + piece)[-SAMPLE:]
    window = passed + text.read(2 * size)
    text.detach()
    for key in real_keys(keys) if passed else ():  # A key that is cut in two would not be masked later.
        window = window.replace(key, "*" * len(key))
    return window[len(passed) :].replace("\r\n", "\n")


def read_lines(file: BinaryIO, path: str, start: int, column: int, most: int, room: int, keys: Iterable[str]) -> str:
    """Read whole lines from line `start`, in at most `room` characters, and add notes on what is left out."""
    if not as_text(file.read(SAMPLE)):
        return "(The file is empty.)"
    size = file.seek(0, 2)
    start = max(count_lines(file) + start + 1 if start < 0 else start, 1)
    _seek_line(file, start)
    window = _window(file, column, room + 2, keys)
    if not window and column == 1:
        raise ToolError(f"start_line is past the end: {path} has {counted(count_lines(file), 'line')}.")
    *lines, last = window[:room].split("\n", min(most, room))
    if len(lines) < most and len(window) <= room:
        lines, shown = [*lines, last], window
    else:
        shown = "\n".join(lines) + "\n" if lines else last
    notes = ["[Bytes that are not UTF-8 are shown as \ufffd.]"] if "\ufffd" in shown else []
    if len(shown) < len(window):
        total = count_lines(file) if size <= MOST_COUNTED else None
        whole = counted(size, "byte") if total is None else counted(total, "line")
        end = start + len(lines) - 1
        part = f"Lines {start}-{end}" if lines else f"Only {room:,} characters of line {start}"
        onward = f"start_line={end + 1}" if lines else f"start_line={start}, start_column={column + room}"
        notes.append(f"[{part}, in a file of {whole}. Go on with {onward}.]")
    return "\n".join([shown.removesuffix("\n"), *notes]) if notes else shown
