"""Schemas as people really write them: every wire takes them, and valid arguments arrive unchanged."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel
from scripted import Call, Failure, Reply

from toolring import ProviderError, Tool

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
NODE = {"type": "object", "properties": {"n": WHOLE, "next": {"$ref": "#/$defs/Node"}}, "required": ["n"]}
BY_ID, BY_NAME = ({"properties": {name: kind}, "required": [name]} for name, kind in (("id", WHOLE), ("name", TEXT)))


def one(part, **more):
    return {"type": "object", "properties": {"x": part}, **more}


# Each has a schema, valid arguments, and invalid ones.
ODDITIES = {
    "python types": (
        {"type": "dict", "properties": {"x": {"type": "tuple", "items": {"type": "float"}}, "y": {"type": "any"}}},
        {"x": [1, 2.5], "y": "7"},
        {"x": ["a"]},
    ),
    "java types": (one({"type": "ArrayList", "items": {"type": "long"}}), {"x": [2**62]}, {"x": [{}]}),
    "an empty type": (one({"type": ""}, required=["x"]), {"x": {"a": None}}, {}),
    "keywords of its own": (one(WHOLE | {"optional": True, "default": "none"}, optional=[]), {"x": 1}, {"x": "a"}),
    "nullable": (one(TEXT | {"nullable": True}), {"x": None}, {"x": {}}),
    "no items": (one({"type": ["array", "null"]}), {"x": [1, "a"]}, {"x": {}}),
    "an enum on the array": (one({"type": "array", "items": TEXT, "enum": ["a", "b"]}), {"x": ["b"]}, {"x": ["c"]}),
    "an enum of text for a number": (one(WHOLE | {"enum": ["1", "2", "any"]}), {"x": 2}, {"x": 3}),
    "an enum of text for a flag": (one({"type": "boolean", "enum": ["True", "any"]}), {"x": True}, {"x": False}),
    "the same, as it is listed": (one({"type": "boolean", "enum": ["True", "any"]}), {"x": "any"}, {"x": "all"}),
    "an enum of numbers": (one(WHOLE | {"enum": [1, 2]}), {"x": 1}, {"x": 3}),
    "required but not listed": (one(TEXT, required=["y"]), {"y": 1}, {"x": "a"}),
    "required twice, and as a flag": (one(TEXT | {"required": True}, required=["x", "x"]), {"x": "a"}, {}),
    "nulls for keywords": (one(WHOLE | {"description": None, "enum": None, "anyOf": None}), {"x": 1}, {"x": "a"}),
    "null for properties": ({"type": "object", "properties": None, "required": ["x"]}, {"x": 1}, {}),
    "true for a schema": ({"properties": {"x": True, "y": False}}, {"x": 1}, {"y": 1}),
    "odd names": (
        {"properties": {"año": WHOLE, "from": TEXT, "$top": WHOLE, "a b": TEXT, "self": TEXT}, "required": ["año"]},
        {"año": 1, "from": "a", "$top": 2, "a b": "c", "self": "d"},
        {"from": "a"},
    ),
    "keywords as names": (
        {"properties": {"type": TEXT, "required": WHOLE, "items": TEXT, "properties": one(TEXT)}},
        {"type": "dict", "required": 1, "items": "a", "properties": {"x": "b"}},
        {"required": "a"},
    ),
    "a tuple of draft 7": (one({"type": "array", "items": [WHOLE, TEXT]}), {"x": [1, "a"]}, {"x": ["a", "a"]}),
    "a limit of draft 4": (one(WHOLE | {"minimum": 0, "exclusiveMinimum": True}), {"x": 1}, {"x": 0}),
    "a named draft": (
        one(WHOLE, dependencies={"x": ["y"]}, **{"$schema": "http://json-schema.org/draft-07/schema#"}),
        {"x": 1, "y": 2},
        {"x": 1},
    ),
    "a pattern of another language": (one(TEXT | {"pattern": r"^\p{L}+$"}), {"x": "é"}, {"x": {}}),
    "a reference to nothing": (one({"$ref": "#/$defs/Gone"}), {"y": 1}, {"x": 1}),
    "a reference to another file": (one({"$ref": "other.json"}), {"y": 1}, {"x": 1}),
    "a reference inside anyOf": (
        one({"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]}, **{"$defs": {"Node": NODE}}),
        {"x": {"n": 1, "next": {"n": 2, "next": {"n": 3, "next": {"n": 4}}}}},
        {"x": {"n": 1, "next": {"n": 2, "next": {"n": 3, "next": {}}}}},
    ),
    "a reference at the root": ({"$ref": "#/$defs/Node", "$defs": {"Node": NODE}}, {"n": 1}, {}),
    "a union at the root": ({"oneOf": [BY_ID, {"$ref": "#/$defs/N"}], "$defs": {"N": BY_NAME}}, {"id": 1}, {}),
    "not at the root": (one(TEXT, **{"not": {"required": ["y"]}}), {"x": "a"}, {"y": 1}),
}


def raw(name, schema):
    return Tool(name=name, description="Do it.", schema=schema, function=lambda **given: json.dumps(given))


def test_every_oddity_goes_out_and_is_checked_as_it_was_written(serve, every_wire):
    tools = [raw(f"tool{n}", schema) for n, (schema, _, _) in enumerate(ODDITIES.values())]
    calls = [Call(f"tool{n}", given) for n, (_, *pair) in enumerate(ODDITIES.values()) for given in pair]
    model = serve([Reply(calls=calls), Reply("done")], every_wire)
    model.agent(tools=tools, window=10**6).run("Go.")
    results = model.requests[1].results
    for (oddity, (_, valid, _)), good, bad in zip(ODDITIES.items(), results[::2], results[1::2], strict=True):
        assert good.text == json.dumps(valid), oddity
        assert bad.is_error and ("It takes" in bad.text or oddity.startswith("a reference to")), (oddity, bad.text)


def test_names_that_no_provider_takes_get_aliases_that_do_not_clash(serve, every_wire):
    names = ["uber.ride", "uber_ride", "uber ride", "3d.print", "날씨", "시간", "a" * 70 + "x", "a" * 70 + "y"]
    tools = [Tool(name=name, schema={}, function=lambda name=name: name) for name in names]

    def script(request):
        request = yield Reply(calls=[Call(alias) for alias in request.tools if alias != "read_result"])
        assert [result.text for result in request.results] == names
        yield Reply("done")

    assert serve(script, every_wire).agent(tools=tools).run("Go.").text == "done"


def declared(serve, wire, tool):
    model = serve([Reply("done")], wire)
    model.agent(tools=[tool]).run("Go.")
    return next(iter(model.requests[0].tools.values())), json.dumps(model.requests[0].body["tools"][0])


def test_the_arguments_of_a_union_at_the_root_are_still_shown(serve, every_wire):
    schema, whole = declared(serve, every_wire, raw("find", ODDITIES["a union at the root"][0]))
    assert schema["properties"] == {"id": WHOLE, "name": TEXT} and "oneOf" in whole


def test_claude_is_told_in_words_of_a_name_that_it_refuses(serve):
    schema, whole = declared(serve, "anthropic", raw("find", ODDITIES["odd names"][0]))
    assert schema["properties"].keys() == {"from", "self"} and "$top" in whole


class Tree(BaseModel):
    size: Literal[1, 2]
    branches: list["Tree"] = []


def test_gemini_gets_a_recursive_type_spelt_out(serve):
    def plant(tree: Tree | None = None) -> str:
        return "planted"

    tree = declared(serve, "gemini", plant)[0]["properties"]["tree"]["anyOf"][0]["properties"]
    assert tree["branches"]["items"]["properties"]["size"] == {"type": "integer", "description": "(one of: [1,2])"}


@pytest.mark.parametrize(
    ("wire", "said", "loosened"),
    [
        ("anthropic", "tools.1.custom.input_schema: JSON schema is invalid", ["b"]),
        ("openai", "Invalid schema for function 'b': In context=()", ["b"]),
        ("gemini", "* tools[0].function_declarations[1].parameters.properties[x]: not allowed", ["b"]),
        ("openai-chat", "JSON schema conversion failed: Pattern must start with '^'", ["a", "b"]),
    ],
)
def test_a_schema_that_is_rejected_all_the_same_is_loosened_and_still_holds(serve, wire, said, loosened):
    script = [Failure(400, message=said), Reply(calls=[Call("b", {"x": "no"})]), Reply("done"), Reply("again")]
    model = serve(script, wire)
    agent = model.agent(tools=[raw("a", one(TEXT)), raw("b", one(WHOLE))])
    assert [agent.run("Go.").text for _ in range(2)] == ["done", "again"]
    for request in model.requests[1:]:
        assert [name for name in "ab" if request.tools[name] == one({})] == loosened
    assert model.requests[2].results[0].is_error


def test_a_schema_is_loosened_only_once(serve):
    model = serve(lambda request: Failure(400, message="tools.0.custom.input_schema: invalid"))
    with pytest.raises(ProviderError, match="input_schema"):
        model.agent(tools=[raw("a", one(TEXT))]).run("Go.")
    assert len(model.requests) == 2


def test_an_export_declares_the_tools_as_a_request_does(serve, wire):
    schema = {"type": "object", "properties": {"a b": {"type": "array"}}, "anyOf": [{"required": ["a b"]}]}
    model = serve([Reply("done")], wire)
    settings = {"cache_control": False} if wire == "anthropic" else {}
    tool = Tool(name="odd", description="Odd.", schema=schema, function=lambda **given: "ok")
    session = model.agent(tools=[tool], **settings).run("Go.").session
    assert session.export(wire)["tools"] == model.requests[0].body["tools"]
