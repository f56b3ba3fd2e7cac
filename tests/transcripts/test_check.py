"""check and repair, on one fault at a time."""

import copy
import json

import pydantic
import pytest
from wire_messages import ASK, SYSTEM, assistant, calls, item, output, result, text, tool, use, user

from toolring.errors import ConfigError
from toolring.transcripts.check import check, repair

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
SEARCH = [use("srvtoolu_1", type="server_tool_use"), result("srvtoolu_1", [], type="web_search_tool_result")]
CUSTOM = {"id": "a", "type": "custom", "custom": {"name": "sql", "input": "select 1"}}

VALID = {
    "another order": [ASK, assistant(use("a"), use("b")), user(result("b"), result("a"), text("Thanks"))],
    "server tools": [ASK, assistant(*SEARCH, text("Rain.")), ASK, assistant(SEARCH[0])],
    "a reply in parts": [ASK, assistant(use("a")), assistant(use("b")), user(result("a"), result("b")), ASK],
    "system between": [ASK, assistant(use("a")), SYSTEM, user(result("a", ""))],
    "unknown blocks": [ASK | {"x": 1}, assistant({"type": "new"}, use("a", y=2)), user(result("a", [IMAGE]))],
    "empty last reply": [ASK, assistant("")],
    "chat reuses ids": [SYSTEM, ASK, calls("call_0"), tool("call_0"), calls("call_0"), tool("call_0", "")],
    "chat ids of any spelling": [ASK, calls("functions.f:0", "b"), tool("b"), tool("functions.f:0")],
    "chat null fields": [SYSTEM | {"role": "developer"}, ASK, assistant("") | {"tool_calls": None}, ASK],
    "chat refusal": [SYSTEM, ASK, {"role": "assistant", "content": None, "refusal": "No."}, ASK],
    "chat custom tool": [ASK, {"role": "assistant", "tool_calls": [CUSTOM]}, tool("a")],
    "responses": [ASK, {"type": "reasoning"}, {"type": "web_search_call"}, item("a"), ASK, output("a")],
    "responses goes on": {"previous_response_id": "resp_1", "input": [output("a")]},
    "responses reference": {"input": [ASK, {"type": "item_reference", "id": "fc_1"}, output("a")]},
    "responses text": {"model": "m", "input": "Weather?"},
}

# Each has exactly one finding: its rule and position, and a phrase of the API's error.
BROKEN = [
    ([ASK, assistant(use("a"))], "missing-result", "[1].content[0]", "immediately after: a."),
    ([ASK, assistant(use("a")), assistant("")], "missing-result", "[1].content[0]", "without"),
    ([ASK, assistant(use("a"), use("b")), user(result("b"))], "missing-result", "[1].content[0]", "after: a."),
    ([user(result("a"), text("Go on"))], "orphaned-result", "[0].content[0]", "unexpected `tool_use_id`"),
    ([ASK, assistant(use("a")), user(result("a"), result("a"))], "repeated-result", "[2].content[1]", "single"),
    ([ASK, assistant(use("a")), user(text("Here"), result("a"))], "text-before-results", "[2].content[1]", "begin"),
    ([ASK, assistant(use("a")), ASK, user(result("a"))], "text-before-results", "[3].content[0]", "begin"),
    ([assistant(use("a")), ASK, assistant("Hm"), user(result("a"))], "misplaced-result", "[3].content[0]", "unexp"),
    ([user(result("a")), assistant(use("a"))], "misplaced-result", "[0].content[0]", "unexpected"),
    ([ASK, assistant(use("a"), result("a"))], "misplaced-result", "[1].content[1]", "only be in `user`"),
    ([ASK, assistant(use("a")), user(result("a")) | {"role": "tool"}], "misplaced-result", "[2]", "`user`"),
    ([user(use("a"))], "misplaced-call", "[0].content[0]", "only be in `assistant`"),
    ([ASK, *[assistant(use("a")), user(result("a"))] * 2], "repeated-call-id", "[3].content[0]", "unique"),
    ([ASK, assistant(use("f:0")), user(result("f:0"))], "bad-call-id", "[1].content[0]", "pattern"),
    ([ASK, assistant(use("a", input="{}")), user(result("a"))], "bad-arguments", "[1].content[0]", "object"),
    ([ASK, assistant(use("a")), user(result("a", {"c": 18}))], "bad-result", "[2].content[0]", "string"),
    ([ASK, assistant(use("a")), user(result("a", "", is_error=True))], "empty-result", "[2].content[0]", "empty"),
    ([ASK, assistant(text(" "), use("a")), user(result("a"))], "empty-content", "[1]", "non-whitespace"),
    ([ASK, assistant(""), ASK], "empty-content", "[1]", "non-empty"),
    ([user("cut \ud83d")], "broken-text", "[0]", "surrogate"),
    ([ASK, calls("a", "b"), tool("a"), ASK], "missing-result", "[1].tool_calls[1]", "response messages: b"),
    ([ASK, calls("a"), calls("a"), tool("a")], "missing-result", "[1].tool_calls[0]", "must be followed"),
    ([ASK, tool("a"), assistant(""), ASK], "orphaned-result", "[1]", "must be a response"),
    ([ASK, calls("a"), tool("z"), tool("a")], "orphaned-result", "[2]", "of 'z' not found"),
    ([ASK, calls("a"), tool("a"), tool("a", "sun")], "repeated-result", "[3]", "Duplicate"),
    ([ASK, calls("a"), SYSTEM, tool("a")], "misplaced-result", "[3]", "must be a response"),
    ([ASK, calls("a", "a"), tool("a"), tool("a", "sun")], "repeated-call-id", "[1].tool_calls[1]", "Duplicate"),
    ([ASK, calls("a", arguments={}), tool("a")], "bad-arguments", "[1].tool_calls[0]", "got an object"),
    ([ASK, calls("a", name="fs.read"), tool("a")], "bad-name", "[1].tool_calls[0]", "pattern"),
    ([ASK, calls() | {"content": "Hi"}], "empty-calls", "[1]", "empty array"),
    ([ASK, calls("a"), tool("a", None)], "empty-result", "[2]", "got null"),
    ([ASK, item("a"), item("b"), output("b")], "missing-result", "[1]", "No tool output found for function call a."),
    ([ASK, output("a")], "orphaned-result", "[1]", "No tool call found"),
    ([ASK, output("a"), item("a")], "misplaced-result", "[1]", "No tool call found"),
    ([ASK, item("call_a", id="fc_1"), output("fc_1")], "misspelt-id", "[2]", "call_id fc_1"),
]


