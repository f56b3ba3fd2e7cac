"""The commands that work on stored sessions."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from .._util.home import default_store
from .._util.jsontext import counted, shorten
from .._util.loops import wait_for
from ..billing.bill import money
from ..entries.undo import Undo
from ..errors import ConfigError, SessionBusy, SessionError
from ..session import Session
from ..stores import Listing, MemoryStore, Store, open_store, shown_store
from ..transcripts.export import FORMATS
from . import terminal
from .filters import label_option, time_option
from .settings import json_option, store_option
from .terminal import say, show_json
from .transcript import spelt

MOST_ROWS = 10_000  # What `Session.find` gives at once.
IDS_AT_ONCE = 500  # And how many ids it takes.


def existing_store(store: str) -> Store:
    """Looking at a store does not create it."""
    if "://" in store or Path(store).expanduser().exists():
        return open_store(store)
    if store != default_store():
        raise ConfigError(f"There is no store at {store}.")
    return MemoryStore()


def stored_session(store: str, id: str) -> Session:
    session = Session.open(existing_store(store), id)
    if not session.entries:
        raise _no_such(id)
    return session


def _ids_in(store: Store) -> list[str]:
    """The latest first."""
    return [listing.id for listing in wait_for(store.sessions())]


def _require(store: Store, ids: tuple[str, ...]) -> None:
    """Look these sessions up one by one, since a list of all of them takes as long as the store is large."""
    for id in ids:
        # A session that cannot be read is there. If the store itself is at fault, its next use says so.
        with suppress(SessionError):
            if not (id and id.isprintable() and wait_for(store.read(id))):
                raise _no_such(id)


def _no_such(id: str) -> ConfigError:
    return ConfigError(f"There is no session {id}. `toolring sessions` lists them.")


def _find_all(store: Store, **which: Any) -> list[Listing]:
    found: list[Listing] = []
    while len(page := Session.find(store, limit=MOST_ROWS, offset=len(found), **which)) == MOST_ROWS:
        found += page
    return list({one.id: one for one in found + page}.values())  # One that is written meanwhile shifts the pages.


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@label_option("Only those with this label.")
@time_option("--before", "Only those last written before this day or time.")
@time_option("--after", "Only those last written since this day or time.")
@click.option("--failed", metavar="TOOL", help="Only those in which a call of this tool failed.")
@click.option(
    "--order", type=click.Choice(["updated", "cost"]), default="updated", help="The latest or the dearest first."
)
@click.option("--limit", type=click.IntRange(1, MOST_ROWS), metavar="N", help="List only the first N.")
@store_option
@json_option
def sessions(words: tuple[str, ...], limit: int | None, store: str, as_json: bool, **which: Any) -> None:
    """List the sessions, the latest first: all, or those whose prompts hold every word of TEXT.

    --json gives id, updated, title, waiting, parent, labels, dollars and known_dollars.
    """
    opened, which = existing_store(store), which | {"text": " ".join(words)}
    found = Session.find(opened, limit=limit, **which) if limit else _find_all(opened, **which)
    rows = [(one, datetime.fromtimestamp(one.updated).astimezone()) for one in found]
    if as_json:
        show_json([asdict(one) | {"updated": at.isoformat(timespec="seconds")} for one, at in rows])
        return
    width = max((len(one.id) for one in found), default=0)
    for one, at in rows:
        mark = "[waits] " if one.waiting else ""
        mark += f"[fork of {one.parent}] " if one.parent else ""
        mark += "".join(f"[{key}={value}] " for key, value in one.labels.items())
        cost = f"{money(one.dollars):>9}  " if which["order"] == "cost" else ""
        terminal.show(f"{one.id:<{width}}  {at:%Y-%m-%d %H:%M}  {cost}{mark}{shorten(one.title, 70)}")
    if found:
        return
    if any(which[name] for name in ("labels", "before", "after", "failed")):
        say("No session matches.")
    else:
        say("No session's prompts hold those words." if words else "There are no sessions yet.")


@click.command()
@click.argument("id")
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), help="The form to print. [markdown]")
@store_option
@json_option
def show(id: str, format: str | None, store: str, as_json: bool) -> None:
    """Print a session's conversation."""
    exported = stored_session(store, id).export(format or ("anthropic" if as_json else "markdown"))
    if as_json or not isinstance(exported, str):
        show_json(exported)
    else:
        terminal.show(exported.rstrip("\n"))


@click.command()
@click.argument("id")
@store_option
@json_option
def undo(id: str, store: str, as_json: bool) -> None:
    """Take back a session's latest turn, files and conversation together."""
    undone = stored_session(store, id).undo()
    if as_json:
        show_json(asdict(undone) if undone else None)
    else:
        report_undo(undone)


@click.command()
@click.argument("id")
@store_option
@json_option
def redo(id: str, store: str, as_json: bool) -> None:
    """Take back a session's latest undo, if nothing came after it."""
    redone = stored_session(store, id).redo()
    if as_json:
        show_json(asdict(redone) if redone else None)
    else:
        report_redo(redone)


