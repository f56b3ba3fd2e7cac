"""The logs of Claude Code and Codex, alone and in folders."""

import itertools
import json

import pytest
from cli_driver import toolring

from toolring import Session, check, repair

MODEL = "claude-sonnet-4-5-20250929"
FILE = "A line of the file.\n" * 400
_numbers = itertools.count()


def line(kind, content, **fields):
    message = {"role": kind, "content": content} | fields.pop("message", {})
    return {"type": kind, "message": message, "uuid": f"u{next(_numbers)}", "cwd": "/shop"} | fields


def prompt(text, **fields):
    return line("user", text, **fields)


def reply(id, block, sent, out=50, cached=0, message=(), **fields):
    usage = {"input_tokens": sent - cached, "cache_read_input_tokens": cached, "output_tokens": out}
    block = {"type": "text", "text": block} if isinstance(block, str) else block
    return line("assistant", [block], message={"id": id, "model": MODEL, "usage": usage} | dict(message), **fields)


def read(id, path="/shop/src/app.py"):
    return {"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": path}}


def result(id, text=FILE, **fields):
    return line("user", [{"type": "tool_result", "tool_use_id": id, "content": text}], **fields)


def chain(*lines, day=1, session="s1", **fields):
    """Link each line to the one before it, unless it names a parent."""
    parents = [None, *(one["uuid"] for one in lines)]
    shared = {"sessionId": session, "isSidechain": False} | fields
    return [
        shared | {"parentUuid": parent, "timestamp": f"2026-03-{day:02}T12:00:{at:02}Z"} | one
        for at, (one, parent) in enumerate(zip(lines, parents, strict=False))
    ]


def two_reads():
    return chain(
        prompt("Compare them."),
        reply("m1", read("a"), 20_000, out=1),
        result("a"),
        reply("m1", read("b", "/shop/b.py"), 20_000, out=90),
        result("b", "Short."),
        reply("m2", "They differ.", 22_200, cached=20_000),
    )


def save(path, lines, tail=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(json.dumps(one) + "\n" for one in lines).encode() + tail)
    return path


@pytest.fixture
def bill(tmp_path):
    return lambda lines, tail=b"": toolring("cost", save(tmp_path / "log.jsonl", lines, tail), "--json").json


def counts(bill):
    return [one["usage"] and (one["usage"]["input_tokens"], one["usage"]["output_tokens"]) for one in bill["requests"]]


def texts(lines):
    return [getattr(message, "text", "results") for message in Session().load(lines).messages]


def test_the_lines_of_a_reply_are_one_request_with_its_final_usage(bill):
    found = bill(two_reads())
    assert counts(found) == [(20_000, 90), (22_200, 50)]
    assert found["total"] == pytest.approx((22_200 * 3 + 20_000 * 0.3 + 140 * 15) / 1e6)
    assert [one["cache_miss"] for one in found["requests"]] == [None, None]
    assert (found["is_estimate"], found["left_out"], check(two_reads())) == (False, [], [])
    assert texts(two_reads()) == ["Compare them.", "", "results", "They differ."]


@pytest.mark.parametrize("kept", [("type", "message"), ("sessionId", "message")])
def test_a_log_that_was_cut_down_to_a_few_fields_is_counted_the_same(kept, bill):
    assert counts(bill([{key: one[key] for key in kept} for one in two_reads()])) == [(20_000, 90), (22_200, 50)]


def test_two_replies_whose_lines_alternate_keep_their_own_results(bill):
    first, second, third = reply("m1", read("a"), 900), reply("m2", read("b"), 950), reply("m1", read("c"), 900)
    lines = chain(prompt("Go"), first, result("a"), second, third, result("c"), result("b"))
    assert (check(lines), counts(bill(lines))) == ([], [(900, 50), (950, 50)])


def test_results_are_named_by_their_calls_and_what_the_log_lacks_is_its_own_part(bill):
    found = bill(two_reads())
    assert [one["label"] for one in found["results"]] == ["Read src/app.py", "Read b.py"]
    parts = found["parts"]
    assert parts["prompts"]["tokens"] < 50 and parts["unlogged"]["tokens"] == pytest.approx(40_000, abs=50)
    assert sum(one["dollars"] for one in parts.values()) == pytest.approx(found["total"])


