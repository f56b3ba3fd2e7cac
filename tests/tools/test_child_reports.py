"""What a parent is told of the calls of a child that failed."""

from toolring import Agent, ProviderError, tool
from toolring.testing import ScriptedModel, call


@tool(writes=True)
def pay(invoice: int):
    return f"Paid invoice {invoice}."


def parent_of_failed_child(writes, *then):
    script = [[call("pay", invoice=number) for number in range(writes)], ProviderError("The server is down.")]
    model = ScriptedModel([call("ask_agent", task="Pay."), *then, "Done."])
    Agent(model, tools=[Agent(ScriptedModel(script), tools=[pay])], max_result_chars=16_000).run("Pay.")
    return model


def test_every_write_is_listed():
    told = parent_of_failed_child(45).requests[1].results[0].text
    assert [number for number in range(45) if f"Paid invoice {number}." not in told] == []


def test_a_list_too_long_to_send_can_be_searched():
    def search(seen):
        return call("read_result", call_id=seen.results[0].call_id, pattern="invoice 250.")

    _, failed, searched = parent_of_failed_child(500, search).requests
    assert "invoice 250." not in failed.results[0].text and "read_result" in failed.results[0].text
    assert "Paid invoice 250." in searched.results[0].text
