"""What hosts really send on the Anthropic, Responses and Gemini wires. Each kind was seen in recorded traffic."""

import pytest
from scripted import Call, Failure, Reply, sse
from scripted.oracles import as_the_sdk_types_it

from toolring import ConfigError, Document, Image, ProviderError, Session, Usage, events, messages

each_wire = pytest.mark.parametrize("wire", ["anthropic", "openai", "gemini"])
streamed_or_not = pytest.mark.parametrize("stream", [True, False])
PDF = Document(b"%PDF-1.4 terms", name="terms.pdf")
FROM_CODE = {"type": "code_execution_20250825", "tool_id": "srvtoolu_1"}


def ping() -> str:
    """Check that the service is up."""
    return "pong"


def reply_to(model, **settings):
    session = Session()
    model.agent(**settings).run("Go.", session=session)
    return [message for message in session.messages if isinstance(message, messages.Reply)][-1]


def shown(agent):
    """The text and the thinking that a follower is left with, and the result."""
    text = thinking = ""
    for event in agent.stream("Go."):
        if isinstance(event, events.Retrying):
            text = thinking = ""
        text += event.text if isinstance(event, events.TextDelta) else ""
        thinking += event.thinking if isinstance(event, events.ThinkingDelta) else ""
    return text, thinking.strip(), event


def in_container(name, **fields):
    return Reply(extra={"container": {"id": name, "expires_at": "2030-01-01T00:00:00Z"}}, **fields)


def said(text, phase, kind="output_text"):
    content = [{"type": kind, "text": text, "annotations": []}]
    return {"type": "message", "id": f"msg_{len(text)}", "role": "assistant", "content": content, "phase": phase}


@streamed_or_not
def test_code_that_waits_for_a_result_gets_its_container_back(serve, stream):
    call = {"type": "tool_use", "id": "toolu_1", "name": "ping", "input": {}, "caller": FROM_CODE}
    model = serve([in_container("box", blocks=[call], stop="tool_use"), Reply("Up."), Reply("Still up.")])
    session = Session()
    model.agent(tools=[ping], stream=stream).run("Go.", session=session)
    model.agent(tools=[ping], container={"skills": []}).run("Again.", session=session)
    assert [request.body.get("container") for request in model.requests] == [None, "box", {"id": "box", "skills": []}]


def test_an_expired_container_is_named_only_once(serve):
    gone = Failure(404, "not_found_error", "Container not found: box")
    model = serve([in_container("box", calls=[Call("ping")]), gone, Reply(calls=[Call("ping")]), Reply("Up.")])
    assert model.agent(tools=[ping]).run("Go.").text == "Up."
    assert [request.body.get("container") for request in model.requests] == [None, "box", None, None]


@streamed_or_not
@pytest.mark.parametrize("kind", ["compaction", "advisor_message"])
def test_iterations_outside_the_top_level_counts_are_billed(serve, stream, kind):
    steps = [("message", 100, 5), (kind, 9000, 70), ("message", 300, 6)]
    iterations = [{"type": name, "input_tokens": read, "output_tokens": written} for name, read, written in steps]
    usage = {"input_tokens": 400, "output_tokens": 11, "iterations": iterations}
    reply = reply_to(serve([Reply("Hi.", extra={"usage": usage})]), stream=stream)
    assert (reply.usage, reply.context_tokens) == (Usage(9400, 81), 300)


