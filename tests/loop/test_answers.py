"""What counts as the model's answer."""

import pytest
from pydantic import BaseModel
from scripted import Call, Reply

from toolring import Agent
from toolring.testing import ScriptedModel


def look():
    return "18°C"


@pytest.mark.parametrize(("third", "stop"), [("Mild.", "done"), (" ", "empty")])
def test_an_empty_reply_is_asked_for_once_more(serve, every_wire, third, stop):
    model = serve([Reply(calls=[Call("look")]), Reply(""), Reply(third), Reply("At last.")], every_wire)
    result = model.agent(tools=[look]).run("Weather?")
    assert (result.stop, result.steps, bool(result.reason)) == (stop, 3, stop == "empty")
    assert "was empty" in model.requests[2].prompt
    assert model.agent(tools=[look]).run(session=result.session).text == (third.strip() or "At last.")


class Score(BaseModel):
    points: int


@pytest.mark.parametrize(
    ("kind", "said", "meant"),
    [
        (Score, 'By source [2], it is {"points": 4}', Score(points=4)),
        (Score, '{"points": 4}, as [the rules](https://example.com) say {sic} [3].', Score(points=4)),
        (Score, 'Not {"points": 3} but {"points": 4}. See {"source": 2}.', Score(points=4)),
        (list[int], "They are [4, 5], by source [2].", [4, 5]),
        (list[int], "Only [7].", [7]),
    ],
)
def test_a_typed_answer_is_found_among_other_brackets(kind, said, meant):
    assert Agent(ScriptedModel([said]), output=kind).run("Score?").output == meant


@pytest.mark.parametrize("said", ['{"all": [{"points": 1}], oops}', '{"all": [{"points": 1}]}', "[" * 100_000])
def test_a_part_of_a_wrong_answer_is_no_answer(said):
    assert Agent(ScriptedModel([said, '{"points": 4}']), output=Score).run("Score?").output.points == 4
