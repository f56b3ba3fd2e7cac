"""From figures to targets, tables and the docs page."""

import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import chart
from lineup import CLIENTS, HERE

PAGE = HERE.parent / "docs" / "benchmarks.md"
CHART = PAGE.parent / "images" / "benchmarks.svg"
REGION = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- /figures -->)", re.DOTALL)


class Measure(NamedTuple):
    """A figure that every peer has, and the most that ours may be of the best peer's."""

    title: str
    trial: str
    key: str
    form: str
    most: float


MEASURES = (
    Measure("Bill, 10 turns", "bills", "dollars_10", "${:.3f}", 0.6),
    Measure("Bill, 40 turns", "bills", "dollars_40", "${:.2f}", 0.36),
    Measure("Start-up", "start", "start_s", "{:.2f} s", 0.3),
    Measure("CPU a step, 20 steps", "steps", "ms_20", "{:.2f} ms", 0.5),
    Measure("CPU a step, 200 steps", "steps", "ms_200", "{:.2f} ms", 0.2),
)
CROWD_TIMES, CROWD_MEGABYTES = 3, 300
STORED_THREADS, STORED_MEGABYTES = 100, 1000
LONG_GROWTH = 1.2  # No growth, with room for the noise in a difference of two timings.


class Target(NamedTuple):
    title: str
    against: str
    found: str
    wanted: str
    met: bool


def ratio(title: str, against: str, found: float, most: float) -> Target:
    return Target(title, against, f"{found:.2f}x", f"at most {most}x", found <= most)


def stored_targets(figures: dict) -> Iterator[Target]:
    ours = figures["ours"]
    if peer := figures.get("pydantic_agent"):
        for title, key in (("time", "seconds"), ("CPU", "cpu_s")):
            yield ratio(f"10,000 stored: {title}", CLIENTS["pydantic_agent"].label, ours[key] / peer[key], 1)
    threads, peak = ours["threads"], ours["megabytes"]
    yield Target("10,000 stored: threads", "", str(threads), f"under {STORED_THREADS}", threads < STORED_THREADS)
    yield Target("10,000 stored: memory", "", f"{peak:.0f} MB", f"under {STORED_MEGABYTES} MB", peak < STORED_MEGABYTES)
    yield Target("10,000 stored: failed or mixed up", "", str(ours["wrong"]), "0", not ours["wrong"])


def targets(results: dict) -> Iterator[Target]:
    if ours := results.get("faults", {}).get("ours"):
        yield Target("Fault cases passed", "", str(ours["passed"]), f"all {ours['tried']}", not ours["failed"])
    for measure in MEASURES:
        values = {name: figures[measure.key] for name, figures in results.get(measure.trial, {}).items()}
        billed = measure.trial == "bills"
        if peers := [name for name in values if name != "ours" and (CLIENTS[name].caches or not billed)]:
            best = min(peers, key=values.get)
            yield ratio(measure.title, CLIENTS[best].label, values["ours"] / values[best], measure.most)
    if ours := results.get("crowd", {}).get("ours"):
        yield ratio("1,000 at once: time", "one alone", ours["together_s"] / ours["alone_s"], CROWD_TIMES)
        peak = ours["megabytes"]
        yield Target(
            "1,000 at once: memory", "", f"{peak:.0f} MB", f"under {CROWD_MEGABYTES} MB", peak < CROWD_MEGABYTES
        )
        yield Target("1,000 at once: failed or mixed up", "", str(ours["wrong"]), "0", not ours["wrong"])
    if "stored" in results:
        yield from stored_targets(results["stored"])
    if long := results.get("long"):
        early, late = (long["ours"][key] - long["bytes_only"][key] for key in ("early_ms", "late_ms"))
        yield ratio("2,000 steps: CPU a step beyond sending", "the first 200 steps", late / early, LONG_GROWTH)


def table(head: list[str], rows: list[list[str]]) -> str:
    """Markdown, padded so that it also reads in a terminal."""
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    lines = [head, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def tables(results: dict) -> Iterator[str]:
    if rows := [[*target[:4], "yes" if target.met else "**no**"] for target in targets(results)]:
        yield table(["Measure", "Against", "toolring", "Target", "Met"], rows)
    columns = [("Fault cases", "faults", "{passed} of {tried}")]
    columns += [(m.title, m.trial, m.form.replace("{", "{" + m.key)) for m in MEASURES]
    if columns := [column for column in columns if column[1] in results]:
        rows = [
            [f"{CLIENTS[name].label} {version}"]
            + [form.format(**results[trial][name]) if name in results[trial] else "" for _, trial, form in columns]
            for name, version in results["versions"].items()
        ]
        yield table(["Client", *(title for title, _, _ in columns)], rows)
    if "crowd" in results:
        cells = "{alone_s:.2f} s|{together_s:.2f} s|{cpu_s:.2f} s|{server_cpu_s:.2f} s|{megabytes:.0f} MB|{wrong}"
        rows = [[CLIENTS[name].label, *cells.format(**found).split("|")] for name, found in results["crowd"].items()]
        yield table(["Conversations", "One alone", "1,000 at once", "CPU", "Server's CPU", "Memory", "Wrong"], rows)
    if "stored" in results:
        labels = {"ours": "toolring, in SQLite", "pydantic_agent": "Pydantic AI, in memory"}
        cells = "{seconds:.0f} s|{cpu_s:.0f} s|{threads}|{megabytes:.0f} MB|{stall_s:.2f} s|{wrong}"
        rows = [[labels[name], *cells.format(**found).split("|")] for name, found in results["stored"].items()]
        yield table(["10,000 at once", "Time", "CPU", "Threads", "Memory", "Longest stall", "Wrong"], rows)
    if "long" in results:
        labels = {"ours": "toolring, in SQLite", "bytes_only": "Only sending the bytes"}
        rows = [[labels[name], *(f"{ms:.2f} ms" for ms in found.values())] for name, found in results["long"].items()]
        yield table(["CPU a step, of 2,000", "First 200 steps", "Last 200 steps"], rows)


def markdown(results: dict) -> str:
    return "\n\n".join([*tables(results), results["machine"]])


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    gibibytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"Measured on {named[1] if named else platform.machine()}, {os.cpu_count()} cores, {gibibytes:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}. Five-minute load average: {os.getloadavg()[1]:.1f}."
    )


def publish(results: dict) -> None:
    timed = list(results["bills"])
    faults = [results["faults"][name] for name in timed]
    shares = [(f["passed"] / f["tried"], f"{f['passed']} of {f['tried']}") for f in faults]
    panels = [chart.Panel("Fault cases passed", "more is better", shares)]
    for measure in MEASURES:
        values = [results[measure.trial][name][measure.key] for name in timed]
        note = "simulated, less is better" if measure.trial == "bills" else "less is better"
        panels.append(chart.Panel(measure.title, note, [(value, measure.form.format(value)) for value in values]))
    CHART.write_text(chart.svg([CLIENTS[name].label for name in timed], panels), encoding="utf-8")
    page = REGION.sub(lambda _: f"\n{markdown(results)}\n\n", PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8")
