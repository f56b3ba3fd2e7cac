"""What a guided model may do at each point of a turn."""

import pytest

from toolring import Call, ToolResult
from toolring.messages import Prompt, Reply, Results, Text, ToolSpec
from toolring.providers.base import Request
from toolring.providers.guided.english import only_asks, orders_in
from toolring.providers.guided.prompt import conversation
from toolring.toolbox import file_tools, reckoning_tools

BUILT_IN = [*file_tools(), *reckoning_tools()]


def spec(name, description, *required, optional=()):
    properties = {parameter: {} for parameter in (*required, *optional)}
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": list(required)})


HOTEL = (
    spec("find_guest", "Look up a guest.", "surname"),
    spec("get_booking", "Get the dates of a booking.", "booking_id", optional=["limit"]),
    spec("extend_stay", "Give a guest more nights.", "booking_id", "nights"),
    spec("order_towels", "Have towels brought.", "booking_id"),
    spec("pool_hours", "List opening times of the pool.", "day"),
)
FILES = tuple(ToolSpec(tool.name, tool.description, tool.schema) for tool in BUILT_IN)
WRITING = {"extend_stay", "order_towels", *(tool.name for tool in BUILT_IN if tool.writes)}
FOUND = "find_guest", {"surname": "Abe"}, '{"booking_id":"B-7"}'


def after(asked, *steps, tools=HOTEL, system=None):
    """The last thing that the model reads, and the turn. A result that starts with "No" is an error."""
    history = [Prompt((Text(asked),))]
    for name, arguments, text in steps:
        result = ToolResult("1", name, (Text(text),), text.startswith("No"))
        history += [Reply((Call("1", name, arguments),)), Results((result,))]
    messages, turn = conversation(Request(system, tools, history, writing=WRITING))
    return messages[-1].text, turn


def choices(*args, **kwargs):
    tools, may_answer = after(*args, **kwargs)[1].choices()
    return {tool.name for tool in tools} | ({"answer"} if may_answer else set())


@pytest.mark.parametrize(
    "parts",
    [
        ["Dim the lamp", ", then ", "lock the door"],
        ["Dim the lamp", " and ", "tell me the time", ". Afterwards, ", "lock up"],
        ["The hall is dark. Turn on the lamp", " and ", "lock the door"],
        ["Order fish and chips"],
        ['Post "wash and then dry" on the wall'],
        ["If it is late then lock the door"],
        ["Translate this: open the box and remove the lid"],
    ],
)
def test_a_request_is_split_only_between_orders(parts):
    assert orders_in("".join(parts)) == parts[::2]


@pytest.mark.parametrize("text", ["When do I leave?", "I am in room 4. Is it paid?", "Could you show my bill, please"])
def test_a_question_changes_nothing(text):
    assert only_asks(text)
    assert choices(text) == {"find_guest", "get_booking", "pool_hours", "answer"}


@pytest.mark.parametrize(
    "text",
    [
        *("Can you extend my stay?", "Is there a room? Grab it.", "Check me out", "How about another night?"),
        *("Find Abe and prolong her stay", "I want towels. Where are they?", "Verlängere meinen Aufenthalt"),
    ],
)
def test_in_doubt_a_change_is_allowed(text):
    assert "extend_stay" in choices(text)


def test_a_tool_that_the_system_prompt_names_is_always_offered():
    assert "order_towels" in choices("Is it hot?", system="On hot days, call order_towels.")


def test_after_the_change_that_was_asked_for_comes_the_answer():
    done = "extend_stay", {"booking_id": "B-7", "nights": 1}, "Done."
    assert choices("Extend B-7 by a night", done) == {"answer"}
    assert "extend_stay" in choices("Extend B-7 and B-8 by a night", done)
    assert after("Extend B-7 and B-8 by a night", done)[0].endswith("Next: the same for B-8 by a night")
    assert "order_towels" in choices("Extend B-7, then send towels", done)


def test_a_question_follows_the_id_that_it_found():
    assert choices("When does Abe leave?", FOUND) == {"get_booking"}


def test_a_change_is_recalled_after_a_look_and_never_forced():
    assert after("Send Abe towels", FOUND)[0].endswith("Next: Send Abe towels")
    assert {"order_towels", "answer"} <= choices("Send Abe towels", FOUND)


def test_the_one_row_that_the_user_named_gives_the_id():
    rows = '[{"booking_id":"B-1","room":"garden"},{"booking_id":"B-2","room":"tower"}]'

    def allowed(asked):
        tools, _ = after(asked, ("find_guest", {"surname": "Abe"}, rows))[1].choices()
        return next(tool for tool in tools if tool.name == "order_towels").schema["properties"]["booking_id"]

    assert allowed("Send Abe towels in the tower") == {"const": "B-2"}
    assert allowed("Send Abe towels") == allowed("Send Abe towels, but not in the tower") == {}


