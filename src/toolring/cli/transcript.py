"""The live transcript, on standard error."""

import sys
import textwrap
from collections.abc import Sequence

import click

from .._util import jsontext
from .._util.jsontext import counted, shorten, time_left
from ..entries import (
    Answered,
    CallDeferred,
    CallStarted,
    ChildEntry,
    Cleared,
    Compacted,
    Cut,
    Decided,
    Entry,
    LateResult,
    Steered,
    StepClosed,
    Stopped,
    unwrapped,
)
from ..entries.shown import was_changed
from ..events import Event, Progress, Retrying, StepStarted, TextDelta, ThinkingDelta
from ..messages import Call, Note, Reply, ToolResult
from ..shortening.previews import count_lines
from .situation import is_situation
from .terminal import say, styled

RESULT_LINES, LINE_WIDTH = 6, 160
BAR_WIDTH = 24


def spelt(call: Call, most: int | None = None) -> str:
    """A call as it would be written in Python. `most` bounds each argument."""
    values = {name: jsontext.dumps(value) for name, value in call.arguments.items()}
    cut = {name: f"{text[: most - 1]}…" if most and len(text) > most else text for name, text in values.items()}
    return f"{call.name}({', '.join(f'{name}={text}' for name, text in cut.items())})".replace("\n", "\\n")


