"""`toolring cost FOLDER`: what the logs of other programs have cost."""

from collections.abc import Iterator, Sequence

from .._util.jsontext import counted
from ..billing.bill import money, total_to_show
from ..pricing.prices import HOW_TO_GIVE
from ..transcripts.folder_bill import FolderBill, SessionCost
from .tables import MOST_ROWS, show_causes, show_table
from .terminal import show

MOST_NOTES = 3
MOST_AGENTS = 3  # Under each session.


def show_folder_bill(bill: FolderBill, by: str | None, every_row: bool) -> None:
    requests = counted(sum(one.requests for one in bill.sessions), "request")
    amount = money(total_to_show(bill.total, bill.left_out), bill.known_total)
    show(f"Total: {amount} for {requests} in {counted(len(bill.sessions), 'session')}", "bold")
    show(f"{bill.usage.input_tokens:,} tokens in; {bill.usage.output_tokens:,} out")
    if bill.is_estimate:
        show("This is partly an estimate, at four bytes a token: some files have no usage.", "yellow")
    if bill.unpriced:
        show(f"The price of {', '.join(bill.unpriced)} is unknown. {HOW_TO_GIVE}", "yellow")
    for note in bill.left_out if every_row else bill.left_out[:MOST_NOTES]:
        show(note, "yellow")
    if len(bill.left_out) > MOST_NOTES and not every_row:
        show(f"… and {len(bill.left_out) - MOST_NOTES:,} more such notes; --all shows each.", "dim")
    if by in ("day", "model"):
        groups = sorted(bill.groups, key=lambda one: one.key) if by == "day" else bill.groups
        rows = [(g.key, g.requests, g.usage.input_tokens, money(g.dollars, g.known_dollars)) for g in groups]
        show_table((by.capitalize(), "requests", "tokens in", "cost"), rows, 1, every_row or by == "day")
    if by in (None, "session"):
        shown = bill.sessions if every_row else bill.sessions[:MOST_ROWS]
        sessions = [row for session in shown for row in _rows(session, every_row)]
        count = len(sessions) + len(bill.sessions) - len(shown)
        show_table(("Log", "first prompt", "requests", "tokens in", "cost"), sessions, 2, True, count)
    if by in (None, "tool"):
        tools = [(t.tool, t.results, t.billed_tokens, money(t.dollars, t.known_dollars)) for t in bill.tools]
        show_table(("Tool (estimated)", "results", "billed", "cost"), tools, 1, every_row)
    if by is None:
        results = [(r.label or r.tool, r.tokens, r.resends, money(r.dollars, r.known_dollars)) for r in bill.results]
        show_table(("Result (estimated)", "tokens", "resends", "cost"), results, 1, every_row)
        show_causes(bill.causes, total_to_show(bill.total, bill.left_out), every_row)


def _rows(session: SessionCost, every_row: bool) -> Iterator[Sequence[object]]:
    agents = session.agents if every_row else session.agents[:MOST_AGENTS]
    for name, one in [(session.id, session), *((f"└ {agent.id}", agent) for agent in agents)]:
        yield name, one.title, one.requests, one.usage.input_tokens, money(one.total, one.known_total)
    if more := len(session.agents) - len(agents):
        yield f"└ and {more:,} more", "", "", "", ""