@pytest.mark.parametrize(
    ("error", "due"), [("No. Use find_guest.", {"find_guest"}), ("No. Use order_towels.", {"find_guest", "pool_hours"})]
)
def test_an_error_can_force_a_look_but_never_a_change(error, due):
    assert choices("Sort out B-9", ("get_booking", {"booking_id": "B-9"}, error)) == due


@pytest.mark.parametrize(
    ("asked", "name", "arguments", "invented"),
    [
        ("Extend the stay of Abe", "extend_stay", {"booking_id": "B-1", "nights": 1}, "booking_id"),
        ("Extend the stay b-1 by two nights", "extend_stay", {"booking_id": "B-1", "nights": 2}, None),
        ("Extend the stay B-12", "extend_stay", {"booking_id": "B-1", "nights": 1}, "booking_id"),
        ("Extend the stay XY", "extend_stay", {"booking_id": "XY", "nights": 5}, "nights"),
        ("Find the guest", "find_guest", {"surname": "someone@example.com"}, "surname"),
        ("When is the pool open?", "pool_hours", {"day": "2022-01-01"}, "day"),
        ("Is the pool open on 3 May?", "pool_hours", {"day": "2026-05-03"}, None),
    ],
)
def test_what_counts_as_invented(asked, name, arguments, invented):
    assert after(asked)[1].invented(Call("1", name, arguments)) == invented


def test_an_optional_number_needs_a_source():
    call = Call("1", "get_booking", {"booking_id": "XY", "limit": 10})
    assert after("Show the booking XY")[1].without_filler(call).arguments == {"booking_id": "XY"}
    assert after("Show ten days of the booking XY")[1].without_filler(call) == call


@pytest.mark.parametrize(
    ("asked", "offered"),
    [
        ("Who is the king of Spain?", set()),
        ("Rename a.md to b.md", {"read_file", "move_file"}),
        ("Create a.md with a poem about owls", {"write_file"}),
        ("Polish the text of a.md", {"read_file", "write_file", "edit_file"}),
        ("What is 3 stone in kg?", {"unit_converter"}),
    ],
)
def test_built_in_tools_are_shown_as_a_request_calls_for_them(asked, offered):
    assert choices(asked, tools=FILES) == {*offered, "answer"}
    assert "delete_file" not in after(asked, tools=FILES)[0]


def test_a_request_in_another_language_gets_them_all():
    assert len(choices("Lösche die alte Datei", tools=FILES)) == len(FILES)  # With the answer, without query_json.


def test_arithmetic_that_was_asked_for_is_not_guessed():
    assert choices("Multiply the number in n.txt by 7", ("read_file", {"path": "n.txt"}, "4181"), tools=FILES) == {
        "calculator"
    }


@pytest.mark.parametrize("asked", ["What are the pool's opening times?", "Which day is the pool shut?"])
def test_a_word_alone_forces_no_reckoning(asked):
    assert "answer" in choices(asked, ("pool_hours", {"day": "Monday"}, "9 to 5"), tools=(*HOTEL, *FILES))


def test_the_clock_is_not_offered_for_the_time_of_something_else():
    assert "current_time" not in choices("What time does the pool open?", tools=(*HOTEL, *FILES))
    assert "current_time" in choices("What time is it at the pool?", tools=(*HOTEL, *FILES))


@pytest.mark.parametrize(
    ("description", "is_forced"),
    [("The sum that a guest owes.", True), ("The tool that bills a guest.", False), ("Bill a guest.", False)],
)
def test_a_description_that_names_a_value_is_a_look(description, is_forced):
    tools = HOTEL[0], spec("minibar", description, "booking_id")
    assert (choices("What does Abe owe?", FOUND, tools=tools) == {"minibar"}) == is_forced


def test_a_second_name_is_recalled_until_a_step_has_it():
    asked = "Order towels for Abe and Zola, two each"
    assert after(asked, ("order_towels", {"guest": "Abe"}, "Two sent."))[0].endswith("the same for Zola, two each")
    assert "Next" not in after(asked, ("order_towels", {"guest": "Abe, Zola"}, "Sent."))[0]


def test_an_optional_choice_needs_a_source():
    tools = (ToolSpec("wake", "Ring.", {"type": "object", "properties": {"tone": {"enum": ["gentle", "loud"]}}}),)
    call = Call("1", "wake", {"tone": "loud"})
    assert after("Wake me in the morning", tools=tools)[1].without_filler(call).arguments == {}
    assert after("Wake me with a loud ring", tools=tools)[1].without_filler(call) == call


def test_a_tool_that_may_know_anything_is_never_ruled_out():
    assert after("Who invented radar?")[1].may_need_no_tool()
    assert not after("Who invented radar?", tools=(spec("ask", "Search Wikipedia.", "q"),))[1].may_need_no_tool()
    assert not after("Is the pool open?")[1].may_need_no_tool()
