import asyncio
import json
from itertools import pairwise
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted.canned import ollama_model, ollama_says
from yarl import URL

from toolring import Agent, Call, Image, Session, Tool, ToolResult, tool
from toolring.evals.cases import load
from toolring.events import TextDelta
from toolring.messages import Note, Prompt, Reply, Results, Text, ToolSpec
from toolring.providers.base import Request
from toolring.providers.guided.advice import AFTER_ERROR, AFTER_REPEAT, AFTER_SOME_ERRORS
from toolring.providers.guided.calls import MOST_TIMES, ready_calls
from toolring.providers.guided.examples import EXAMPLES
from toolring.providers.guided.prompt import AFTER_PARTIAL, BEFORE_READER, conversation
from toolring.providers.guided.reply import LONGEST_PLAN, guided_reply
from toolring.providers.transport.probes import is_private
from toolring.schema.grammar import grammar_schema
from toolring.schema.simplified import simplify
from toolring.toolbox import file_tools, reckoning_tools


def written(name, effect="changes", times=1, **arguments):
    return {"name": name, "arguments": arguments, "effect": effect, "times": times}


def calls(*made, plan="Next."):
    return {"plan": plan, "calls": list(made)}


def call(name, **arguments):
    return calls(written(name, **arguments))


def answer(value, language="English"):
    return {"plan": "Nothing is left.", "answer_language": language, "answer": value}


@pytest.fixture
def small(canned):
    """Runs a scripted small model, and checks that the grammar allowed each thing that it said."""

    def run(tools, *said, prompt="See to the order of my friend", **settings):
        canned.routes["/api/show"] = ollama_model(parameters=1.7e9)
        canned.routes["/api/chat"] = [ollama_says(*json.dumps(turn)) for turn in said]
        canned.received.clear()
        result = Agent("ollama:m", base_url=canned.url, tools=tools, guided=True, retries=0, **settings).run(prompt)
        sent = canned.sent("/api/chat")
        for turn, body in zip(said, sent, strict=True):
            jsonschema.validate(turn, body["format"])
            assert "tools" not in body
        return result, sent

    return run


def choices(body):
    calling, *_ = body["format"]["anyOf"]
    return {branch["properties"]["name"]["const"] for branch in calling["properties"]["calls"]["items"]["anyOf"]}


@pytest.fixture
def shop():
    done = []

    def find_order(customer: str):
        """Look up a customer's order."""
        done.append("find")
        return {"order_id": "A-17"}

    def cancel_order(order_id: str):
        """Cancel an order."""
        done.append(f"cancel {order_id}")

    return [find_order, cancel_order], done


def test_a_call_and_then_the_answer_on_a_prompt_that_only_grows(small, shop):
    said = call("find_order", customer="Ann"), answer("It is A-17.")
    result, (first, second) = small(shop[0], *said, system="Be brief.")
    assert (result.text, result.steps) == ("It is A-17.", 2)
    assert choices(first) == {"find_order", "cancel_order", "read_result"}
    assert "Be brief." in first["messages"][-1]["content"]
    *before, own, heard = second["messages"]
    assert (before, own["content"]) == (first["messages"], json.dumps(said[0]))
    assert "A-17" in heard["content"]


def test_the_loops_own_tool_is_described_apart_from_the_list_and_again_at_the_first_partial_result(small):
    def fetch():
        """Fetch a long text."""
        return "A line.\n" * 5000

    said = call("fetch"), call("fetch"), call("read_result", pattern="line"), answer("Done.")
    _, sent = small([fetch], *said)
    described = [[f"{BEFORE_READER}\n- read_result(" in one["content"] for one in body["messages"]] for body in sent]
    assert [(found[0], sum(found)) for found in described] == [(True, 1), (True, 2), (True, 2), (True, 2)]
    assert "read_result" not in sent[0]["messages"][-1]["content"]
    assert all(later["messages"][: len(body["messages"])] == body["messages"] for body, later in pairwise(sent))
    assert "more matches" in sent[-1]["messages"][-1]["content"]