def test_growth_that_no_message_explains_is_not_put_on_a_prompt(bill):
    found = bill(chain(prompt("Hi"), reply("m1", "Hello", 9000), prompt("More"), reply("m2", "Yes", 30_000, cached=10)))
    assert found["parts"]["prompts"]["tokens"] < 200
    assert found["requests"][1]["cache_miss"]["cause"] == "unknown"


def test_a_long_call_whose_output_was_not_counted_is_not_put_on_its_short_result(bill):
    write = {"type": "tool_use", "id": "a", "name": "Write", "input": {"content": FILE}}
    lines = chain(prompt("Go"), reply("m1", write, 9000, out=1500), result("a", "Done."), reply("m2", "Yes", 12_000))
    assert bill(lines)["results"][0]["tokens"] < 30


def test_what_no_request_brought_is_neither_billed_nor_loaded(bill):
    error = reply("e", "API Error: 529", 0, out=0, message={"model": "<synthetic>"}, isApiErrorMessage=True)
    lines = chain(prompt("Hi"), error, {"type": "brand-new", "uuid": "x"}, prompt("Again"), reply("m1", "Hello", 900))
    lines.append(lines[-1])
    assert (counts(bill(lines)), texts(lines)) == ([(900, 50)], ["Hi", "Again", "Hello"])


def test_a_rewound_turn_is_billed_but_neither_checked_nor_loaded(bill):
    first = reply("m1", "Hello", 1000)
    lines = chain(
        prompt("Hi"),
        first,
        prompt("Wrong"),
        reply("m2", read("a"), 1100),
        prompt("Right", parentUuid=first["uuid"]),
        reply("m3", "Good", 1100),
    )
    assert (len(counts(bill(lines))), check(lines), texts(lines)) == (3, [], ["Hi", "Hello", "Right", "Good"])


def test_a_compaction_ends_the_resending_of_results(bill):
    *before, last = two_reads()
    kept = {"preservedMessages": {"uuids": [last["uuid"]]}}
    boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "c", "compactMetadata": kept}
    lines = [*before, last, *chain(boundary, prompt("Summary"), prompt("Go on"), reply("m3", "Done", 25_000))]
    assert [one["resends"] for one in bill(lines)["results"]] == [0, 0]
    assert texts(lines) == ["Summary", "They differ.", "Go on", "Done"]


def test_an_older_logs_sidechain_is_a_sub_agents_work(bill):
    lines = two_reads()
    lines[2:2] = chain(prompt("Look."), reply("c1", read("c"), 5000), isSidechain=True)
    found = bill(lines)
    assert (found["parts"]["agents"]["tokens"], len(found["requests"]), check(lines)) == (5050, 3, [])
    assert texts(lines) == texts(two_reads())


def test_an_advisor_is_billed_at_its_own_model(bill):
    asked = reply("m1", "Hello", 2000)
    advice = {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 7000, "output_tokens": 400}
    asked["message"]["usage"]["iterations"] = [advice]
    found = bill(chain(prompt("Hi"), asked))
    assert found["parts"]["advisor"]["dollars"] == pytest.approx((7000 * 5 + 400 * 25) / 1e6)


def test_a_total_that_the_log_cannot_give_whole_is_shown_as_a_lower_bound(tmp_path):
    lines = chain(prompt("Hi"), reply("m1", FILE, 900, out=1))
    file = save(tmp_path / "log.jsonl", lines, '{"type": "user", "message": "é'.encode()[:-1])
    shown = toolring("cost", file).out
    assert "Total: at least $" in shown and "1 line could not be read" in shown and "start of the output" in shown
    assert [(one["rule"], one["severity"]) for one in toolring("check", file, "--json").json] == [
        ("broken-line", "warning")
    ]
    assert len(Session().load(file.read_bytes()).messages) == 2


def test_a_repaired_log_is_one_chain_that_claude_code_can_follow():
    lines = chain(prompt("Go"), reply("m1", read("a"), 900), prompt("Hello?"), result("lost"), reply("m2", "Yes", 990))
    assert [one.rule for one in check(lines)] == ["missing-result", "orphaned-result"]
    repaired = repair(lines)
    assert check(repaired) == []
    assert [one["parentUuid"] for one in repaired] == [None, *(one["uuid"] for one in repaired[:-1])]
    assert {one["sessionId"] for one in repaired} == {"s1"} and json.dumps(FILE)[1:-1] in json.dumps(repaired)


