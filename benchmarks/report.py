"""From figures to tables. Run it to write the tables of docs/benchmarks.md again from figures.json."""

import json
import os
import platform
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import referee  # noqa: F401  (It puts the scripted server on the path.)
from lineup import BASELINE, CLIENTS, HERE, TO_BEAT
from many_jobs import WAYS
from referee.recorded import READERS
from trials import REPEATABLE

PUBLISHED = HERE / "figures.json"
PAGE = HERE.parent / "docs" / "benchmarks.md"
REGION = re.compile(r"^<!-- (\w+) -->\n.*?^<!-- /\1 -->$", re.DOTALL | re.MULTILINE)

# Times the bill and the requests of caching alone. Short conversations have little to clear, and must only not lose.
LONG_CONVERSATION, MOST_IF_LONG, MOST_REQUESTS = 60, {"searches": 0.92, "rereads": 0.95}, 1.1
# The last number is the most that ours may be of the best peer's.
OVERHEADS = (
    ("Start-up", "start", "start_s", "s", 0.15),
    ("CPU a step, 20 steps", "steps", "ms_20", "ms", 0.5),
    ("CPU a step, 200 steps", "steps", "ms_200", "ms", 0.2),
)
CROWD_TIMES, CROWD_MEGABYTES = 3, 300
STORED_THREADS, STORED_MEGABYTES = 100, 1000
LONG_GROWTH = 1.2  # No growth, with room for the noise in a difference of two timings.
BATCH_BILL, JOBS_GROWTH, JOBS_MEGABYTES = 0.55, 1.2, 1000


class Checked(NamedTuple):
    """A cell whose figure has a target."""

    text: str
    met: bool

    def __str__(self) -> str:
        return self.text if self.met else f"**{self.text} (missed)**"


Rows = Iterator[list[str | Checked]]


def ratio(found: float, most: float, figure: str = "") -> Checked:
    return Checked(f"{figure}, {found:.2f}x" if figure else f"{found:.2f}x", found <= most)


def beside(trial: dict, form: str) -> str:
    """The peers' figures, each with its name."""
    return "; ".join(f"{CLIENTS[name].label}: {form.format(**one)}" for name, one in trial.items() if name != "ours")


def recorded_rows(results: dict) -> Rows:
    for title, found in results.get("recorded", {}).items():
        whole = found[BASELINE]
        is_long = whole["requests"] >= LONG_CONVERSATION * found["conversations"]
        limits = [*(MOST_IF_LONG[reader] if is_long else 1.0 for reader in READERS), MOST_REQUESTS]
        for name in filter(found.__contains__, ("ours", TO_BEAT)):
            bills = [found[name][reader] for reader in READERS]
            shares = [round(bill["dollars"] / whole["dollars"], 2) for bill in bills]
            shares.append(max(bill["requests"] for bill in bills) / whole["requests"])
            label, worst = CLIENTS[name].label, f"{max(bill['worst'] for bill in bills):.2f}x"
            if name == "ours":
                size = f"{title} ({found['conversations']}, ${whole['dollars']:.2f})"
                yield [size, label, *map(ratio, shares, limits), worst, ", ".join(f"{most}x" for most in limits)]
            else:
                yield ["", label, *(f"{share:.2f}x" for share in shares), worst, ""]


def client_rows(results: dict) -> Rows:
    for name, client in CLIENTS.items():
        faults, bill = (results.get(trial, {}).get(name) for trial in ("faults", "best_case"))
        passed = "{passed} of {tried}".format(**faults) if faults else ""
        if faults or bill:
            yield [
                f"{client.label} {results['versions'][name]}",
                Checked(passed, not faults["failed"]) if faults and name == "ours" else passed,
                f"${bill['dollars']:.2f}" if bill else "",
            ]


def shared_cache_rows(results: dict) -> Rows:
    for model, bill in results.get("shared_cache", {}).get("ours", {}).items():
        yield [f"`{model}`", f"${bill['before']:.2f}", f"${bill['after']:.2f}"]


def speed_rows(results: dict) -> Rows:
    for title, name, key, unit, most in OVERHEADS:
        if trial := results.get(name):
            ours, peers = trial["ours"][key], [one[key] for client, one in trial.items() if client != "ours"]
            figure = f"{ours:.2f} {unit}"
            cell = ratio(ours / min(peers), most, figure) if peers else figure
            yield [title, cell, beside(trial, f"{{{key}:.2f}} {unit}"), f"{most}x"]
    if trial := results.get("long"):
        ours, floor = trial["ours"], trial["bytes_only"]
        early, late = (ours[key] - floor[key] for key in ("early_ms", "late_ms"))
        form = "{early_ms:.2f} to {late_ms:.2f} ms"
        cell = ratio(late / early, LONG_GROWTH, form.format(**ours))
        yield ["CPU a step, over 2,000 steps", cell, f"Only sending: {form.format(**floor)}", f"{LONG_GROWTH}x"]
    if trial := results.get("crowd"):
        ours, form = trial["ours"], "{together_s:.1f} s"
        cell = ratio(ours["together_s"] / ours["alone_s"], CROWD_TIMES, form.format(**ours))
        yield ["1,000 at once", cell, beside(trial, form), f"{CROWD_TIMES}x one alone"]
        yield use_row(trial, CROWD_MEGABYTES)
    if trial := results.get("stored"):
        ours, peer = trial["ours"], trial.get("pydantic_agent", trial["ours"])
        form = "{seconds:.0f} s, {threads} threads, {stall_s:.1f} s stall"
        met = all(ours[key] <= peer[key] for key in ("seconds", "cpu_s")) and ours["threads"] < STORED_THREADS
        target = f"the peer's time and CPU, {STORED_THREADS} threads"
        yield ["10,000 stored at once", Checked(form.format(**ours), met), beside(trial, form), target]
        yield use_row(trial, STORED_MEGABYTES)


