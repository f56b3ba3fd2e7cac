import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolring.events import Retrying, TextDelta, ThinkingDelta
from toolring.messages import ToolSpec
from toolring.providers.base import Request
from toolring.wires.reasoning import split_thinking
from toolring.wires.text_calls import HeldText, written_calls

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
REQUEST = Request(None, (ToolSpec("save", "", {}), ToolSpec("ping", "", {})), [])
CALL = '{"name": "save", "arguments": {"text": "hi"}}'
WRAPPINGS = [
    "%s",
    "\n %s \n",
    "[%s]",
    "<tool_call>%s</tool_call>",
    "<tool_call>\r\n%s\r\n",
    "<TOOLCALL>[%s]</TOOLCALL>",
    "<function_call>%s</function_call>",
    "<tool_call>```json\n%s\n```</tool_call>",
    "```json\n%s\n```",
    "```\n%s\n```",
    "```xml\n<tool_call>%s</tool_call>\n```",
    "[TOOL_CALLS] [%s]",
    "<|python_tag|>%s",
    '{"type": "function", "function": %s}',
    '{"tool_calls": [{"id": "1", "function": %s}]}',
]
OTHER_FORMS = [
    '{"name": "save", "parameters": {"text": "hi"}}',
    '{\n  "arguments": {"text": "hi"},\n  "name": "save"\n}',
    '<function=save>{"text": "hi"}</function>',
    "<tool_call>\n<function=save>\n<parameter=text>\nhi\n</parameter>\n</function>\n</tool_call>",
    '[TOOL_CALLS]save[ARGS]{"text": "hi"}',
]
CALLS = [wrapping % CALL for wrapping in WRAPPINGS] + OTHER_FORMS
LOOK_ALIKES = [
    f"You could write {CALL}",
    f"Like this:\n<tool_call>{CALL}</tool_call>",
    f"{CALL} is how a call looks.",
    f"<tool_call>{CALL}</tool_call> is how a call looks.",
    f"```json\n{CALL}\n```\nThat is a call.",
    f"```python\n{CALL}\n```",
    f"`{CALL}`",
    f"> {CALL}",
    f"<example>{CALL}</example>",
    f'{{"example": {CALL}}}',
    f'{{"function": {CALL}, "note": "an example"}}',
    f"[{CALL}, 7]",
    CALL[:-1],
    CALL + CALL.replace("save", "delete"),
    '{"name": "save"}',
    '{"name": "save", "input": "a word"}',
    '{"name": "save", "description": "Saves.", "parameters": {}}',
    '{"name": "save", "parameters": {"type": "object", "properties": {}}}',
    '{"name": "Ada", "arguments": {}}',
    "<function=save> begins a call.",
    "<tool_call></tool_call>",
    "[]",
    "",
]


def streamed(text, size):
    events = []
    held = HeldText(events.append)
    for at in range(0, len(text), size):
        held.add(text[at : at + size])
    return held, events


@pytest.mark.parametrize("text", CALLS)
def test_a_reply_that_is_nothing_but_calls(text):
    assert written_calls(text, REQUEST) == [("save", {"text": "hi"})]
    assert written_calls(f"{text}\n{text}", REQUEST) == [("save", {"text": "hi"})] * 2
    assert streamed(text, 1)[1] == []


@pytest.mark.parametrize("text", ['<tool_call>{"name": "ping"}</tool_call>', "<function=ping></function>"])
def test_a_tagged_call_needs_no_arguments(text):
    assert written_calls(text, REQUEST) == [("ping", {})]


@pytest.mark.parametrize("text", LOOK_ALIKES)
def test_a_look_alike_is_prose(text):
    assert written_calls(text, REQUEST) == []


def test_a_valid_output_is_no_call():
    assert written_calls(CALL, replace(REQUEST, is_output=lambda text: True)) == []


@pytest.mark.parametrize("unit", ["[", '{"a":', "<tool_call>", "<function=save><parameter=a>", "```\n", "<think>"])
def test_a_model_that_repeats_itself(unit):
    assert written_calls(split_thinking(unit * 20_000)[1], REQUEST) == []


BITS = st.lists(
    st.sampled_from(
        [CALL, "<think>", "</think>", "<tool_call>", "</tool_call>", "<function=save>", "```", *'<[]{}", \nxé']
    ),
    max_size=8,
).map("".join)


@quick
@given(BITS, st.sampled_from(WRAPPINGS))
def test_markup_inside_an_argument_is_only_text(text, wrapping):
    call = json.dumps({"name": "save", "arguments": {"text": text}})
    assert written_calls(wrapping % call, REQUEST) == [("save", {"text": text})]


@quick
@given(BITS, BITS)
def test_a_word_outside_the_calls_makes_all_of_it_prose(before, after):
    assert written_calls(f"{before} then {CALL}{after}", REQUEST) == []


@quick
@given(st.sampled_from(["", "<think>", " <think>x</think>"]), BITS, st.integers(1, 9))
def test_prose_is_shown_exactly_once_and_a_call_never(opening, rest, size):
    held, events = streamed(opening + rest, size)
    thinking, text = held.split()
    assert (thinking, text) == split_thinking(held.text)
    shown = "" if written_calls(text, REQUEST) else text
    held.release(shown)
    voided = max((at for at, event in enumerate(events) if isinstance(event, Retrying)), default=0)
    assert "".join(event.text for event in events[voided:] if isinstance(event, TextDelta)) == shown
    thought = "".join(event.thinking for event in events if isinstance(event, ThinkingDelta))
    assert "".join(thought.split()) == "".join(thinking.split())


@pytest.mark.parametrize("text", ["Hello there", "```python\nprint(1)", "<p>Hello", "`ls` lists", "<think>a</think>So"])
def test_what_cannot_be_a_call_is_not_held_back(text):
    _, events = streamed(text, 2)
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == split_thinking(text)[1]


@pytest.mark.parametrize(
    ("text", "split"),
    [
        ("\n<think>\nHmm.\n</think>\n\nYes.", ("Hmm.", "Yes.")),
        ("<think>Cut off in the mid", ("Cut off in the mid", "")),
        ("Use <think>a</think> tags.", ("", "Use <think>a</think> tags.")),
    ],
)
def test_thinking_in_tags(text, split):
    assert split_thinking(text) == split
