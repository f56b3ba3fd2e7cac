"""A session moves between any two wires and back."""

import json
from itertools import permutations

import pytest
from bills import fetch, fetching
from scripted import EVERY_WIRE, Call, Reply

from toolring import Image, Session, check

PNG = Image(b"\x89PNG\r\n\x1a\n" + b"\0" * 20)


def photo():
    """Take a photo."""
    return ["The view:", PNG]


@pytest.mark.parametrize(("first", "second"), list(permutations(EVERY_WIRE, 2)))
@pytest.mark.slow
def test_a_switch_of_provider_and_back_keeps_the_images_and_offers_the_new_tools(serve, tmp_path, first, second):
    """The scripted servers reject foreign thinking, a call with no result and a tool change that they do not know."""
    shoot = Reply(calls=[Call("photo")], thinking="Hm.")
    one, other = serve([shoot, Reply("one"), Reply("three")], first), serve([fetching("a"), Reply("two")], second)
    appends = {"appends_tools": True} if first in ("anthropic", "openai") else {}

    def take_turn(agent, prompt):
        return agent.run(prompt, session=Session.open(tmp_path / "s.db", "s"))

    take_turn(one.agent(tools=lambda ctx: [photo, fetch][: ctx.step], **appends), ["Like this?", PNG])
    take_turn(other.agent(tools=[fetch]), "Now fetch.")
    result = take_turn(one.agent(tools=[photo, fetch], **appends), "And back.")
    for request, offered in ((other.requests[0], {"fetch"}), (one.requests[-1], {"photo", "fetch"})):
        assert request.tools.keys() == offered | {"read_result"}
        assert json.dumps(request.body).count(PNG.base64) == 2
    assert result.text == "three"
    assert check(result.session.export("anthropic")) == []
