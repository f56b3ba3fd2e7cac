"""From figures to targets, tables and the docs page."""

import json
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import chart
import many_jobs
import referee  # noqa: F401  (It puts the scripted server on the path.)
import shared_cache
from lineup import BASELINE, CLIENTS, HERE, TO_BEAT
from referee.recorded import READERS
from trials import REPEATABLE, TRIALS

PUBLISHED = HERE / "figures.json"
PAGE = HERE.parent / "docs" / "benchmarks.md"
CHART = PAGE.parent / "images" / "benchmarks.svg"
REGION = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- /figures -->)", re.DOTALL)


class Measure(NamedTuple):
    """A figure that peers have too, and the most that ours may be of the best peer's."""

    title: str
    trial: str
    key: str
    form: str
    most: float | None  # None: it has no target.


MEASURES = (
    Measure("Bill, best case", "best_case", "dollars", "${:.2f}", None),
    Measure("Start-up", "start", "start_s", "{:.2f} s", 0.15),
    Measure("CPU a step, 20 steps", "steps", "ms_20", "{:.2f} ms", 0.5),
    Measure("CPU a step, 200 steps", "steps", "ms_200", "{:.2f} ms", 0.2),
)
# Times the bill and the requests of caching alone. Short conversations have little to clear, and must only not lose.
LONG_CONVERSATION, MOST_IF_LONG, MOST_REQUESTS = 60, {"searches": 0.92, "rereads": 0.95}, 1.1
CROWD_TIMES, CROWD_MEGABYTES = 3, 300
STORED_THREADS, STORED_MEGABYTES = 100, 1000
LONG_GROWTH = 1.2  # No growth, with room for the noise in a difference of two timings.
BATCH_BILL, JOBS_GROWTH, JOBS_MEGABYTES = 0.55, 1.2, 1000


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


def jobs_targets(figures: dict) -> Iterator[Target]:
    for way, how in many_jobs.WAYS.items():
        killed, few, many = (figures["ours"][way][run] for run in ("killed", "few", "many"))
        faults = killed["repeated"] + killed["wrong"] + few["wrong"] + many["wrong"]
        yield Target(f"Jobs {how}: repeated effects, wrong answers", "", str(faults), "0", not faults)
        gap = killed["server_dollars"] - killed["dollars"]
        yield Target(f"Jobs {how}, killed: not in the bill", "the server's", f"${abs(gap):.2f}", "$0", abs(gap) < 1e-6)
        growth = many["cpu_s"] / many["jobs"] / (few["cpu_s"] / few["jobs"])
        yield ratio(f"20,000 jobs {how}: CPU a job", "2,000 jobs", growth, JOBS_GROWTH)
        peak, wanted = many["megabytes"], f"under {JOBS_MEGABYTES} MB"
        yield Target(f"20,000 jobs {how}: memory", "", f"{peak:.0f} MB", wanted, peak < JOBS_MEGABYTES)
    batch, direct = figures["ours"]["batch"]["killed"], figures["ours"]["direct"]["killed"]
    share = batch["server_dollars"] / (direct["server_dollars"] - direct["lost_dollars"])
    yield ratio("Jobs in batches, killed: bill", "directly, less its lost replies", share, BATCH_BILL)


def jobs_tables(figures: dict) -> Iterator[str]:
    ours = {how: figures["ours"][way] for way, how in many_jobs.WAYS.items()}
    cells = "{kills}|{repeated}|{unknown}|${dollars:.4f}|${server_dollars:.4f}|{lost}, for ${lost_dollars:.4f}"
    rows = [[f"toolring, {how}", *cells.format(**runs["killed"]).split("|")] for how, runs in ours.items()]
    head = ["2,000 jobs", "Kills", "Effects repeated", "Reported unknown", "Our bill", "The server's", "Replies lost"]
    yield table(head, rows)
    timed = [(f"toolring, {how}", runs[size]) for size in ("few", "many") for how, runs in ours.items()]
    if peer := figures.get("pydantic_agent"):
        timed.insert(2, ("Pydantic AI, in memory", peer))
    cells = "{jobs:,}|{seconds:.0f} s|{cpu_s:.1f} s|{megabytes:.0f} MB|{wrong}"
    rows = [[name, *cells.format(**found).split("|")] for name, found in timed]
    yield table(["With no kill", "Jobs", "Time", "CPU", "Memory", "Wrong"], rows)


def values_of(measure: Measure, results: dict) -> dict[str, float]:
    """By client, for those that have this figure."""
    return {name: found[measure.key] for name, found in results.get(measure.trial, {}).items() if measure.key in found}


def recorded_targets(figures: dict) -> Iterator[Target]:
    for title, found in figures.items():
        whole, ours = found[BASELINE], found["ours"]
        is_long = whole["requests"] >= LONG_CONVERSATION * found["conversations"]
        for reader in READERS:
            share = round(ours[reader]["dollars"] / whole["dollars"], 2)
            yield ratio(f"{title}, model {reader}", "Caching alone", share, MOST_IF_LONG[reader] if is_long else 1.0)
        most = max(bill["requests"] for bill in ours.values()) / whole["requests"]
        yield ratio(f"{title}, requests", "Caching alone", most, MOST_REQUESTS)