class Transcript:
    def __init__(self, earlier: Sequence[Entry]) -> None:
        """Begin after these entries. The decisions and answers that came since the last run stopped are shown."""
        self._live = sys.stderr.isatty()
        self.streamed = False  # The latest reply's text is on the screen.
        self._mid_line = False
        self._status = ""
        self._note = ""  # The latest that came with progress.
        self._margin = ""  # What stands before each line of the child agent that is being shown.
        self._calls: dict[str, tuple[Call, str]] = {}  # By id: as the model wrote it, with the margin of its line.
        self._started: set[str] = set()
        news: list[Entry] = []
        for entry in earlier:
            if isinstance(reply := unwrapped(entry), Reply):
                margin = self._margin_of(entry) if isinstance(entry, ChildEntry) else ""
                self._calls |= {call.id: (call, margin) for call in reply.calls}
            if isinstance(entry, Decided | Answered):
                news.append(entry)
            elif isinstance(entry, Stopped | StepClosed):
                news = []
        for entry in news:
            self.show(entry)

    def show(self, event: Event) -> None:
        match event:
            case StepStarted():
                self.streamed = False
                self._set_status("waiting for the model…")
            case ThinkingDelta():
                self._set_status("thinking…")
            case TextDelta() if self._live and event.text:
                if not self._mid_line:
                    self.end_line()
                say(event.text, end="")
                self.streamed, self._mid_line = True, not event.text.endswith("\n")
            case Reply():
                if event.calls and event.text.strip() and (self._margin or not self.streamed):
                    self._line(event.text.strip())
                for call in event.calls:
                    self._calls[call.id] = call, self._margin
                    self._line(f"→ {spelt(call, LINE_WIDTH)}", "cyan")
            case CallStarted():
                self._start(event.call)
            case ToolResult(under_way=True):
                self._about(event.call_id, "is still under way, and the model goes on without it")
            case ToolResult():
                self._result(event)
            case Decided() if event.by or event.arguments is not None:
                how = (
                    "denied" if not event.approved else "approved" if event.arguments is None else "edited and approved"
                )
                self._about(event.call_id, f"was {how}" + (f" by {shorten(event.by, 64)}" if event.by else ""))
            case CallDeferred():
                self._about(event.call.id, f"waits for its result. {shorten(event.note, LINE_WIDTH)}".strip())
            case Answered():
                self._about(event.call_id, "was answered")
            case LateResult():
                self._result(event.result, f" ({shorten(event.result.call_id, 64)}, late)")
            case StepClosed() if event.trimmed:
                self._line(f"  ({counted(len(event.trimmed), 'long result')} trimmed for the model)", "dim")
            case Steered():
                self._line(f"» {shorten(event.prompt.text, RESULT_LINES * LINE_WIDTH)}", "bold")
            case Note() if not is_situation(event):
                self._line(f"! {shorten(event.text, LINE_WIDTH)}", "yellow")
            case Compacted():
                summed = f", {counted(event.dropped, 'message')} summarised" if event.summary else ""
                self._line(
                    f"! The window was nearly full: {counted(len(event.stubs), 'result')} cleared{summed}.", "dim"
                )
            case Cleared():
                self._line(f"! {counted(len(event.stubs), 'old result')} cleared, to cost less.", "dim")
            case Cut():
                self._line(
                    f"! Earlier {'images are' if event.images else 'thinking is'} left out: {event.reason}.", "dim"
                )
            case Retrying() if event.model:
                self._line(f"! {event.reason}. Falling back to {event.model}.", "yellow")
                self.streamed = False
            case Retrying() if self.streamed or event.seconds > 1:
                self._line(f"! {event.reason}. Trying again in {event.seconds:.0f} s.", "yellow")
                self.streamed = False
            case Progress():
                self._progress(event)
            case ChildEntry():
                self._child(event)

    def end_line(self) -> None:
        """Leave the cursor at the start of an empty line."""
        if self._status and self._live:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._status = ""
        if self._mid_line:
            say()
            self._mid_line = False

    def _line(self, text: str, style: str | None = None) -> None:
        self.end_line()
        say(textwrap.indent(text, self._margin), style)

    def _start(self, ran: Call) -> None:
        asked, _ = self._calls.get(ran.id, (ran, ""))
        if was_changed(asked, ran) or ran.id in self._started:
            how = "changed to" if was_changed(asked, ran) else "again as"
            self._line(f"→ {how} {spelt(ran, LINE_WIDTH)}", "yellow")
        self._started.add(ran.id)

    def _about(self, call_id: str, news: str) -> None:
        """Such entries are the session's own even for a child's call, so the margin comes from the call."""
        if call_id in self._calls:  # An answer outlives the undo of its call.
            call, margin = self._calls[call_id]
            self.end_line()
            say(f"{margin}· {shorten(call.name, 64)} ({shorten(call_id, 64)}) {news}", "yellow")

    def _margin_of(self, event: ChildEntry) -> str:
        """Children work side by side, so each line says whose it is."""
        call, margin = self._calls.get(event.call_id, (None, ""))
        return f"{margin}  [{shorten(call.name if call else 'agent', 24)}] "

    def _child(self, event: ChildEntry) -> None:
        self._margin = self._margin_of(event)
        try:
            self.show(event.entry)
        finally:
            self._margin = ""

    def _set_status(self, text: str) -> None:
        if self._live and text != self._status and not self._mid_line:
            click.echo("\r\x1b[K" + styled(shorten(text, 78), "dim"), err=True, nl=False)
            self._status = text

    def _result(self, result: ToolResult, remark: str = "") -> None:
        text = result.text.rstrip()
        lines = text[: RESULT_LINES * 1000].split("\n")[:RESULT_LINES]
        shown = [line if len(line) <= LINE_WIDTH else f"{line[: LINE_WIDTH - 1]}…" for line in lines]
        if count_lines(text) > len(lines):
            shown.append(f"… {counted(count_lines(text), 'line')}, {counted(len(text), 'character')} in all")
        if result.images:
            shown.append(counted(len(result.images), "image"))
        shown += [f"the PDF {document.name}" for document in result.documents]
        head = f"{'✗' if result.is_error else '←'} {shorten(result.name, 64)}{remark}:"
        body = f" {shown[0]}" if len(shown) == 1 else "".join(f"\n    {line.rstrip()}" for line in shown)
        self._line(head + body, "red" if result.is_error else "green")

    def _progress(self, event: Progress) -> None:
        share = min(max((event.done or 0) / event.total, 0), 1) if event.total else None
        left = "" if event.seconds_left is None else f", {time_left(event.seconds_left)}"
        if event.note and event.note != self._note:
            self._line(event.note)
            if not self._note:
                self._line("Meanwhile, toolring web has a recording to step through.")
            self._note = event.note
        if self._live:
            bar = "" if share is None else f" {'█' * round(share * BAR_WIDTH):░<{BAR_WIDTH}} {share:.0%}{left}"
            self._set_status(shorten(event.message, 78 - len(bar)) + bar)
        elif (text := event.message + ("" if share is None else f" {int(share * 5) * 20}%")) != self._status:
            self._line(text + left, "dim")
            self._status = text
