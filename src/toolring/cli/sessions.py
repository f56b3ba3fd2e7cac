"""The commands that work on stored sessions."""

from contextlib import AsyncExitStack, suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from .._util.home import default_store
from .._util.jsontext import shorten
from .._util.loops import wait_for
from ..entries.undo import Undo
from ..errors import ConfigError, SessionError
from ..session import Session
from ..stores import MemoryStore, Store, open_store, shown_store
from ..transcripts.export import FORMATS
from . import terminal
from .settings import json_option, store_option
from .terminal import say, show_json
from .transcript import spelt

MOST_ROWS = 10_000  # What `Session.find` gives at once.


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


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--limit", type=click.IntRange(1, MOST_ROWS), metavar="N", help="List only the latest N.")
@store_option
@json_option
def sessions(words: tuple[str, ...], limit: int | None, store: str, as_json: bool) -> None:
    """List the sessions, the latest first: all, or those whose prompts hold every word of TEXT."""
    opened, text = existing_store(store), " ".join(words)
    found = page = Session.find(opened, text=text, limit=limit or MOST_ROWS)
    while limit is None and len(page) == MOST_ROWS:
        page = Session.find(opened, text=text, limit=MOST_ROWS, offset=len(found))
        found = found + page
    rows = [(one, datetime.fromtimestamp(one.updated).astimezone()) for one in found]
    if as_json:
        show_json([asdict(one) | {"updated": at.isoformat(timespec="seconds")} for one, at in rows])
        return
    width = max((len(one.id) for one in found), default=0)
    for one, at in rows:
        mark = "[waits] " if one.waiting else ""
        mark += f"[fork of {one.parent}] " if one.parent else ""
        terminal.show(f"{one.id:<{width}}  {at:%Y-%m-%d %H:%M}  {mark}{shorten(one.title, 70)}")
    if not found:
        say("No session's prompts hold those words." if words else "There are no sessions yet.")


@click.command()
@click.argument("id")
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), help="[markdown]")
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
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@store_option
def delete(ids: tuple[str, ...], store: str) -> None:
    """Delete sessions for good."""
    opened, ids = existing_store(store), tuple(dict.fromkeys(ids))
    _require(opened, ids)

    async def remove() -> None:  # Without opening them, so that a damaged session can go too.
        async with AsyncExitStack() as claims:
            for id in ids:
                await claims.enter_async_context(opened.claim(id))
            await opened.delete(*ids)

    wait_for(remove())
    say(f"Deleted {', '.join(ids)}.")