def test_a_reply_holds_several_calls_and_may_repeat_them(small, shop):
    look, cancel = written("find_order", "reads", customer="Ann"), written("cancel_order", order_id="B-1")
    result, _ = small(shop[0], calls(cancel, look, look), calls(look), answer("Done."))
    assert (sorted(shop[1]), result.steps) == (["cancel B-1", "find", "find", "find"], 3)


@pytest.mark.parametrize("times", [3, MOST_TIMES])
def test_a_call_runs_as_many_times_as_it_says_and_goes_back_as_it_was_written(small, shop, times):
    said = calls(written("cancel_order", times=times, order_id="A"), written("find_order", "reads", customer="Ann"))
    result, (_, second) = small(shop[0], said, answer("Done."))
    assert sorted(shop[1]) == ["cancel A"] * times + ["find"]
    assert len({made.id for made in result.session.messages[1].calls}) == times + 1
    assert second["messages"][-2]["content"] == json.dumps(said)


@pytest.mark.parametrize("times", [0, -1, MOST_TIMES + 1, 10**9])
def test_a_count_out_of_range_runs_nothing_and_the_model_is_told(small, shop, times):
    _, (_, second) = small(shop[0], call("cancel_order", times=times, order_id="A"), answer("I cannot."))
    assert shop[1] == []
    assert f"You asked for it {times} times. Ask for 1 to {MOST_TIMES}." in second["messages"][-1]["content"]
    assert '"order_id": "A"' in second["messages"][-2]["content"]


@pytest.mark.parametrize(("counts", "runs"), [([3, 3, 3], 3), ([MOST_TIMES] * 10, MOST_TIMES), ([1] * 21, 0)])
def test_copies_and_counts_are_not_multiplied(small, shop, counts, runs):
    small(shop[0], calls(*(written("cancel_order", times=count, order_id="A") for count in counts)), answer("Done."))
    assert shop[1] == ["cancel A"] * runs


def test_a_change_that_follows_a_read_waits_until_the_model_has_seen_the_result(small, shop):
    look = written("find_order", "reads", customer="Ann")
    hasty = calls(look, written("cancel_order", order_id="guessed"), look)
    _, (_, second, _) = small(shop[0], hasty, call("cancel_order", order_id="A-17"), answer("Done."))
    assert shop[1] == ["find", "cancel A-17"]
    assert second["messages"][-2]["content"] == json.dumps(calls(look))


def test_a_declared_change_waits_whatever_the_model_calls_it(small, shop):
    @tool(writes=True)
    def save(total: int):
        """Save the total."""
        saved.append(total)

    saved = []
    hasty = calls(written("find_order", customer="Ann"), written("save", "reads", total=0))
    twice = calls(written("save", "reads", total=1), written("save", total=2))
    small([*shop[0], save], hasty, twice, answer("Done."))
    assert (shop[1], sorted(saved)) == (["find"], [1, 2])


LOOK, CANCEL = (
    {"name": "find_order", "arguments": {"customer": "Ann"}},
    {"name": "cancel_order", "arguments": {"order_id": "?"}},
)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"<tool_call>{json.dumps(made)}</tool_call>" for made in (LOOK, CANCEL)),
        json.dumps([made | {"effect": "reads", "times": 1} for made in (LOOK, CANCEL)]),
        json.dumps(LOOK | {"effect": "reads", "times": None}),
        json.dumps({"calls": [LOOK, CANCEL | {"name": "cancel_order "}]}),
    ],
)
def test_a_change_also_waits_when_the_server_ignores_the_schema(canned, shop, text):
    (find_order, cancel_order), done = shop
    canned.routes["/api/chat"] = [ollama_says(text), ollama_says("It is A-17.")]
    tools = [tool(approval=lambda customer: False)(find_order), tool(writes=True)(cancel_order)]
    result = Agent("ollama:m", base_url=canned.url, tools=tools, guided=True).run("Cancel it")
    assert (result.text, done) == ("It is A-17.", ["find"])


