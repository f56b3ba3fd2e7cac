"""Lint real tools, and print a sample of each rule's findings to read.

    pip download --no-deps bfcl-eval==2026.3.23
    python benchmarks/lint_corpus.py bfcl_eval-*.whl --mcp mcp-server-time --mcp mcp-server-git --half test

The wheel holds the Berkeley Function Calling Leaderboard's data (Gorilla project, UC Berkeley; Apache 2.0).
Tools are split in two by a hash of their names: tune the rules on one half, and judge them on the other.
"""

import argparse
import json
import random
import zipfile
import zlib
from collections import defaultdict

from toolring._lint import RULES, lint
from toolring._lint.reading import definitions
from toolring._util.jsontext import shorten
from toolring.mcp import servers_from
from toolring.schema.standard import standard


def bfcl_sets(wheel):
    """The tools that are offered together. BFCL itself turns "dict" and "float" into JSON's types before a request."""
    with zipfile.ZipFile(wheel) as files:
        for name in sorted(files.namelist()):
            of_cases = name.startswith("bfcl_eval/data/BFCL") and "format_sensitivity" not in name
            if name.endswith(".json") and (of_cases or "/multi_turn_func_doc/" in name):
                rows = [json.loads(row) for row in files.read(name).splitlines() if row.strip()]
                for tools in [row.get("function", []) for row in rows] if of_cases else [rows]:
                    yield [tool | {"parameters": standard(tool["name"], tool["parameters"])} for tool in tools]


def served_sets(given):
    for server in (server for one in given for server in servers_from(one)):
        with server:
            yield list(definitions(server))


def evidence(finding, tools):
    tool = next(tool for tool in tools if tool.label == finding.tool)
    if finding.rule == "invalid-name":
        return finding.better
    if finding.rule == "similar-tools":
        twin = next(other for other in tools if finding.message.endswith(f" {other.label}."))
        return " / ".join(f"{shorten(one.text[-240:], 240)} {list(one.schema['properties'])}" for one in (tool, twin))
    part = tool.schema
    for step in finding.place.replace("[]", ".[]").split(".")[1:]:
        part = part.get("items", part) if step == "[]" else part.get("properties", {}).get(step, part)
    return shorten(tool.text if part is tool.schema else json.dumps(part, ensure_ascii=False), 600)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheel")
    parser.add_argument("--mcp", action="append", default=[])
    parser.add_argument("--half", choices=["tune", "test"], default="tune")
    parser.add_argument("--sample", type=int, default=15)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rule", action="append", choices=RULES)
    options = parser.parse_args()

    def in_half(name):
        return zlib.crc32(name.encode()) % 2 == (options.half == "test")

    names, found = set(), defaultdict(dict)
    sets = {json.dumps(tools): tools for tools in bfcl_sets(options.wheel)}
    for given in [*sets.values(), *served_sets(options.mcp)]:
        tools = list(definitions(given))
        names |= {tool.label for tool in tools if in_half(tool.label)}
        for finding in lint(tools):
            if in_half(finding.tool):
                found[finding.rule].setdefault((finding.tool, finding.place), (finding, tools))
    print(f"{len(names):,} tool names in this half.")
    for rule in options.rule or RULES:
        print(f"\n{rule}: {len(found[rule])}")
        for key in random.Random(options.seed).sample(sorted(found[rule]), min(options.sample, len(found[rule]))):
            finding, tools = found[rule][key]
            detail = finding.better if rule == "prose-enum" else shorten(finding.message, 90)
            print(f"  {finding.tool} {finding.place}: {detail} | {evidence(finding, tools)}")


if __name__ == "__main__":
    main()
