"""Small bar charts in one SVG. It has a card of its own, so it reads on a page of any colour."""

from html import escape
from typing import NamedTuple

COLUMNS, MARGIN, LABELS, PANEL, BAR, ROW, HEAD = 3, 24, 168, 232, 146, 24, 50
STYLE = """
text { font: 13px system-ui, "Segoe UI", Helvetica, Arial, sans-serif; fill: #424a53 }
.card { fill: #ffffff; stroke: #d0d7de }
.bar { fill: #b6bfc9 }
.bar.ours { fill: #0969da }
text.ours { font-weight: bold; fill: #0969da }
.title { font-size: 14px; font-weight: bold; fill: #1f2328 }
.note { font-size: 12px; fill: #656d76 }
@media (prefers-color-scheme: dark) {
  text { fill: #c9d1d9 }
  .card { fill: #0d1117; stroke: #30363d }
  .bar { fill: #525c68 }
  .bar.ours, text.ours { fill: #58a6ff }
  .title { fill: #f0f6fc }
  .note { fill: #9198a1 }
}
"""


class Panel(NamedTuple):
    title: str
    note: str
    bars: list[tuple[float, str] | None]  # For each label that was measured: the value, and how it is written.


def text(x: float, y: float, words: str, kind: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{kind}">{escape(words)}</text>'


def svg(labels: list[str], panels: list[Panel]) -> str:
    """The first label is ours. Each panel has its own scale, from zero."""
    band = HEAD + ROW * len(labels) + MARGIN
    width, height = MARGIN + LABELS + COLUMNS * PANEL, MARGIN // 2 + band * -(-len(panels) // COLUMNS)
    summary = "; ".join(f"{panel.title}: {panel.bars[0][1]}" for panel in panels)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        f"<title>{escape(f'{labels[0]} beside its peers. {summary}')}</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="card" x="0.5" y="0.5" width="{width - 1}" height="{height - 1}" rx="8"/>',
    ]
    for place, panel in enumerate(panels):
        left, top = MARGIN + LABELS + place % COLUMNS * PANEL, MARGIN + place // COLUMNS * band
        parts += [text(left, top + 14, panel.title, "title"), text(left, top + 32, panel.note, "note")]
        longest = max(value for value, _ in filter(None, panel.bars))
        for row, (label, bar) in enumerate(zip(labels, panel.bars, strict=True)):
            y, kind = top + HEAD - 4 + row * ROW, "peer" if row else "ours"
            if place % COLUMNS == 0:
                parts.append(text(MARGIN, y + 13, label, kind))
            if bar is None:
                parts.append(text(left, y + 13, "not run", "note"))
                continue
            length, written = max(BAR * bar[0] / longest, 2), bar[1]
            parts.append(f'<rect class="bar {kind}" x="{left}" y="{y}" width="{length:.1f}" height="16" rx="2"/>')
            parts.append(text(left + length + 6, y + 13, written, kind))
    return "\n".join([*parts, "</svg>\n"])