def test_a_change_waits_under_its_own_name_as_under_its_alias(canned, shop):
    (find_order, cancel_order), done = shop
    hasty = {"calls": [LOOK, CANCEL | {"name": "orders.cancel"}]}
    canned.routes["/api/chat"] = [ollama_says(json.dumps(hasty)), ollama_says("It is A-17.")]
    tools = [find_order, tool(name="orders.cancel", writes=True)(cancel_order)]
    Agent("ollama:m", base_url=canned.url, tools=tools, guided=True).run("Cancel it")
    assert done == ["find"]


def test_each_copy_of_a_call_needs_its_own_approval_and_runs_once_after_a_restart(canned, tmp_path):
    @tool(approval=True)
    def ring():
        """Ring the bell."""
        rung.append(1)

    def run(*prompt):
        agent = Agent("ollama:m", base_url=canned.url, tools=[ring], guided=True)
        return agent.run(*prompt, session=Session.open(tmp_path / "s.db", "s"))

    rung, said = [], call("ring", times=3)
    canned.routes["/api/chat"] = [ollama_says(json.dumps(turn)) for turn in (said, answer("Rung."))]
    assert (run("Ring three times").stop, rung) == ("approval", [])
    session = Session.open(tmp_path / "s.db", "s")
    first, second, third = session.pending
    session.deny(first.id)
    session.approve(second.id)
    session.approve(third.id)
    assert (run().text, rung) == ("Rung.", [1, 1])
    assert canned.sent("/api/chat")[-1]["messages"][-2]["content"] == json.dumps(said)


@pytest.mark.parametrize(("plan", "allowed"), [("It's 'A'.", True), ("The item is ", False), ("", False)])
def test_a_plan_cannot_end_in_the_middle_of_a_sentence(plan, allowed):
    *_, schema = replying([json.dumps(answer("Hi"))])
    assert jsonschema.Draft202012Validator(schema).is_valid(answer("Hi") | {"plan": plan}) == allowed


def test_an_argument_is_kept_though_the_request_words_it_otherwise(small):
    def remind(days: int = 1):
        """Set a reminder."""
        seen.append(days)

    seen = []
    small([remind], call("remind", days=14), answer("Set."), prompt="Remind me in 2 weeks")
    assert seen == [14]


@pytest.mark.parametrize("prompt", ["Which planet is the largest?", "Delete a.txt, then read it", "注文を取り消して"])
def test_the_words_of_a_request_change_nothing_else_that_is_sent(small, shop, prompt):
    tools = [*shop[0], *file_tools(), *reckoning_tools()]
    _, (usual,) = small(tools, answer("Yes."), prompt="@@@")
    _, (sent,) = small(tools, answer("Yes."), prompt=prompt)
    assert sent == json.loads(json.dumps(usual).replace("@@@", prompt))
    assert choices(sent) > {offered.name for offered in tools[2:]}


def test_every_description_is_shown_whole(small):
    texts = [f"Part {number}. " + "Much more. " * 40 + f"\n\nEnd {number}." for number in range(3)]
    line = {"type": "object", "properties": {"text": {"type": "string", "description": texts[2]}}}
    lines = {"type": "array", "items": {"anyOf": [line, {"type": "null"}]}, "description": texts[1]}
    schema = {"type": "object", "properties": {"lines": lines}}
    raw = Tool(name="write_file", description=texts[0], schema=schema, function=lambda lines: None)
    _, (sent,) = small([raw], answer("Hello."))
    shown = sent["messages"][-1]["content"]
    assert "optional lines: [{text?: string}|null]. Part 1." in shown
    assert [shown.count(text) for text in texts] == [1, 1, 1]


