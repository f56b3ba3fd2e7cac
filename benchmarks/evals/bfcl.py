"""A fixed sample of the Berkeley Function Calling Leaderboard (Apache 2.0), read from the `bfcl-eval` wheel.

The grader is ours and follows BFCL's rules, so its figures are not the leaderboard's.
"""

import hashlib
import json
import re
import zipfile
from functools import partial

from toolring import Tool
from toolring.evals.cases import Case, declared_only
from toolring.evals.grading import paired

# These are the five single-turn Python categories that are not "live".
SAMPLE = dict.fromkeys(("simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance"), 12)
TUNED_ON = 40  # The first so many of each category are kept for tuning, and are not in the sample.


def sample(wheel):
    """Each case with its grader. The ids are taken in the order of their SHA-256, so that nobody chooses them."""
    with zipfile.ZipFile(wheel) as archive:

        def rows(name):
            return [json.loads(line) for line in archive.read(f"bfcl_eval/data/{name}").splitlines() if line.strip()]

        for kind, size in SAMPLE.items():
            file = f"BFCL_v4_{kind}.json"
            answers = [] if kind == "irrelevance" else rows(f"possible_answer/{file}")
            truths = {row["id"]: row["ground_truth"] for row in answers}
            shuffled = sorted(rows(file), key=lambda row: hashlib.sha256(row["id"].encode()).digest())
            for row in shuffled[TUNED_ON : TUNED_ON + size]:
                yield _case(kind, row), partial(grade, truths[row["id"]] if answers else [])


def _case(kind, row):
    def said(role):
        return "\n\n".join(message["content"] for message in row["question"][0] if message["role"] == role)

    tools = {
        f["name"]: Tool(function=declared_only, name=f["name"], description=f["description"], schema=f["parameters"])
        for f in row["function"]
    }
    return Case(f"{kind}/{row['id']}", said("user"), said("system") or None, tools, {}, {}, None, False, [], [], None)


def grade(truth, calls, *_):
    """There must be exactly the expected calls, in any order."""
    fits = [
        [at for at, made in enumerate(calls) if made.ran and made.name in one and _fits(one[made.name], made.arguments)]
        for one in truth
    ]
    if len(paired(fits)) == len(truth) == len(calls):
        return []
    return [f"expected {[name for one in truth for name in one]} with the possible answers"]


def _fits(wanted, got):
    """In an object, each member lists its possible values, and "" means that it may be left out."""
    if isinstance(wanted, dict):
        if not isinstance(got, dict) or got.keys() - wanted.keys():
            return False
        choices = {name: values if isinstance(values, list) else [values] for name, values in wanted.items()}
        return all(any(_fits(v, got[n]) for v in vs) if n in got else "" in vs for n, vs in choices.items())
    if isinstance(wanted, list):
        return isinstance(got, list) and len(got) == len(wanted) and all(map(_fits, wanted, got))
    if isinstance(wanted, str):
        return isinstance(got, str) and _bare(wanted) == _bare(got)
    return wanted == got and isinstance(wanted, bool) == isinstance(got, bool)


def _bare(text):
    return re.sub(r"[-\s,./_*^]", "", text.lower()).replace("'", '"')
