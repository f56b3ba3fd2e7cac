"""Taking back a turn's changes to real files."""

import errno
import itertools
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .._util.disk import Place, draft_name, reach
from ..entries.changes import Change, DiskChanged, DiskMoved, FileChanged
from ..errors import SessionError

OnDisk = DiskChanged | DiskMoved
Key = tuple[str, str]  # A real folder, or "" for the virtual files, and a path in it.

EDITED = "It has been changed since."
LASTING_ERRORS = (errno.EINVAL, errno.ELOOP, errno.ENAMETOOLONG)  # Any other may pass, as a full disk does.


@dataclass(frozen=True, slots=True)
class Restored:
    """Paths are relative to their folder, or absolute if the turn changed more than one folder."""

    restored: list[str]  # These are now as they were before the turn.
    kept: dict[str, str]  # These were left alone, each for its reason.


class _Kept(Exception):
    """A change cannot be taken back."""


def take_back(changes: Sequence[Change]) -> Restored:
    """Undo one turn's changes, given in the order in which they were made. It blocks.

    After a failure that may pass it raises SessionError, and another call goes on from where this one stopped.
    """
    on_disk = [change for change in changes if not isinstance(change, FileChanged)]
    for folder in {change.folder for change in on_disk}:
        _check_folder(folder)
    for change in on_disk:
        _remove_draft(change)
    reasons: dict[Key, str | None] = {key: None for change in changes for key in _keys(change)}
    for group in _groups(on_disk):
        for change in reversed(_with_appends_joined(_still_in_effect(group))):
            # A path's earliest change has the last word: it alone knows how the path began.
            reasons.update(dict.fromkeys(_keys(change), _attempt(change)))
    several = len({folder for folder, _ in reasons}) > 1
    named = {str(Path(*key)) if several else key[1]: reason for key, reason in reasons.items()}
    kept = {path: reason for path, reason in named.items() if reason}
    # A folder that stays because a file in it does needs no word of its own.
    holders = {folder for path in kept for folder in Path(path).parents}
    return Restored(
        [path for path in named if path not in kept],
        {path: reason for path, reason in kept.items() if Path(path) not in holders},
    )


def _keys(change: Change) -> list[Key]:
    if isinstance(change, FileChanged):
        return [("", change.path)]
    paths = (change.path, change.destination) if isinstance(change, DiskMoved) else (change.path,)
    return [(change.folder, path) for path in paths]


def _check_folder(folder: str) -> None:
    if os.path.realpath(folder) != folder or not os.path.isdir(folder):  # noqa: PTH112
        raise SessionError(
            f"The turn was not undone: the folder {folder} is no longer there. "
            "Bring it back, or make an empty one of that name, and undo again."
        )


def _remove_draft(change: OnDisk) -> None:
    if isinstance(change, DiskChanged) and change.draft:
        with suppress(OSError, ValueError), reach(change.folder, change.path) as place:
            place.beside(change.draft).remove()


def _state(folder: str, path: str) -> str | None:
    with suppress(FileNotFoundError), reach(folder, path) as place:
        return place.state()
    return None


def _above(key: Key) -> list[Key]:
    folder, path = key
    return [(folder, path[:at]) for at, character in enumerate(path) if character == "/"]


def _groups(changes: Sequence[OnDisk]) -> list[list[OnDisk]]:
    """The changes that depend on each other, in order: a move ties two paths, and a folder ties what is in it."""
    tied = {key: [key] for change in changes for key in _keys(change)}
    ties = [_keys(change) for change in changes if isinstance(change, DiskMoved)]
    ties += [[key, above] for key in tied for above in _above(key) if above in tied]
    for one, other in ties:
        if tied[one] is not tied[other]:
            smaller, larger = sorted((tied[one], tied[other]), key=len)
            larger += smaller
            tied.update(dict.fromkeys(smaller, larger))
    groups: dict[Key, list[OnDisk]] = {}
    for change in changes:
        groups.setdefault(tied[change.folder, change.path][0], []).append(change)
    return list(groups.values())


def _states(change: OnDisk) -> tuple[dict[Key, str | None], dict[Key, str | None]]:
    """Those of the change's paths, before it and after it."""
    key = change.folder, change.path
    if isinstance(change, DiskChanged):
        return {key: change.before}, {key: change.after}
    destination = change.folder, change.destination
    return {key: change.state, destination: None}, {key: None, destination: change.state}