@pytest.mark.parametrize("common", [{}, {"properties": {"note": {"type": "string"}}}])
def test_parameters_that_only_a_choice_names_are_shown_and_allowed(small, common):
    def way(kind, name):
        members = {"by": {"const": kind}, name: {"type": "string", "description": f"The {name}."}}
        return {"description": f"To pay by {kind}.", "properties": members, "required": list(members)}

    seen, schema = [], {"type": "object", "oneOf": [way("card", "number"), way("bank", "iban")]} | common
    pay = Tool(name="pay", description="Pay.", schema=schema, function=lambda **given: seen.append(given))
    _, (sent, _) = small([pay], call("pay", by="bank", iban="X1"), answer("Paid."))
    assert seen == [{"by": "bank", "iban": "X1"}]
    texts = ['pay(by: "card"|"bank")', "number: string. The number.", "iban: string. The iban.", "To pay by card."]
    assert [sent["messages"][-1]["content"].count(text) for text in texts] == [1] * 4


def test_what_each_choice_says_of_a_shared_parameter_is_shown(small):
    texts = ["A phone number.", "An email address."]
    choices = [{"properties": {"to": {"description": text}}} for text in texts]
    schema = {"type": "object", "properties": {"to": {"type": "string"}}, "anyOf": choices}
    _, (sent,) = small([Tool(name="send", description="Send.", schema=schema, function=lambda to: None)], answer("Hi."))
    assert [sent["messages"][-1]["content"].count(f"to: {text}") for text in texts] == [1, 1]


@pytest.mark.parametrize("wrapping", ["{}", "<tool_call>{}</tool_call>"])
def test_a_call_outside_the_form_is_understood(canned, shop, wrapping):
    text = wrapping.format('{"name": "find_order", "arguments": {"customer": "Ann"}}')
    canned.routes["/api/chat"] = [ollama_says(text), ollama_says("It is A-17.")]
    result = Agent("ollama:m", base_url=canned.url, tools=shop[0], guided=True).run("Find it")
    assert (result.text, shop[1]) == ("It is A-17.", ["find"])


def test_the_examples_share_no_tool_with_the_benchmarks_or_the_readme():
    root = Path(__file__).parents[2]
    names = {line.partition("(")[0] for example in EXAMPLES for line in example.tools}
    assert names >= {name for example in EXAMPLES for step in example.steps for name, _, _ in step.calls} != set()
    sets = [*root.glob("benchmarks/evals/tune/*.yaml"), *root.glob("benchmarks/evals/test/*.yaml")]
    assert {file.parent.name for file in sets} == {"tune", "test"}
    assert not names & {name for file in sets for case in load(file).cases for name in case.tools}
    assert not [name for name in names if name in (root / "README.md").read_text("utf-8")]


def test_a_cut_off_call_is_not_run(canned, shop):
    begun = '{"plan": "x", "calls": [{"name": "cancel_order", "arguments": {"order_id": "A'
    canned.routes["/api/chat"] = ollama_says(begun, done_reason="length")
    result = Agent("ollama:m", base_url=canned.url, tools=shop[0], guided=True).run("Cancel it")
    assert (result.stop, result.text, shop[1]) == ("cut_off", "", [])


def test_with_no_tools_it_is_a_plain_chat(canned):
    canned.routes["/api/chat"] = ollama_says("Hello.")
    assert Agent("ollama:m", base_url=canned.url, guided=True).run("Hi").text == "Hello."
    (body,) = canned.sent("/api/chat")
    assert (body["messages"], body.get("format")) == ([{"role": "user", "content": "Hi"}], None)


TOOLS = (ToolSpec("add", "Add.", {"type": "object"}),)


def replying(pieces, tools=TOOLS, **fields):
    events, schemas = [], []

    async def send(request, text):
        schemas.append(request.grammar)
        for piece in pieces:
            text.add(piece)
        return Reply((Text(text.text),))

    request = Request(None, tools, [Prompt((Text("Add 1"),))], **fields)
    return asyncio.run(guided_reply(request, events.append, send, {})), events, schemas[0]


@given(st.text(), st.dictionaries(st.just("answer_language"), st.text()), st.text(), st.booleans(), st.integers(1, 9))
def test_an_answer_streams_as_plain_text_however_it_is_cut(plan, language, answer, escaped, size):
    said = json.dumps({"plan": plan, **language, "answer": answer}, ensure_ascii=escaped)
    reply, events, _ = replying([said[start : start + size] for start in range(0, len(said), size)])
    assert reply.text == "".join(event.text for event in events) == answer


