"""toolring check."""

import dataclasses
import json
import os
import sys
from contextlib import nullcontext

import click

from .._util.jsontext import counted
from ..errors import ConfigError
from ..messages import Reply
from ..transcripts.check import Finding
from ..transcripts.check.review import review
from ..transcripts.files import File
from .inputs import json_file
from .sessions import stored_session
from .settings import json_option, store_option
from .terminal import plain, say, show, show_json

EPILOG = """FILE is a message list, a request body or JSON Lines: of Anthropic, OpenAI, Gemini, Pydantic AI, LangChain
or the Vercel AI SDK, or a log of Claude Code or Codex. Give - for standard input. A file wins over a session of the
same name. --json prints [{rule, severity, index, position, message, api_error, cure}].

\b
Errors, and what --fix does:
  misspelt-id          Corrects a result's id, if only one call can be meant.
  missing-result       Adds a result that says that the outcome is unknown.
  orphaned-result      Makes a result with no call labelled user text.
  repeated-result      Removes an exact repeat, and makes any other text.
  misplaced-result     Moves the result to its call.
  text-before-results  Puts the results first.
  misplaced-call       Makes a call outside an assistant message text.
  repeated-call-id     Renames the call and its result.
  bad-call-id          The same, for an id that is missing or not allowed.
  bad-name             Replaces characters that the API refuses with _.
  bad-arguments        Converts them, or keeps them as invalid_arguments.
  bad-result           Makes it JSON text, or wraps it in an object.
  empty-content, empty-result, empty-calls
                       Removes what is empty, or fills in a placeholder.
  broken-text          Replaces half of a surrogate pair with U+FFFD.

\b
Warnings, which --fix leaves:
  split-results        One reply's results are in several messages, which
                       discourages parallel calls.
  broken-line          A line of a log is no whole record.
  repeated-call-id     Between Responses replies. Some servers refuse it.

A log's rewound turns and sub-agents are not judged. Gemini's rules cover only pairing, arguments and results."""


@click.command(epilog=EPILOG)
@click.argument("file", metavar="FILE|ID")
@click.option("--fix", is_flag=True, help="Print the conversation repaired. The findings go to standard error.")
@store_option
@json_option
@click.pass_context
def check(ctx: click.Context, file: str, fix: bool, store: str, as_json: bool) -> None:
    """Find what an API would refuse in a saved conversation, or in a stored session."""
    if fix:
        ctx.meta["json"] = False  # Standard output is for the conversation alone, even after an error.
    stored = _stored(file, store)
    with nullcontext(stored) if stored else json_file(file) as saved:
        findings, repaired = review(saved.conversation, saved.lines)

    as_data = [dataclasses.asdict(finding) for finding in findings]
    if fix:
        say(json.dumps(as_data, indent=2) if as_json else _report(findings, fixed=True))
        text = saved.rewritten(repaired)
        click.echo((plain(text) if sys.stdout.isatty() else text).encode(), nl=False)
        return
    if as_json:
        show_json(as_data)
    else:
        show(_report(findings, fixed=False))
    ctx.exit(int(any(finding.severity == "error" for finding in findings)))


def _stored(id: str, store: str) -> File | None:
    """The session's next request, in the form nearest to that of its latest model."""
    if id == "-" or os.path.lexists(id):
        return None
    try:
        session = stored_session(store, id)
    except ConfigError:  # Reading it as a file then says what is wrong.
        return None
    last = next((entry for entry in reversed(session.live_entries) if isinstance(entry, Reply)), None)
    body = session.export("openai-chat" if last and last.source.startswith("openai") else "anthropic")
    return File(json.dumps(body, ensure_ascii=False, indent=2) + "\n", body)


def _report(findings: list[Finding], *, fixed: bool) -> str:
    lines = []
    for finding in findings:
        lines.append(f"{finding.position}: {finding.severity}: {finding.message} [{finding.rule}]")
        if finding.api_error:
            lines.append(f"  API:  {finding.api_error}")
        lines.append(f"  Cure: {finding.cure}\n")
    errors = sum(finding.severity == "error" for finding in findings)
    summary = []
    if errors:
        repaired = f"Repaired {counted(errors, 'error')}."
        summary.append(repaired if fixed else f"{counted(errors, 'error')}. --fix prints the conversation repaired.")
    if warnings := len(findings) - errors:
        summary.append(f"{counted(warnings, 'warning')}{', left as is' if fixed else ''}.")
    return "\n".join([*lines, " ".join(summary) or "The conversation is valid."])
