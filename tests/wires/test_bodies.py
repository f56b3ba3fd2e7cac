import json
import random

import pytest
from scripted import Call, Reply

from toolring.providers.base import Request
from toolring.wires.bodies import BLOCK, body


def test_the_pieces_are_the_whole_body_however_its_items_change():
    chance, request, items = random.Random(1), Request(None, (), []), []
    for _ in range(200):
        items += [chance.choice([b"", b"%d" % len(items)])] * chance.choice([0, 1, BLOCK // 2])
        if items and chance.random() < 0.3:
            items[chance.randrange(len(items))] = chance.choice([b"", b"-1"])
        if chance.random() < 0.1:
            items = [b""] * chance.choice([0, 2 * BLOCK])
        sent = json.loads(b"".join(body(request, {"a": 1, "b": None}, b',"tools":[]', "items", items)))
        assert sent == {"a": 1, "tools": [], "items": [int(item) for item in items if item]}


@pytest.mark.slow
def test_a_conversation_of_several_blocks_is_accepted(serve, every_wire):
    def echo(number: int):
        return number

    model = serve(
        [*(Reply(calls=[Call("echo", {"number": n})]) for n in range(BLOCK // 2 + 3)), Reply("done")], every_wire
    )
    assert model.agent(tools=[echo], max_steps=BLOCK).run("Go.").text == "done"
