"""Reasoning and calls that a server leaves in the text, in the model's own markup."""

import re

import pytest
from scripted import Reply

from toolring.events import Retrying, TextDelta
from toolring.wires.reasoning import ThinkingSplitter

WIRES = ["openai-chat", "ollama"]
REASONED = [
    "Let me see.\n</think>\nOslo.",
    "Let me see.</think>Oslo.",
    "<thinking>Let me see.</thinking>\n\nOslo.",
    "<reasoning>Let me see.</reasoning><think></think>Oslo.",
    "[THINK]Let me see.[/THINK]Oslo.",
    "◁think▷Let me see.◁/think▷Oslo.",
    "<|channel>thought\nLet me see.<channel|>Oslo.",
    "<|START_THINKING|>Let me see.<|END_THINKING|><|START_RESPONSE|>Oslo.<|END_RESPONSE|>",
    "<|channel|>analysis<|message|>Let me see.<|end|><|start|>assistant<|channel|>final<|message|>Oslo.<|return|>",
    "analysisLet me see.assistantfinalOslo.",
]
MENTIONS = [
    "Split at `</think>` first.",
    "Like this:\n```\nHm.\n</think>\nYes.\n```",
    "The tag </think> ends it.",
    'text.split("</think>")',
    "Models write\n<think>\nHm.\n</think>\nfirst.",
    "<think> is a tag.",
    '{"tag": "a.</think>"}',
    "analysis shows that 1 < 2 <",
]
BAR, JSON = "\uff5c", '{"text": "007", "times": 2, "tags": ["a"]}'
VALUES = {"text": "007", "times": "2", "tags": '["a"]'}


def each(form):
    return "\n".join(form.format(*pair) for pair in VALUES.items())


def deepseek(inside):
    return f"<|tool_calls_begin|><|tool_call_begin|>{inside}<|tool_call_end|><|tool_calls_end|>".translate(
        {ord("|"): BAR, ord("_"): "\u2581"}
    )


PARAMETERS = each('<parameter name="{}">{}</parameter>')
CALLS = [
    f"<tool_call>save{each('<arg_key>{}</arg_key><arg_value>{}</arg_value>')}</tool_call>",
    f"Hm.</think><tool_call>save\n{each('<arg_key>{}</arg_key> <arg_value>{}</arg_value>')}\n</tool_call>",
    f'<minimax:tool_call>\n<invoke name="save">\n{PARAMETERS}\n</invoke>\n</minimax:tool_call>',
    re.sub(
        "(</?)", rf"\1{BAR}DSML{BAR}", f'<function_calls><invoke name="save">{PARAMETERS}</invoke></function_calls>'
    ),
    f"<tool_call>\n<function=save>\n{each('<parameter={}>{}</parameter>')}\n</function>\n</tool_call>",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.save:0"
    f"<|tool_call_argument_begin|>{JSON}<|tool_call_end|><|tool_calls_section_end|>",
    deepseek(f"function<|tool_sep|>save\n```json\n{JSON}\n```"),
    deepseek(f"save<|tool_sep|>{JSON}"),
    f"<|channel|>commentary to=functions.save <|constrain|>json<|message|>{JSON}<|call|>",
]


def shown(events):
    voided = max((at for at, event in enumerate(events) if isinstance(event, Retrying)), default=0)
    return "".join(event.text for event in events[voided:] if isinstance(event, TextDelta))


@pytest.mark.parametrize("text", REASONED + MENTIONS)
@pytest.mark.parametrize("size", [1, 3, 1000])
def test_the_split_does_not_depend_on_the_pieces(text, size):
    events = []
    splitter = ThinkingSplitter(events.append)
    for at in range(0, len(text), size):
        splitter.add(text[at : at + size])
    splitter.close()
    assert (splitter.thinking, splitter.answer) == (("Let me see.", "Oslo.") if text in REASONED else ("", text))
    assert shown(events) == splitter.answer


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("stream", [True, False])
def test_reasoning_is_never_the_answer(serve, wire, stream):
    agent = serve([Reply(text) for text in REASONED], wire).agent(stream=stream)
    for _ in REASONED:
        *events, result = agent.stream("Go.")
        assert result.text == result.output == shown(events) == "Oslo."


@pytest.mark.parametrize("wire", WIRES)
def test_once_a_template_is_known_to_open_the_tag_no_reasoning_is_shown_as_text(serve, wire):
    agent = serve(
        [*[Reply("Let me see. " * 9 + "\n</think>\nOslo.")] * 2, Reply("Let me", stop="cut_off")], wire
    ).agent()
    agent.run("Go.")
    assert "".join(event.text for event in agent.stream("Go.") if isinstance(event, TextDelta)) == "Oslo."
    assert agent.run("Go.").text == ""


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("text", CALLS)
def test_a_call_in_markup_runs_with_the_types_of_its_schema(serve, wire, text):
    saved = []

    def save(text: str, times: int, tags: list[str] | None = None) -> None:
        """Save a text."""
        saved.append((text, times, tags))

    model = serve([Reply(text), Reply("done")], wire)
    assert shown(list(model.agent(tools=[save]).stream("Go."))) == "done"
    assert saved == [("007", 2, ["a"])]
