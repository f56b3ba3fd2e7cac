"""Valid conversations, broken at random. The API's rules are stated again here, without the product's help."""

import copy
import json
import re
from itertools import count, groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wire_messages import SYSTEM, assistant, calls, item, output, result, text, tool, use, user

from toolring.errors import ConfigError
from toolring.transcripts.check import check, repair

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
ID_KEYS = ("id", "tool_use_id", "tool_call_id", "call_id")


def anthropic_takes(messages):
    messages = [message for message in messages if message["role"] != "system"]
    for message in messages:
        assert message["content"] or (message is messages[-1] and message["role"] == "assistant")
    seen, waiting = [], []
    for role, run in groupby(messages, key=lambda m: m["role"]):
        contents = [m["content"] for m in run if m["content"]]
        blocks = [block for c in contents for block in ([text(c)] if isinstance(c, str) else c)]
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        uses = [block for block in blocks if block["type"] == "tool_use"]
        results = [block for block in blocks if block["type"] == "tool_result"]
        assert not (uses if role == "user" else results)
        assert blocks[: len(results)] == results
        assert sorted(block["tool_use_id"] for block in results) == sorted(waiting)
        assert all(isinstance(block["input"], dict) and re.fullmatch(r"[\w-]+", block["id"]) for block in uses)
        seen += (waiting := [block["id"] for block in uses])
    assert not waiting and len(seen) == len(set(seen))


def chat_takes(messages):
    waiting = []
    for message in messages:
        assert message.get("tool_calls") or isinstance(message["content"], str | list)
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
            continue
        assert not waiting and message.get("tool_calls") != []
        waiting = [call["id"] for call in message.get("tool_calls", [])]
        assert all(waiting) and len(waiting) == len(set(waiting))
        assert all(isinstance(json.loads(c["function"]["arguments"]), dict) for c in message.get("tool_calls", []))
    assert not waiting


def responses_takes(items):
    waiting = []
    for entry in items:
        if entry.get("type") == "function_call":
            assert entry["call_id"] and isinstance(json.loads(entry["arguments"]), dict)
            waiting.append(entry["call_id"])
        elif entry.get("type") == "function_call_output":
            assert isinstance(entry["output"], str | list)
            waiting.remove(entry["call_id"])
    assert not waiting


# For each form: its rules, and one step of a valid conversation.
FORMS = {
    "anthropic": (
        anthropic_takes,
        lambda ids, say: [assistant(text(say()), *map(use, ids)), user(*(result(i, say()) for i in ids), text(say()))],
    ),
    "chat": (chat_takes, lambda ids, say: [calls(*ids), *(tool(i, say()) for i in ids)]),
    "responses": (responses_takes, lambda ids, say: [*map(item, ids), *(output(i, say()) for i in ids)]),
}


def conversation(form, random):
    numbers = count()

    def say():
        return f"<said {next(numbers)}>"

    messages = [dict(SYSTEM), user(say())]
    for _ in range(random.randint(1, 4)):
        ids = [f"call_{next(numbers)}x{random.randrange(10**8):08}" for _ in range(random.randint(1, 3))]
        messages += FORMS[form][1](ids, say) + [assistant(say()), user(say())] * random.randint(0, 1)
    return messages


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


def damage(messages, random):
    """Lose, repeat or move a message, block or call; or spoil one field."""
    nodes = [node for node in containers(messages) if isinstance(node, dict)]
    key = random.choice([None, None, None, "id", "id", "content", "output", "input", "arguments", "text"])
    if key:
        fields = [(node, k) for node in nodes for k in (ID_KEYS if key == "id" else [key]) if k in node]
        if fields:
            node, k = random.choice(fields)
            bad = {"id": [f"{node[k]}z", "a b", None, *(n[k] for n, k in fields)], "text": ["", " "]}
            node[k] = copy.deepcopy(random.choice(bad.get(key, ["", " ", "{", None, []])))
        return
    field = random.choice([None, "content", "tool_calls"])
    lists = [node[field] for node in messages if isinstance(node.get(field), list)] or [messages]
    source, target = random.choice(lists), random.choice(lists)
    if len(source) > (source is messages):
        at = random.randrange(len(source))
        moved = random.choice([lambda: source.pop(at), lambda: copy.deepcopy(source[at])])()
        if random.randint(0, 2):
            target.insert(random.randint(0, len(target)), moved)


def said(messages):
    return set(re.findall(r"<said \d+>", json.dumps(messages)))


@pytest.mark.parametrize("form", FORMS)
@SEEDED
@given(random=st.randoms(use_true_random=True), faults=st.integers(1, 8))
def test_any_repair_is_valid_and_keeps_all_text(form, random, faults):
    takes, messages = FORMS[form][0], conversation(form, random)
    takes(messages)
    assert check(messages) == []
    for _ in range(faults):
        damage(messages, random)
    body = {"system": "", "input" if form == "responses" else "messages": messages}
    before, repaired = copy.deepcopy(body), repair(body)
    [items] = (value for value in repaired.values() if value)
    takes(items)
    assert [finding for finding in check(repaired) if finding.severity == "error"] == []
    assert (repaired != body) == any(finding.severity == "error" for finding in check(body))
    assert repair(repaired) == repaired
    assert said(items) == said(messages)
    assert body == before


@pytest.mark.parametrize("form", FORMS)
@SEEDED
@given(random=st.randoms(use_true_random=True))
def test_a_value_of_any_kind_in_any_place_is_repaired_or_refused(form, random):
    messages = conversation(form, random)
    for _ in range(random.randint(1, 3)):
        node = random.choice([node for node in containers(messages) if node])
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        node[key] = random.choice([None, True, 0, 1.5, "", "tool", [], [[]], [{}], {}, {"type": []}, [{"type": "x"}]])
    try:
        repaired = repair(messages)
    except ConfigError as error:
        assert "messages[" in str(error)
    else:
        assert repair(repaired) == repaired