def test_a_compaction_that_a_stream_counts_twice_is_billed_once(serve):
    compaction = {"input_tokens": 10, "cache_read_input_tokens": 5000, "output_tokens": 70}
    last = {"input_tokens": 200, "cache_read_input_tokens": 0, "output_tokens": 8}
    usage = last | {"iterations": [compaction | {"type": "compaction"}, last | {"type": "message"}]}
    stream = sse(
        {"type": "message_start", "message": {"content": [{"type": "text", "text": "Hi."}], "usage": compaction}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    )
    assert reply_to(serve([stream])).usage == Usage(5210, 78, 5000)


SEARCHES = {
    "anthropic": (
        [
            {"type": "server_tool_use", "id": "s_1", "name": "web_search", "input": {}},
            {"type": "web_search_tool_result", "tool_use_id": "s_1", "content": []},
        ],
        {"input_tokens": 90_000, "output_tokens": 9},
    ),
    "openai": ([{"type": "web_search_call", "id": "ws_1"}], {"input_tokens": 90_000, "output_tokens": 9}),
    "gemini": ([], {"total_input_tokens": 20, "total_tool_use_tokens": 89_980, "total_output_tokens": 9}),
}


@each_wire
@streamed_or_not
def test_the_tokens_of_server_tools_are_billed_but_do_not_fill_the_window(serve, wire, stream):
    blocks, usage = SEARCHES[wire]
    model = serve([Reply("Rain.", blocks=blocks, extra={"usage": usage}), Reply("Yes.")], wire)
    agent, session = model.agent(window=50_000, stream=stream), Session()
    assert agent.run("Weather?", session=session).usage == Usage(90_000, 9)
    assert agent.run("Sure?", session=session).text == "Yes."
    assert len(model.requests) == 2  # A compaction would have taken a request.


@each_wire
@pytest.mark.parametrize(
    ("given", "cost"),
    [
        ({"cost": 0.25}, 0.25),
        ({"cost": 0}, 0),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost_in_usd_ticks": 2_500_000_000}, 0.25),
        ({"cost": -1}, None),
        ({"cost": "much"}, None),
    ],
)
def test_the_cost_that_a_host_reports_is_kept(serve, wire, given, cost):
    usage = {"input_tokens": 20, "output_tokens": 9, "total_input_tokens": 20, **given}
    assert reply_to(serve([Reply("Hi.", extra={"usage": usage})], wire)).cost == cost


def test_gemini_gets_no_empty_signature_back(serve):
    call = {"type": "function_call", "id": "c1", "name": "ping", "arguments": {}, "signature": ""}
    model = serve([Reply(thinking="Hmm.", blocks=[call]), Reply("Up.")], "gemini")
    model.agent(tools=[ping]).run("Go.")
    assert "signature" not in model.requests[1].assistant


def test_geminis_placeholder_is_a_thought_that_opens_the_turn(serve):
    model = serve([Reply("Checking.", [Call("ping")]), Reply("Up.")], "gemini")
    model.agent(tools=[ping]).run("Go.")
    body = model.requests[1].body
    assert [step["type"] for step in body["input"][1:4]] == ["thought", "model_output", "function_call"]
    assert as_the_sdk_types_it("gemini", body) == body


@each_wire
@streamed_or_not
@pytest.mark.parametrize("text", ["<think>Let me see.</think>\nOslo.", "Let me see.\n</think>\nOslo."])
def test_reasoning_in_tags_is_no_part_of_the_answer(serve, wire, stream, text):
    text, thinking, result = shown(serve([Reply(text)], wire).agent(stream=stream))
    assert (text, thinking, result.text) == ("Oslo.", "Let me see.", "Oslo.")


@streamed_or_not
@pytest.mark.parametrize(
    "item",
    [
        said("Let me see.", "commentary"),
        {"type": "reasoning", "id": "r", "summary": [], "content": [{"type": "reasoning_text", "text": "Let me see."}]},
        said("Let me see.", None, "reasoning_text"),
    ],
)
def test_commentary_and_reasoning_text_are_no_part_of_the_answer(serve, stream, item):
    text, thinking, result = shown(serve([Reply("Oslo.", blocks=[item])], "openai").agent(stream=stream))
    assert (text, thinking, result.text) == ("Oslo.", "Let me see.", "Oslo.")


@each_wire
def test_without_streaming_a_run_is_the_same(serve, wire):
    model = serve([Reply("Checking. ", [Call("ping")], thinking="Hmm."), Reply("Up.")], wire)
    text, thinking, result = shown(model.agent(tools=[ping], stream=False))
    assert (text, thinking, result.text) == ("Checking. Up.", "Hmm.", "Up.")
    assert [request.body["stream"] for request in model.requests] == [False, False]
    with pytest.raises(ConfigError, match="stream must be True or False"):
        model.agent(stream="no")


@each_wire
def test_a_pdf_is_sent_as_one_in_a_prompt_and_in_a_result(serve, wire):
    def terms() -> Document:
        """Fetch the terms."""
        return PDF

    model = serve([Reply(calls=[Call("terms")], thinking=""), Reply("Read.")], wire)
    model.agent(tools=[terms], **{"cache_control": False} if wire == "anthropic" else {}).run(["Compare.", PDF])
    source = {"type": "base64", "media_type": "application/pdf", "data": PDF.base64}
    url = f"data:application/pdf;base64,{PDF.base64}"
    form = {
        "anthropic": {"type": "document", "source": source, "title": "terms.pdf"},
        "openai": {"type": "input_file", "filename": "terms.pdf", "file_data": url},
        "gemini": {"type": "document", "data": PDF.base64, "mime_type": "application/pdf"},
    }[wire]
    body = model.requests[1].body
    assert str(body).count(str(form)) == 2
    assert as_the_sdk_types_it(wire, body) == body


@pytest.mark.parametrize(
    ("wire", "part", "words"),
    [
        ("gemini", Image(b"\x89PNG broken"), "Provided image is not valid."),
        ("gemini", PDF, "The document has no pages."),
        ("anthropic", PDF, "messages.0.content.1.pdf.source.base64.data: The PDF specified was not valid."),
        ("openai", PDF, "The file you uploaded is badly formatted or corrupted."),
    ],
)
def test_an_attachment_that_cannot_be_read_becomes_a_note(serve, wire, part, words):
    model = serve([Failure(400, message=words), Reply("I cannot read it.")], wire)
    assert model.agent().run(["What is this?", part]).text == "I cannot read it."
    assert part.base64 not in str(model.requests[1].body)
    assert "was here" in str(model.requests[1].body)


def test_an_error_about_a_document_is_final_if_none_was_sent(serve):
    with pytest.raises(ProviderError) as caught:
        serve([Failure(400, message="No such document.")]).agent().run("Go.")
    assert caught.value.kind == "final"