def use_row(trial: dict, megabytes: int) -> list[str | Checked]:
    ours, form = trial["ours"], "{cpu_s:.1f} s, {megabytes:.0f} MB, {wrong} wrong"
    cell = Checked(form.format(**ours), ours["megabytes"] < megabytes and not ours["wrong"])
    return ["Their CPU and memory", cell, beside(trial, form), f"{megabytes} MB, 0 wrong"]


def jobs_rows(results: dict) -> Rows:
    if "jobs" not in results:
        return
    ours, peer = results["jobs"]["ours"], results["jobs"].get("pydantic_agent")
    killed, few, many = ([ours[way][run] for way in WAYS] for run in ("killed", "few", "many"))

    def ms(run: dict) -> float:
        return 1000 * run["cpu_s"] / run["jobs"]

    def use(run: dict) -> str:
        return f"{run['seconds']:.0f} s, {ms(run):.1f} ms, {run['megabytes']:.0f} MB"

    def none_of(count: int) -> Checked:
        return Checked(str(count), not count)

    yield ["2,000: time, CPU a job, memory", *map(use, few), ""]
    if peer:
        yield ["The same by Pydantic AI", use(peer), "", ""]
    growth = (
        ratio(ms(big) / ms(small), JOBS_GROWTH, f"{ms(big):.1f} ms") for small, big in zip(few, many, strict=True)
    )
    yield ["20,000: CPU a job", *growth, f"{JOBS_GROWTH}x that of 2,000"]
    peaks = (Checked(f"{run['megabytes']:.0f} MB", run["megabytes"] < JOBS_MEGABYTES) for run in many)
    yield ["20,000: memory", *peaks, f"{JOBS_MEGABYTES:,} MB"]
    yield ["Wrong answers", *(none_of(sum(run["wrong"] for run in ours[way].values())) for way in WAYS), "0"]
    yield [
        f"2,000, killed {killed[0]['kills']} times: effects repeated",
        *(none_of(k["repeated"]) for k in killed),
        "0",
    ]
    yield ["Reported unknown", *(str(run["unknown"]) for run in killed), ""]
    direct, batch = killed
    share = batch["server_dollars"] / (direct["server_dollars"] - direct["lost_dollars"])
    yield ["Bill", f"${direct['dollars']:.2f}", ratio(share, BATCH_BILL, f"${batch['dollars']:.2f}"), f"{BATCH_BILL}x"]
    gaps = (abs(run["server_dollars"] - run["dollars"]) for run in killed)
    yield ["Missing from it", *(Checked(f"${gap:.2f}", gap < 1e-6) for gap in gaps), "$0"]


# By the name of its region in the page: a table's head and rows.
TABLES: dict[str, tuple[list[str], Callable[[dict], Rows]]] = {
    "recorded": (["Set (size, bill)", "Client", "Searches", "Rereads", "Requests", "Worst", "Targets"], recorded_rows),
    "clients": (["Client", "Fault cases passed", "Bill, best case"], client_rows),
    "shared_cache": (["100 conversations", "Without", "With"], shared_cache_rows),
    "speed": (["Measure", "toolring", "Beside it", "Target"], speed_rows),
    "jobs": (["Jobs", "Directly", "In batches", "Target"], jobs_rows),
}


def all_met(results: dict) -> bool:
    cells = (cell for _, rows in TABLES.values() for row in rows(results) for cell in row)
    return all(cell.met for cell in cells if isinstance(cell, Checked))


def table(head: list[str], rows: list[list[str]]) -> str:
    """Markdown, padded so that it also reads in a terminal."""
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    lines = [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in (head, *rows)]
    rule = f"|{'|'.join('-' * (width + 2) for width in widths)}|"
    return "\n".join([lines[0], rule, *lines[1:]])


def regions(results: dict) -> dict[str, str]:
    """The Markdown of each part of the page for which there are figures."""
    found = {}
    for name, (head, rows) in TABLES.items():
        if cells := [list(map(str, row)) for row in rows(results)]:
            found[name] = table(head, cells)
    trials_on = defaultdict(list)
    for trial, where in results["machines"].items():
        trials_on[where].append(f"`{trial}`")
    if trials_on:
        found["machines"] = "\n".join(f"{', '.join(trials)}: {where}." for where, trials in trials_on.items())
    return found


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    gibibytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, {gibibytes:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def merged(old: dict, new: dict) -> dict:
    """The published figures with a run's. A timed trial is replaced whole, since timings compare only within a run."""
    return old | new | {name: old.get(name, {}) | new.get(name, {}) for name in ("versions", "machines", *REPEATABLE)}


def page_for(results: dict) -> str:
    found = regions(results)

    def filled(region: re.Match) -> str:
        name = region[1]
        return f"<!-- {name} -->\n\n{found[name]}\n\n<!-- /{name} -->" if name in found else region[0]

    return REGION.sub(filled, PAGE.read_text(encoding="utf-8"))


def publish(measured: dict) -> None:
    results = merged(json.loads(PUBLISHED.read_text()), measured)
    page = page_for(results)
    PUBLISHED.write_text(json.dumps(results, indent=1) + "\n")
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    publish({})
