"""The saved messages of Pydantic AI, LangChain and the Vercel AI SDK."""

import copy
import json
import random
from pathlib import Path

import pytest
from cli_driver import toolring

from toolring import ConfigError, Session, check, repair

SAVED = Path(__file__).with_name("saved")
NAMES = sorted(file.stem for file in SAVED.glob("*.json"))


def saved(name):
    return json.loads((SAVED / f"{name}.json").read_text())


def without_second_result(name):
    messages = saved(name)
    if name == "pydantic-ai":
        del messages[2]["parts"][1]
    elif name == "vercel-model":
        del messages[3]["content"][1]
    elif name == "vercel-ui":
        part = messages[2]["parts"][3]
        part["state"] = "input-available"
        del part["errorText"]
    else:
        del messages[4]
    return messages


@pytest.mark.parametrize("name", NAMES)
def test_a_librarys_file_is_valid_and_loads_whole(name):
    assert (check(saved(name)), repair(saved(name))) == ([], saved(name))
    session = Session().load((SAVED / f"{name}.json").read_bytes())
    prompt, asked, results, answer = session.messages
    assert (prompt.text, asked.text, answer.text) == ("Weather?", "Looking.", "Sunny in Paris.")
    assert [one.arguments for one in asked.calls] == [{"city": "Paris"}, {"city": "Atlantis"}]
    assert [(one.text, one.is_error) for one in results.results] == [
        ('{"sky":"sunny"}', False),
        ("No such city.", True),
    ]
    assert "Be brief." in session.export()["system"]


@pytest.mark.parametrize("name", NAMES)
def test_an_unanswered_call_is_found_and_repaired_in_the_librarys_own_form(name):
    broken = without_second_result(name)
    assert [(one.rule, "call_2" in one.message) for one in check(broken)] == [("missing-result", True)]
    repaired = repair(broken)
    assert check(repaired) == [] and repaired[:2] == broken[:2]
    *_, results, answer = Session().load(repaired).messages
    assert results.results[1].text.startswith("Outcome unknown") and results.results[1].is_error
    assert answer.text == "Sunny in Paris."


@pytest.mark.parametrize("name", NAMES)
def test_a_librarys_file_is_billed_by_its_own_usage(name):
    bill = toolring("cost", SAVED / f"{name}.json", "--json").json
    assert len(bill["requests"]) == 2
    assert sorted(one["label"] for one in bill["results"]) == ["weather Atlantis", "weather Paris"]
    assert bill["is_estimate"] == name.startswith("vercel")  # The SDK saves no usage with its messages.
    if not bill["is_estimate"]:
        assert list(bill["usage"].values())[:3] == [300, 40, 80]
        assert bill["total"] == pytest.approx(0.000325 + 0.00036)  # As Pydantic AI priced the two.


@pytest.mark.parametrize("has_parts", [True, False])
def test_a_chat_of_vercels_version_4_is_repaired_in_both_of_its_places(has_parts):
    call = {"state": "call", "toolCallId": "a", "toolName": "weather", "args": {}}
    parts = {"parts": [{"type": "tool-invocation", "toolInvocation": call}]} if has_parts else {}
    chat = [{"role": "user", "content": "Go"}, {"role": "assistant", "content": "", "toolInvocations": [call], **parts}]
    assert [one.rule for one in check(chat)] == ["missing-result"]
    assert json.dumps(repair(chat)).count('"state": "result"') == 1 + has_parts
    assert Session().load(chat).messages[0].text == "Go"


def test_a_call_that_vercels_sdk_is_about_to_run_lacks_no_result():
    chat = without_second_result("vercel-ui")
    chat[2]["parts"][3] |= {"state": "approval-responded", "approval": {"id": "x", "approved": True}}
    assert check(chat) == []
    assert [one.rule for one in check([*chat, chat[1]])] == ["missing-result"]


def test_vercels_reasoning_is_not_loaded_as_the_answer():
    said = [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "Wet"}]
    session = Session().load([{"role": "user", "content": "Go"}, {"role": "assistant", "content": said}])
    assert session.messages[1].text == "Wet"


def test_a_message_of_another_form_among_a_librarys_is_refused():
    with pytest.raises(ConfigError, match=r"messages\[6\]: this is not a message of LangChain"):
        check([*saved("langchain"), {"role": "user", "content": "Go"}])


@pytest.mark.parametrize("name", NAMES)
def test_any_order_of_a_librarys_messages_is_repaired_once(name):
    chance, messages = random.Random(0), saved(name)
    for _ in range(25):
        shuffled = copy.deepcopy(chance.choices(messages, k=chance.randint(1, 7)))
        assert check(repaired := repair(shuffled)) == [], shuffled
        assert repair(repaired) == repaired