def targets(results: dict) -> Iterator[Target]:
    yield from recorded_targets(results.get("recorded", {}))
    if ours := results.get("faults", {}).get("ours"):
        yield Target("Fault cases passed", "", str(ours["passed"]), f"all {ours['tried']}", not ours["failed"])
    for measure in MEASURES:
        values = values_of(measure, results)
        if measure.most and (peers := [name for name in values if name != "ours"]):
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
    if "jobs" in results:
        yield from jobs_targets(results["jobs"])


def table(head: list[str], rows: list[list[str]]) -> str:
    """Markdown, padded so that it also reads in a terminal."""
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    lines = [head, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def recorded_table(figures: dict) -> str:
    def cell(bill: dict, whole: dict) -> str:
        return f"{bill['dollars'] / whole['dollars']:.2f}x, {bill['requests'] / whole['requests']:.2f}x the requests"

    rows = []
    for title, found in figures.items():
        whole = found[BASELINE]
        size = f"{title}. {found['conversations']} in {whole['requests']:,} requests, ${whole['dollars']:.2f}"
        for name in filter(found.__contains__, ("ours", TO_BEAT)):
            cells = [cell(found[name][reader], whole) for reader in READERS]
            worst = max(bill["worst"] for bill in found[name].values())
            rows.append([size if name == "ours" else "", CLIENTS[name].label, *cells, f"{worst:.2f}x"])
    head = ["Conversations, with caching alone", "Client", *(f"Model {reader}" for reader in READERS), "Worst one"]
    return table(head, rows)


def written(results: dict) -> Iterator[tuple[str, str, dict[str, tuple[float, str]]]]:
    """Each figure that clients share: its title, how to read it, and by client its value and how that is written."""
    if faults := results.get("faults"):
        shares = {name: (f["passed"] / f["tried"], f"{f['passed']} of {f['tried']}") for name, f in faults.items()}
        yield "Fault cases passed", "more is better", shares
    for measure in MEASURES:
        if values := values_of(measure, results):
            note = "simulated, less is better" if measure.trial == "best_case" else "less is better"
            yield measure.title, note, {name: (value, measure.form.format(value)) for name, value in values.items()}


def tables(results: dict) -> Iterator[str]:
    if "recorded" in results:
        yield recorded_table(results["recorded"])
    if rows := [[*target[:4], "yes" if target.met else "**no**"] for target in targets(results)]:
        yield table(["Measure", "Against", "toolring", "Target", "Met"], rows)
    if columns := list(written(results)):
        rows = [
            [f"{client.label} {results['versions'][name]}", *(cells.get(name, (0, ""))[1] for *_, cells in columns)]
            for name, client in CLIENTS.items()
            if any(name in cells for *_, cells in columns)
        ]
        yield table(["Client", *(title for title, _, _ in columns)], rows)
    if "shared_cache" in results:
        head = ["100 short conversations", "Before: no shared mark or key", "After: toolring", "Ratio"]
        yield table(head, shared_cache.rows(results["shared_cache"]))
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
    if "jobs" in results:
        yield from jobs_tables(results["jobs"])


def markdown(results: dict) -> str:
    loads = ", ".join(f"`{name}` {load:.1f}" for name, load in results["load"].items() if name not in REPEATABLE)
    return "\n\n".join([*tables(results), results["machine"] + (f" Load average: {loads}." if loads else "")])


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    gibibytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"Measured on {named[1] if named else platform.machine()}, {os.cpu_count()} cores, {gibibytes:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}."
    )


def merged(old: dict, new: dict) -> dict:
    """The published figures with a run's. A timed trial is replaced whole, since timings compare only within a run."""
    kept = [name for name in TRIALS if name in old and (name in REPEATABLE or old["machine"] == new["machine"])]
    results = {name: old[name] for name in kept} | new
    for name in ("versions", *REPEATABLE):
        results[name] = old.get(name, {}) | new.get(name, {})
    loads = old["load"] | new["load"]
    return results | {"load": {name: loads[name] for name in TRIALS if name in results and name in loads}}


def recorded_panels(results: dict, shown: list[str]) -> Iterator[chart.Panel]:
    """Of the first set of conversations."""
    title, found = next(iter(results["recorded"].items()))
    for reader in READERS:
        bills = {name: found[name][reader] for name in ("ours", TO_BEAT) if name in found} | {BASELINE: found[BASELINE]}
        bars = {name: (bill["dollars"], f"${bill['dollars']:.2f}") for name, bill in bills.items()}
        yield chart.Panel(f"Bill, model {reader}", f"{title}; simulated", [bars.get(name) for name in shown])


def publish(measured: dict) -> None:
    results = merged(json.loads(PUBLISHED.read_text()), measured)
    PUBLISHED.write_text(json.dumps(results, indent=1) + "\n")
    shown = [name for name in CLIENTS if name in results["best_case"]]
    panels = list(recorded_panels(results, shown))
    panels += [chart.Panel(title, note, [cells.get(name) for name in shown]) for title, note, cells in written(results)]
    CHART.write_text(
        chart.svg([CLIENTS[name].label for name in shown], panels),
        encoding="utf-8",
    )
    page = REGION.sub(lambda _: f"\n{markdown(results)}\n\n", PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8")