@pytest.mark.parametrize("name", VALID)
def test_a_valid_conversation_has_no_finding_and_is_not_changed(name):
    assert check(VALID[name]) == []
    assert repair(VALID[name]) == VALID[name]


@pytest.mark.parametrize(("messages", "rule", "position", "phrase"), BROKEN)
def test_one_fault_is_one_finding_and_is_cured(messages, rule, position, phrase):
    before = copy.deepcopy(messages)
    [finding] = check(messages)
    assert (finding.rule, finding.severity, finding.position) == (rule, "error", f"messages{position}")
    assert phrase in finding.api_error
    assert check(repair(messages)) == []
    assert messages == before


@pytest.mark.parametrize(
    ("meant", "written"),
    [
        ("toolu_01A09q90qw90lq917835lq9", "toolu_01A09q90qw90lq917853lq9"),
        ("toolu_01A09q90qw90lq917835lq9", "toolu_01B09q90qw90lq917835lq8"),
        ("toolu_01A09q90qw90lq917835lq9", "toolu_01A09q90qw"),
        ("toolu_01A09q90qw90lq917835lq9", "01A09q90qw90lq917835lq9"),
        ("call_abc123", "call_abc124"),
        ("call_abc123", "CALL-ABC123 "),
        ("toolu_01", "toolu_O1"),
        ("toolu_1", "tolu_1"),
        ("call_1", "call_1x"),
        ("call_paris", "call_pairs"),
        ("call_1", None),
    ],
)
def test_a_misspelt_id_is_one_finding_that_names_the_right_one(meant, written):
    for form in (lambda i: [ASK, assistant(use(meant)), user(result(i))], lambda i: [ASK, calls(meant), tool(i)]):
        [finding] = check(form(written))
        assert finding.rule == "misspelt-id"
        assert meant in finding.cure
        assert repair(form(written)) == form(meant)


@pytest.mark.parametrize(
    ("asked", "answered"),
    [
        ("call_1", "call_2"),
        ("call_1", "call_12"),
        ("call1", "call2"),
        ("t1", "t2"),
        ("toolu_01A", "toolu_01B"),
        ("call_1_weather", "call_2_weather"),
        ("get_weather_la", "get_weather_sf"),
        ("toolu_01A09q90qw90lq917835lq9", "toolu_01XFDUDYJgAACzvnptvVoYEL"),
    ],
)
def test_the_result_of_another_call_is_never_taken_for_a_misspelling(asked, answered):
    messages = [ASK, assistant(use(asked)), user(result(answered))]
    assert [finding.rule for finding in check(messages)] == ["missing-result", "orphaned-result"]
    stand_in, kept = repair(messages)[2]["content"]
    assert (stand_in["tool_use_id"], stand_in["is_error"]) == (asked, True)
    assert stand_in["content"].startswith("Outcome unknown")
    assert answered in kept["text"] and kept["text"].endswith("\nrain")