def report_redo(redone: Undo | None) -> None:
    if redone is None:
        terminal.show("There is nothing to redo.")
        return
    terminal.show("Wiped again." if redone.prompt is None else f"Brought back: {shorten(redone.prompt, 100)}")
    for path in redone.restored:
        terminal.show(f"  restored {path}")
    for path, reason in redone.kept.items():
        terminal.show(f"  left alone {path}: {reason}", "yellow")


def report_undo(undone: Undo | None) -> None:
    if undone is None:
        terminal.show("There is nothing to undo.")
        return
    terminal.show("Took back the wipe." if undone.prompt is None else f"Took back: {shorten(undone.prompt, 100)}")
    for path in undone.restored:
        terminal.show(f"  reverted {path}")
    for path, reason in undone.kept.items():
        terminal.show(f"  left alone {path}: {reason}", "yellow")
    for call in undone.effects:
        terminal.show(f"  cannot take back whatever this did: {spelt(call, 60)}", "yellow")


@click.command()
@click.argument("id")
@click.argument("new_id", required=False)
@store_option
def fork(id: str, new_id: str | None, store: str) -> None:
    """Branch a session, and print the new one's id."""
    terminal.show(stored_session(store, id).fork(new_id).id)


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Copy every session.")
@store_option
@click.option("--to", metavar="STORE", required=True, help="A SQLite file or a postgresql:// URL.")
@click.pass_context
def copy(ctx: click.Context, ids: tuple[str, ...], everything: bool, store: str, to: str) -> None:
    """Copy sessions to another store, and print their ids. None is overwritten."""
    if bool(ids) == everything:
        raise click.UsageError("Name the sessions to copy, or give --all.")
    source = existing_store(store)
    _require(source, ids)
    target = open_store(to)
    taken = set(_ids_in(target))
    wanted = dict.fromkeys(ids or reversed(_ids_in(source)))  # So that they list in the same order.
    for id in wanted:
        if id in taken:
            say(f"warning: {id} was not copied: {shown_store(to)} already has a session of that id.", "yellow")
        else:
            terminal.show(Session.open(source, id).copy_to(target).id)
    if not wanted:
        say("There are no sessions yet.")
    ctx.exit(int(not taken.isdisjoint(wanted)))


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@label_option("Delete the sessions with this label.")
@time_option("--before", "Delete the sessions last written before this day or time.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@store_option
@click.pass_context
def delete(
    ctx: click.Context, ids: tuple[str, ...], labels: dict[str, str], before: float | None, yes: bool, store: str
) -> None:
    """Delete sessions for good: those named, or those that meet every --label and --before."""
    if bool(ids) == (bool(labels) or before is not None):
        raise click.UsageError("Either name the sessions to delete, or give --label or --before.")
    opened = existing_store(store)
    if ids:
        _require(opened, ids := tuple(dict.fromkeys(ids)))
        wait_for(_delete_named(opened, ids))
        say(f"Deleted {', '.join(ids)}.")
        return
    if not (matching := [one.id for one in _find_all(opened, labels=labels, before=before)]):
        say("No session matches, so 0 were deleted.")
        return
    if not (yes or _confirmed(f"Delete {counted(len(matching), 'session')} for good?")):
        say("Nothing was deleted. With --yes it does not ask.")
        ctx.exit(1)
    deleted, busy = wait_for(_delete_matching(opened, matching, labels, before))
    say(f"Deleted {counted(deleted, 'session')}.")
    if busy:
        names = shorten(", ".join(busy), 200)
        raise SessionBusy(f"Left {counted(len(busy), 'session')} in use by a run: {names}. Delete again later.")


def _confirmed(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:  # Ctrl-C, or there is nobody to answer.
        say("")
        return False


# Sessions are deleted without opening them, so that a damaged one can go too.


async def _delete_named(store: Store, ids: Sequence[str]) -> None:
    async with AsyncExitStack() as claims:
        for id in ids:
            await claims.enter_async_context(store.claim(id))
        await store.delete(*ids)


async def _delete_matching(
    store: Store, ids: Sequence[str], labels: dict[str, str], before: float | None
) -> tuple[int, list[str]]:
    """Returns how many were deleted, and the ids of those that were left because they are in use."""
    deleted, busy = 0, []
    for start in range(0, len(ids), IDS_AT_ONCE):
        async with AsyncExitStack() as claims:
            held = []
            for id in ids[start : start + IDS_AT_ONCE]:
                try:
                    await claims.enter_async_context(store.claim(id))
                    held.append(id)
                except SessionBusy:
                    busy.append(id)
            # One may have gone on, or been given another label, while the user was being asked.
            still = await Session.afind(store, ids=held, labels=labels, before=before, limit=IDS_AT_ONCE)
            await store.delete(*(one.id for one in still))
            deleted += len(still)
    return deleted, busy