def _still_in_effect(group: list[OnDisk]) -> list[OnDisk]:
    """Without the last changes, if the paths are as they were before those: an earlier undo got that far.

    Otherwise a second undo could take a file that was moved back for a later one that had its name and
    its bytes, and delete the only copy.
    """
    began = {key: state for change in reversed(group) for key, state in _states(change)[0].items()}
    now: dict[Key, str | None] = {}
    try:
        for key in sorted(began):  # A folder comes before what is in it.
            reachable = all(now.get(above, "folder") == "folder" for above in _above(key))
            now[key] = _state(*key) if reachable else None
    except (OSError, ValueError):
        return group  # Taking them back meets the same error, and reports it.
    differing = {key for key in began if began[key] != now[key]}

    def pass_through(states: dict[Key, str | None]) -> None:
        differing.difference_update(states)
        differing.update(key for key in states if states[key] != now[key])

    for number, change in enumerate(group):
        before, after = _states(change)
        pass_through(before)
        if not differing:
            return group[:number]
        pass_through(after)
    return group


def _with_appends_joined(changes: list[OnDisk]) -> list[OnDisk]:
    """So that a file is not written again for each. An append joins only if the next proves that it was made."""
    joined: list[OnDisk | None] = []
    latest: dict[Key, list[int]] = {}  # The places in `joined` of each path's changes.
    for change in changes:
        places = latest.setdefault((change.folder, change.path), [])
        if len(places) >= 2 and _leads_to(middle := joined[places[-1]], change):
            first = joined[places[-2]]
            if isinstance(first, DiskChanged) and isinstance(middle, DiskChanged) and _leads_to(first, middle):
                joined[places[-2]] = replace(first, after=middle.after)
                joined[places.pop()] = None
        for key in _keys(change):
            latest.setdefault(key, []).append(len(joined))
        joined.append(change)
    return [change for change in joined if change]


def _leads_to(append: OnDisk | None, following: OnDisk) -> bool:
    if not (isinstance(append, DiskChanged) and isinstance(following, DiskChanged)):
        return False
    return append.is_append and append.after == following.before


def _attempt(change: OnDisk) -> str | None:
    """Take one change back, or say why that can never be done."""
    try:
        if isinstance(change, DiskMoved):
            _move_back(change)
        else:
            with reach(change.folder, change.path) as place:
                _put_back(change, place)
    except _Kept as kept:
        return str(kept)
    except FileNotFoundError:
        _check_folder(change.folder)
        never_there = isinstance(change, DiskChanged) and change.before is None
        return None if never_there else "Its folder has been removed since."
    except NotADirectoryError:
        return "A link or a file has taken the place of its folder."
    except ValueError as error:
        return f"It could not be restored: {error}."
    except OSError as error:
        if error.errno in LASTING_ERRORS:
            return f"It could not be restored: {error.strerror}."
        raise SessionError(
            f"The turn was not undone: {Path(change.folder, change.path)} could not be restored "
            f"({error.strerror or error}). Other files may be back already. Put that right, and undo again."
        ) from error
    return None


def _move_back(change: DiskMoved) -> None:
    states = _state(change.folder, change.path), _state(change.folder, change.destination)
    if states == (None, change.state):
        with reach(change.folder, change.destination) as place, reach(change.folder, change.path) as home:
            home.check_unchanged(None)
            place.move_to(home)
    elif states != (change.state, None):
        raise _Kept(f"{change.path} was moved to {change.destination}, and one of them has changed since.")


def _put_back(change: DiskChanged, place: Place) -> None:
    seen, state = place.status(), place.state()
    if state == change.before:  # It was never made, or has been taken back already.
        return
    if state != change.after:
        raise _Kept(EDITED if seen else "It has been deleted since.")
    if change.rest is None:
        raise _Kept("Its old content was too large to keep.")
    if change.before is None:
        if state == "folder" and place.children():
            raise _Kept("The folder is not empty.")
        place.check_unchanged(seen)
        place.remove()
    elif change.before == "folder":
        place.make_folder(change.mode)
    elif change.before.startswith("link:"):
        place.make_link(change.rest)
    else:
        head = place.chunks(change.shared) if change.shared else ()
        tail = place.chunks(change.shared_end, seen.st_size - change.shared_end) if seen and change.shared_end else ()
        place.save(itertools.chain(head, [change.rest], tail), seen, change.draft or draft_name(), change.mode)