def test_the_model_names_the_language_before_it_answers_and_reads_that_back():
    said = answer("Es sind 3.", "German")
    reply, _, form = replying(json.dumps(said))
    assert not jsonschema.Draft202012Validator(form).is_valid({"plan": said["plan"], "answer": said["answer"]})
    history = [Prompt((Text("Wie viele?"),)), reply, Prompt((Text("Danke"),))]
    assert (reply.text, conversation(Request(None, TOOLS, history))[-2].text) == ("Es sind 3.", json.dumps(said))


@pytest.mark.parametrize(
    ("said", "text"),
    [('{"plan": "Ok.", "answer_language": "German", "answer": {"n": 1', '{"n": 1'), ('{"answer_language": "Ger', "")],
)
def test_a_cut_off_reply_shows_nothing_of_its_wrapping(said, text):
    reply, events, _ = replying(said, output={"type": "object"})
    assert reply.text == "".join(event.text for event in events) == text


def test_a_structured_answer():
    output = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    said = answer({"n": 3})
    reply, events, schema = replying(json.dumps(said), output=output)
    assert (reply.text, events) == ('{"n":3}', [TextDelta('{"n":3}')])
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid(said)
    assert not validator.is_valid(said | {"answer": "3"})


def test_any_history_becomes_turns_that_alternate():
    made = Call("1", "add", {"a": 1}), Call("2", "add", {"a": 2})
    results = ToolResult("1", "add", (Image(b"", "image/png"),)), ToolResult("2", "add", (Text("No."),), True)
    history = [Prompt((Text("Go"),)), Reply((Text("Sure."), *made)), Results(results), Note("Hurry.")]
    messages = conversation(Request(None, TOOLS, history))
    assert [type(message) for message in messages] == [Prompt, Reply] * (len(messages) // 2) + [Prompt]
    assert json.loads(messages[-2].text) == calls(written("add", a=1), written("add", a=2), plan="Sure.")
    assert "cannot see it" in messages[-1].text
    assert messages[-1].text.endswith(f"Error from add:\nNo.\n\n{AFTER_SOME_ERRORS} {AFTER_ERROR}\n\nHurry.")


def test_a_reply_stored_with_the_kind_of_its_calls_still_goes_back():
    reply = Reply((Call("1", "add", {"a": 1}),), source="guided", native={"plan": "Look.", "kind": "first"})
    history = [Prompt((Text("Go"),)), reply, Results((ToolResult("1", "add", (Text("1"),)),))]
    assert json.loads(conversation(Request(None, TOOLS, history))[-2].text) == calls(written("add", a=1), plan="Look.")


def test_every_example_has_the_form_that_the_grammar_asks_for():
    names = {line.partition("(")[0] for example in EXAMPLES for line in example.tools}
    schema = {"type": "object", "additionalProperties": True}
    *_, form = replying([json.dumps(answer("Hi"))], tools=[ToolSpec(name, "", schema) for name in names])
    shown = conversation(Request(None, TOOLS, [Prompt((Text("Go"),))]))[1::2]
    assert len(shown) == sum(len(example.steps) + 1 for example in EXAMPLES)
    for reply in map(json.loads, (message.text for message in shown)):
        jsonschema.validate(reply, form)
        assert ready_calls(reply.get("calls", []), ()) == reply.get("calls", [])


@pytest.mark.parametrize(("length", "is_allowed"), [(LONGEST_PLAN, True), (LONGEST_PLAN + 1, False)])
def test_a_plan_cannot_use_up_the_reply(length, is_allowed):
    *_, form = replying([json.dumps(answer("Hi"))])
    reply = calls(written("add"), plan=("Again. " * length)[: length - 1] + ".")
    assert jsonschema.Draft202012Validator(form).is_valid(reply) == is_allowed


@pytest.mark.parametrize("is_partial", [False, True])
def test_only_a_request_after_a_partial_result_is_told_to_search(is_partial):
    results = Results((ToolResult("1", "add", (Text("3"),)),), is_partial=is_partial)
    earlier = [Prompt((Text("Go"),)), Reply((Call("1", "add", {"a": 1}),)), results, Reply((Text("3."),))]
    before = conversation(Request(None, TOOLS, earlier, result_reader="add"))
    after = conversation(Request(None, TOOLS, [*earlier, Prompt((Text("More"),))], result_reader="add"))
    assert after[-1].text.endswith(AFTER_PARTIAL.format("add")) == is_partial
    assert after[:-1] == before  # The prompt cache stays valid.


@pytest.mark.parametrize(("note", "is_summary"), [("In short: add still opens the results.", True), ("Hurry.", False)])
def test_a_summary_that_stands_in_for_results_counts_as_a_partial_result(note, is_summary):
    last = conversation(Request(None, TOOLS, [Note(note), Prompt((Text("More"),))], result_reader="add"))[-1].text
    assert (BEFORE_READER in last, last.endswith("for its subject with add.)")) == (is_summary, is_summary)


@pytest.mark.parametrize(
    ("steps", "ending"),
    [
        ([(1, "No."), (1, "No.")], AFTER_REPEAT),
        ([(1, "No."), (2, "Fine."), (2, "Fine.")], AFTER_REPEAT),
        ([(1, "No."), (2, "No.")], AFTER_ERROR),
        ([(1, "No."), (1, "Fine.")], "You ran only: add 1 time. The request was: Go"),
        ([(1, "Fine."), (1, "Fine.")], "You ran only: add 2 times. The request was: Go"),
        ([(1, "Fine."), None, (1, "Fine.")], "You ran only: add 1 time. The request was: Try now"),
        ([(1, "No."), None, (1, "No.")], AFTER_ERROR),
    ],
)
def test_a_model_is_told_what_it_ran_and_to_stop_only_when_it_repeats_itself_after_an_error(steps, ending):
    history = [Prompt((Text("Go"),))]
    for number, step in enumerate(steps):
        if step is None:
            history += [Reply((Text("I cannot."),)), Prompt((Text("Try now"),))]
        else:
            result = ToolResult(f"c{number}", "add", (Text(step[1]),), step[1] == "No.")
            history += [Reply((Call(f"c{number}", "add", {"a": step[0]}),)), Results((result,))]
    assert conversation(Request(None, TOOLS, history))[-1].text.endswith(ending)


NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/N"}}}
SCHEMAS = [
    ({}, [1, "a", None, {"a": []}], []),
    ({"type": "string", "pattern": r"^(?=a)\w+$", "maxLength": 1}, ["zz"], [1]),
    ({"type": ["integer", "null"], "maximum": 5}, [50, None], ["1"]),
    ({"oneOf": [{"const": "a"}, {"type": "boolean"}]}, ["a", True], ["b"]),
    ({"type": "string", "anyOf": [{"format": "date"}, {"format": "time"}]}, ["a"], [1]),
    ({"$ref": "#/$defs/N", "$defs": {"N": NODE}}, [{"next": {"next": {"next": {}}}}], [{"other": 1}]),
    ({"$ref": "#/nowhere"}, [1], []),
    ({"allOf": [{"properties": {"a": True}}, {"required": ["b"]}]}, [{"a": 1, "b": 2}], [{"a": 1}]),
    ({"type": "array", "prefixItems": [{"type": "number"}, {"type": "string"}]}, [[1, "a"]], [[None]]),
    ({"type": "object", "additionalProperties": {"type": "integer"}}, [{"x": 1}], [[]]),
]


@pytest.mark.parametrize(("schema", "allowed", "refused"), SCHEMAS)
def test_the_grammar_keeps_a_schemas_shape(schema, allowed, refused):
    kept = grammar_schema(simplify(schema))
    validator = jsonschema.Draft202012Validator(kept)
    assert [value for value in allowed + refused if validator.is_valid(value)] == allowed


def test_references_cannot_multiply_without_bound():
    levels = {str(n): {"properties": {k: {"$ref": f"#/$defs/{n + 1}"} for k in "abcdefghij"}} for n in range(30)}
    assert len(json.dumps(simplify({"$ref": "#/$defs/0", "$defs": levels}))) < 100_000


def test_a_raw_schema_with_any_keys_stays_open(small):
    seen = []
    schema = {"type": "object", "additionalProperties": True}
    raw = Tool(name="tag", description="Tag.", schema=schema, function=lambda **tags: seen.append(tags))
    small([raw], call("tag", colour="red"), answer("Done."))
    assert seen == [{"colour": "red"}]


@pytest.mark.parametrize(
    ("shown", "settings", "guided", "has_small_defaults"),
    [
        (ollama_model(), {}, False, False),
        (ollama_model(parameters=3.1e9), {}, True, True),
        (ollama_model(parameters=1.7e9), {}, False, True),
        (ollama_model(), {"guided": True}, True, True),
        (ollama_model(parameters=3.1e9), {"guided": False}, False, False),
        (ollama_model(capabilities=["completion"]), {}, True, True),
    ],
)
def test_when_ollama_is_guided(canned, shop, shown, settings, guided, has_small_defaults):
    canned.routes = {"/api/show": shown, "/api/chat": ollama_says("Hi")}
    Agent("ollama:m", base_url=canned.url, tools=shop[0], **settings).run("Hi, 1")
    (body,) = canned.sent("/api/chat")
    assert ("format" in body, "tools" in body) == (guided, not guided)
    assert ((body.get("think"), body["options"].get("temperature")) == (False, 0)) == has_small_defaults


def test_a_model_that_turns_out_to_take_no_tools_is_guided(canned, shop):
    canned.routes["/api/chat"] = [(400, {"error": "m does not support tools"}), ollama_says('{"answer": "Hi"}')]
    assert Agent("ollama:m", base_url=canned.url, tools=shop[0]).run("Hi, 1").text == "Hi"


def props(tools):
    return {"default_generation_settings": {"n_ctx": 4096}, "chat_template_caps": {"supports_tools": tools}}


@pytest.mark.parametrize(
    ("found", "parameters", "guided", "has_small_defaults", "window"),
    [
        (props(True), 8e9, False, False, 4096),
        (props(True), 3.1e9, True, True, 4096),
        (props(True), 1.7e9, False, True, 4096),
        (props(False), 1.7e9, True, True, 4096),
        (props(False), 8e9, True, True, 4096),
        ({"something": "else"}, 3.1e9, False, False, None),
        ((500, b"no"), 3.1e9, False, False, None),
    ],
)
def test_llama_cpp_is_recognised_once(canned, shop, found, parameters, guided, has_small_defaults, window):
    canned.routes = {
        "/props": found,
        "/v1/models": {"data": [{"meta": {"n_params": parameters}}]},
        "/v1/chat/completions": {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]},
    }
    agent = Agent("openai-chat:m", base_url=f"{canned.url}/v1", tools=shop[0])

    async def together():
        await asyncio.gather(agent.arun("Hi"), agent.arun("Hi"))

    asyncio.run(together())
    assert agent.run("Hi").text == "Hi"
    body = canned.sent("/v1/chat/completions")[0]
    assert ("response_format" in body, "tools" in body) == (guided, not guided)
    thinking_is_off = body.get("chat_template_kwargs") == {"enable_thinking": False}
    assert thinking_is_off == has_small_defaults
    assert (len(canned.sent("/props")), agent._config.providers[0].window) == (1, window)
    # llama.cpp drops a connection after a stream, so none is kept for it.
    assert (canned.last_headers["connection"] == "close") == bool(window)


def test_only_private_hosts_are_probed():
    assert all(is_private(URL(f"http://{host}")) for host in ("localhost", "[::1]", "192.168.1.9", "gpu.lan"))
    assert not any(is_private(URL(f"https://{host}")) for host in ("api.openai.com", "8.8.8.8"))