@pytest.mark.parametrize(
    "messages",
    [
        [calls("call_abc123"), tool("call_abc123"), calls("call_abc124"), tool("call_abc123")],
        [calls("call_abc123", "call_abc124"), tool("call_abc125")],
        [calls("call_abc123"), tool("call_abc124", name="calculator")],
    ],
    ids=["an earlier call's", "two would fit", "another tool's"],
)
def test_no_id_is_guessed_against_the_evidence(messages):
    assert {finding.rule for finding in check(messages)} - {"orphaned-result", "repeated-result"} == {"missing-result"}


def test_split_results_are_a_warning_and_stay():
    messages = [ASK, assistant(use("a"), use("b")), user(result("a")), user(result("b"))]
    assert [(f.rule, f.severity, f.index, f.api_error) for f in check(messages)] == [
        ("split-results", "warning", 3, None)
    ]
    assert repair(messages) == messages


def test_a_late_result_goes_back_to_its_call_and_other_fields_stay():
    late = result("a", cache_control={"type": "ephemeral"})
    body = {"model": "m", "messages": [assistant(use("a")), ASK | {"x": 1}, assistant("Hm"), user(late)], "y": 2}
    expected = [assistant(use("a")), user(late, text("Weather?")) | {"x": 1}, assistant("Hm")]
    assert repair(body) == {"model": "m", "messages": expected, "y": 2}


def test_an_orphan_keeps_its_image_and_waits_for_the_real_results():
    [_, answer] = repair([assistant(use("a")), user(result("gone", [text("chart"), IMAGE]), result("a"))])
    real, label, *kept = answer["content"]
    assert (real, kept) == (result("a"), [text("chart"), IMAGE])
    assert "gone" in label["text"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("", {}),
        (None, {}),
        ({"city": "Paris"}, {"city": "Paris"}),
        ('{"text": "two\nlines"}', {"text": "two\nlines"}),
        ('{"city": "Par', {"invalid_arguments": '{"city": "Par'}),
        ('{"n": NaN}', {"invalid_arguments": '{"n": NaN}'}),
        ("[1]", {"invalid_arguments": "[1]"}),
    ],
)
def test_arguments_become_an_object_that_keeps_what_was_written(written, meant):
    [call] = repair([calls("a", arguments=written), tool("a")])[0]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == meant


def test_a_history_may_hold_the_sdks_own_objects():
    class Block(pydantic.BaseModel, extra="allow"):  # As in the SDKs, which take seconds to import.
        caller: str | None = None

    messages = [ASK, assistant(Block(**use("a"))), user(result("a"))]
    assert repair(messages) == [ASK, assistant(use("a")), user(result("a"))]


def nested(levels):
    value = []
    for _ in range(levels):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("garbage", "complaint"),
    [
        ("text", "the top level: expected a list"),
        ({"messages": None}, "messages: expected a list"),
        ([], "no message"),
        ([ASK, 3], "messages[1]: a message must be an object"),
        ([ASK, {"content": "Hi"}], "messages[1]: a message needs a role"),
        ([ASK, result("a")], "messages[1]: a message needs a role"),
        ([{"role": "human", "content": "Hi"}], "messages[0]: the role 'human'"),
        ([{"role": "user", "content": 3}], "messages[0].content: expected text"),
        ([user({"type": "text"})], "messages[0].content[0]: a text block needs text"),
        ([calls() | {"tool_calls": [3]}], "messages[0].tool_calls[0]: a call must be"),
        ([assistant(use("a")), tool("a")], "messages[1] is in openai-chat form"),
        ([{"messages": [ASK]}], "whole conversation"),
        ([ASK | {"x": float("nan")}], "messages[0]: this is not JSON: it holds NaN"),
        ([ASK | {"x": b"bytes"}], "messages[0]: this is not JSON: it holds a bytes"),
        ([ASK | {"x": nested(300)}], "messages[0]: it is nested"),
    ],
)
def test_garbage_is_refused_with_its_place(garbage, complaint):
    with pytest.raises(ConfigError) as raised:
        check(garbage)
    assert complaint in str(raised.value)
