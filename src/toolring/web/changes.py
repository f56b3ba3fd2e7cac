"""What past changes did to a file, virtual or real.

A real file's past is rebuilt from the file as it is now, so there is no diff once something else has changed it.
"""

from collections.abc import Sequence

from .._util.disk import reach, state_of
from .._util.jsontext import Json
from ..entries import Entry, Wiped
from ..entries.changes import Change, DiskChanged, DiskMoved, FileChanged, VirtualFiles, apply_change
from ..errors import ConfigError
from ..messages.documents import HEADER_BYTES, is_pdf
from ..toolbox.files.diffs import diff
from ..toolbox.files.text import exact_text
from .tables import changed_table

MOST_BYTES = 20_000_000  # Of a real file that is read for a diff.


class _NoDiff(Exception):
    """It says why, in words for the page."""


def describe(live: Sequence[Entry], first: int, last: int) -> Json:
    """Compare a file before the change at `first` with itself after the one at `last`. It may block.

    Where there is no diff to give, `diff` is a sentence that says why, and `is_note` is true.
    """
    earliest, latest = (live[first], live[last]) if first <= last < len(live) else (None, None)
    if not (isinstance(earliest, Change) and isinstance(latest, Change) and earliest.path == latest.path):
        raise ConfigError("Those are not changes to one file.")
    path = earliest.path
    try:
        old, new = _content(live, first, after=False), _content(live, last, after=True)
        if (old or b"") == (new or b""):
            raise _NoDiff(f"{path} is {'as it was before' if old else 'gone' if new is None else 'empty'}.")
        before, after = exact_text(old or b""), exact_text(new or b"")
        if "\0" in before + after or any(is_pdf(side[:HEADER_BYTES]) for side in (old, new) if side):
            raise _NoDiff(f"{path} is not text. It went from {len(old or b''):,} to {len(new or b''):,} bytes.")
    except _NoDiff as reason:
        return {"diff": str(reason), "is_note": True}
    table = changed_table(path, before, after) if before and after else None
    return {"diff": diff(path, None if old is None else before, after), "table": table}


def _content(live: Sequence[Entry], index: int, after: bool) -> bytes | None:
    """The file on one side of the change at `index`. None: it was not there."""
    change = live[index]
    if isinstance(change, FileChanged):
        content = virtual_files(live[: index + after]).get(change.path)
        return None if content is None else bytes(content)
    if isinstance(change, DiskMoved):
        raise _NoDiff(f"{change.path} was moved to {change.destination}.")
    assert isinstance(change, DiskChanged)
    state = change.after if after else change.before
    if state is None:
        return None
    if not state.startswith("file:"):
        raise _NoDiff(f"{change.path} is a link or a folder.")
    # The journal keeps only what each change replaced. So the file is read as it is now, and taken back from there.
    later, path = _history(change, live[index + 1 :])
    content = _read(change.folder, path) if path else b""
    for step in reversed(later if after else [change, *later]):
        if step.after in (None, state_of("file", [content])):  # Otherwise it was recorded, but never made.
            if step.rest is None:
                raise _NoDiff(f"{change.path} was too large for its old content to be kept.")
            content = content[: step.shared] + step.rest + content[len(content) - step.shared_end :]
    if state_of("file", [content]) != state:
        raise _NoDiff(f"{change.path} has been changed from outside this session since, so the diff cannot be rebuilt.")
    return content


def virtual_files(live: Sequence[Entry]) -> VirtualFiles:
    files = VirtualFiles()
    for entry in live:
        if isinstance(entry, Wiped):
            files = VirtualFiles()
        elif isinstance(entry, FileChanged):
            apply_change(files, entry)
    return files


def _history(change: DiskChanged, following: Sequence[Entry]) -> tuple[list[DiskChanged], str | None]:
    """The later changes to the same file, through its moves, and its path now. None: it was deleted."""
    later: list[DiskChanged] = []
    path = change.after and change.path
    for entry in following:
        if isinstance(entry, DiskChanged | DiskMoved) and (entry.folder, entry.path) == (change.folder, path):
            if isinstance(entry, DiskMoved):
                path = entry.destination
            else:
                later.append(entry)
                path = entry.after and path
    return later, path


def _read(folder: str, path: str) -> bytes:
    try:
        with reach(folder, path) as place:
            content = b"".join(place.chunks(MOST_BYTES + 1))
    except OSError as error:
        raise _NoDiff(f"{path} cannot be read now ({error.strerror}), so the diff cannot be rebuilt.") from error
    if len(content) > MOST_BYTES:
        raise _NoDiff(f"{path} is larger than the {MOST_BYTES // 10**6} MB that a diff is made for.")
    return content