def record(kind, **payload):
    return {"timestamp": "2026-03-01T12:00:00Z", "type": kind, "payload": payload}


def item(kind, **fields):
    return record("response_item", type=kind, **fields)


def said(role, text):
    return item(
        "message", role=role, content=[{"type": f"{'out' if role == 'assistant' else 'in'}put_text", "text": text}]
    )


def usage(sent, out):
    return {"input_tokens": sent, "cached_input_tokens": sent // 2, "output_tokens": out, "reasoning_output_tokens": 5}


def count(last, total):
    return record(
        "event_msg", type="token_count", info={"last_token_usage": usage(*last), "total_token_usage": usage(*total)}
    )


def begin(id="t1", **meta):
    return [record("session_meta", id=id, **meta), record("turn_context", model="gpt-5"), said("user", "List them.")]


CALL = item("function_call", call_id="a", name="shell", arguments='{"command": ["bash", "-lc", "ls src"]}')
OUTPUT, ANSWER = item("function_call_output", call_id="a", output=FILE), said("assistant", "Two.")
FIRST, SECOND = count((8000, 30), (8000, 30)), count((10_000, 20), (18_000, 50))
RECORDED = [
    record("token_usage_record", response_id=f"r{n}", usage=usage(n, out)) for n, out in ((8000, 30), (10_000, 20))
]


@pytest.mark.parametrize(
    "events",
    [
        [FIRST, CALL, OUTPUT, SECOND, ANSWER],
        [record("event_msg", type="token_count", info=None), CALL, FIRST, OUTPUT, FIRST, ANSWER, SECOND, SECOND],
        [CALL, RECORDED[0], OUTPUT, FIRST, ANSWER, RECORDED[1], SECOND],
        [CALL, RECORDED[0], OUTPUT, ANSWER, RECORDED[1]],
    ],
    ids=["before", "repeated", "both", "recorded"],
)
def test_codexs_usage_is_counted_once_wherever_it_stands(events, bill):
    found = bill(lines := [*begin(), *events])
    assert counts(found) == [(8000, 30), (10_000, 20)]
    assert found["total"] == pytest.approx((9000 * 1.25 + 9000 * 0.125 + 50 * 10) / 1e6)
    assert ([one["label"] for one in found["results"]], check(lines)) == (["shell ls src"], [])
    assert texts(lines) == ["List them.", "", "results", "Two."]


def test_each_of_codexs_requests_has_the_model_of_its_turn_and_one_that_broke_off_is_unknown(bill):
    later = [said("user", "More."), record("turn_context", model="gpt-5-mini"), said("assistant", "Th")]
    found = bill([*begin(), ANSWER, FIRST, *later, said("user", "Again."), ANSWER, SECOND])
    assert [one["model"] for one in found["requests"]] == ["openai:gpt-5", *["openai:gpt-5-mini"] * 2]
    assert (counts(found), found["total"]) == ([(8000, 30), None, (10_000, 20)], None)


def test_codexs_history_is_loaded_as_its_rollbacks_and_compactions_left_it():
    lines = [
        *begin(),
        ANSWER,
        said("user", "Wrong."),
        CALL,
        record("event_msg", type="thread_rolled_back", num_turns=1),
    ]
    assert (check(lines), texts(lines)) == ([], ["List them.", "Two."])
    readable, encrypted = said("user", "Summary")["payload"], {"type": "compaction", "encrypted_content": "x"}
    assert texts([*lines, record("compacted", replacement_history=[readable])]) == ["Summary"]
    assert texts([*lines, record("compacted", replacement_history=[readable, encrypted])]) == ["List them.", "Two."]


def test_codexs_first_logs_with_bare_items_are_read():
    head = [{"id": "t1", "timestamp": "2025-08-01T12:00:00Z", "instructions": None}, {"record_type": "state"}]
    lines = [*head, *(one["payload"] for one in (said("user", "Go"), CALL, OUTPUT, ANSWER))]
    assert (check(lines), texts(lines)) == ([], ["Go", "", "results", "Two."])


def test_a_repair_adds_a_line_that_codex_reads():
    *_, added = repair([*begin(), CALL])
    assert (added["type"], added["timestamp"], added["payload"]["call_id"]) == ("response_item", CALL["timestamp"], "a")


@pytest.fixture
def folder(tmp_path):
    """Claude Code's session with a sub-agent and a resumed copy, and Codex's with a sub-agent that copies it."""
    logs, first = tmp_path / "logs", two_reads()
    save(logs / "p/s1.jsonl", first)
    child = chain(prompt("Look."), reply("c1", "Seen.", 5000), isSidechain=True, agentId="a1")
    save(logs / "p/s1/subagents/agent-a1.jsonl", child)
    (logs / "p/s1/subagents/agent-a1.meta.json").write_text('{"agentType": "Explore"}')
    more = chain(prompt("More.", parentUuid=first[-1]["uuid"]), reply("m3", "Yes.", 23_000), day=5, session="s0")
    save(logs / "p/s0.jsonl", [*first, *more])
    save(logs / "codex/t1.jsonl", [*begin(), ANSWER, RECORDED[0], FIRST])
    spawned = begin("t0", source={"subagent": {"thread_spawn": {"parent_thread_id": "t1"}}})
    save(logs / "codex/t0.jsonl", [*spawned, ANSWER, FIRST, said("user", "Go."), ANSWER, SECOND])
    save(logs / "codex/history.jsonl", [{"session_id": "t1", "text": "List them."}])
    return logs


def test_a_folder_has_sub_agents_under_their_parents_and_no_reply_twice(folder):
    found = toolring("cost", folder, "--json").json
    sessions = {one["id"]: one for one in found["sessions"]}
    assert {id: (one["requests"], one["usage"]["input_tokens"]) for id, one in sessions.items()} == {
        "s1": (3, 47_200),
        "s0": (1, 23_000),
        "t1": (2, 18_000),
    }
    assert [(one["id"], one["usage"]["input_tokens"]) for one in sessions["s1"]["agents"]] == [("a1", 5000)]
    assert [(one["id"], one["usage"]["input_tokens"]) for one in sessions["t1"]["agents"]] == [("t0", 10_000)]
    assert found["total"] == pytest.approx(sum(one["total"] for one in sessions.values()))
    assert "Read src/app.py" in toolring("cost", folder).out


def test_a_folders_costs_are_grouped_and_dated_as_a_stores_are(folder):
    by_model = toolring("cost", folder, "--by", "model", "--json").json["groups"]
    assert [(one["key"], one["requests"]) for one in by_model] == [(f"anthropic:{MODEL}", 4), ("openai:gpt-5", 2)]
    late = toolring("cost", folder, "--since", "2026-03-03", "--by", "day", "--json").json
    assert [one["requests"] for one in late["groups"]] == [1]
    assert late["total"] == pytest.approx((23_000 * 3 + 50 * 15) / 1e6)


def test_a_log_that_cannot_be_read_is_named_and_makes_the_total_unknown(folder):
    whole = toolring("cost", folder, "--json").json["total"]
    (folder / "broken.jsonl").write_bytes(b'{"type": \xff\xfe}\n{}\n')
    found = toolring("cost", folder, "--json").json
    assert (found["total"], found["known_total"]) == (None, whole)
    assert found["left_out"][0].startswith("broken.jsonl: ")


def test_a_log_with_a_gap_gives_its_own_total_and_names_the_gap(tmp_path):
    lines = two_reads()
    lines[-1]["message"] |= {"content": [{"type": "text", "text": "word " * 5000}], "stop_reason": None}
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for found in (toolring("cost", log, "--json").json, toolring("cost", tmp_path, "--json").json):
        assert found["total"] == pytest.approx((22_200 * 3 + 20_000 * 0.3 + 140 * 15) / 1e6)
        assert "only the start of the output was counted" in found["left_out"][0]
    assert "Total: at least $" in toolring("cost", log).out


def missed_for_its_tools(name, **fields):
    says = {"diagnostics": {"cache_miss_reason": {"type": "tools_changed", "cache_missed_input_tokens": 9}}}
    first, second = reply(f"{name}1", "One.", 20_000, cached=15_000), reply(f"{name}2", "Two.", 20_100, message=says)
    return chain(prompt("Go."), first, prompt("On."), second, **fields)


def test_the_reason_that_a_log_has_for_a_cache_miss_is_its_cause(bill):
    miss = bill(missed_for_its_tools("m"))["requests"][1]["cache_miss"]
    assert (miss["cause"], miss["provider_reason"]) == ("tools", "tools_changed")
    assert miss["dollars"] == pytest.approx(20_000 * (3 - 0.3) / 1e6)
