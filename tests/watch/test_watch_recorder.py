"""The recorder, given exchanges with no proxy between."""

import base64
import json
import random
import time

import pytest
from scripted import Call, Failure, Reply

from toolring import Price, Session, check
from toolring.entries import Failed, RequestSeen
from toolring.journal.stores.memory import MemoryStore
from toolring.watch import index
from toolring.watch.capture import Body, Capture
from toolring.watch.exchange import Exchange
from toolring.watch.recorder import Recorder

pytestmark = pytest.mark.anyio

KEY = "sk-live-0123456789abcdef"
MARK = {"cache_control": {"type": "ephemeral"}}


def user(content):
    return {"role": "user", "content": content}


def said(content):
    return {"role": "assistant", "content": content}


def use(id, city="Oslo"):
    return [{"type": "tool_use", "id": id, "name": "weather", "input": {"city": city}}]


def result(id, content):
    return user([{"type": "tool_result", "tool_use_id": id, "content": content}])


def tool(name, **more):
    return {"name": name, "description": "", "input_schema": {"type": "object"}, **more}


class Watch:
    def __init__(self):
        self.store = MemoryStore()
        self.recorder = Recorder(self.store)
        self.billed = 0

    async def post(self, path, request, response, status=200, is_whole=True):
        request, response = (one if isinstance(one, bytes) else json.dumps(one).encode() for one in (request, response))
        exchange = Exchange(path, request, status, response, time.time(), "llm.example", is_whole, (KEY,))
        return await self.recorder.record(exchange)

    async def ask(self, messages, reply="OK", status=200, **body):
        content = [{"type": "text", "text": reply}] if isinstance(reply, str) else reply
        usage = {"input_tokens": len(json.dumps(messages)), "output_tokens": 5}
        answer = {"type": "message", "content": content, "stop_reason": "end_turn", "usage": usage}
        self.billed += usage["input_tokens"] if status == 200 else 0
        request = {"model": "claude-sonnet-5-6", "system": "Be brief.", "messages": messages, **body}
        return await self.post("/v1/messages", request, answer if status == 200 else {"error": reply}, status)

    async def sessions(self):
        """Each is a valid conversation, its journal loads, and together they account for all that was billed."""
        sessions = {one.id: await Session.aopen(self.store, one.id) for one in await self.store.sessions()}
        for session in sessions.values():
            assert not [finding for finding in check(session.export()) if finding.severity == "error"]
            assert (await Session().aload(session.export("journal"))).messages == session.messages
        if self.billed:
            assert sum(session.bill().usage.input_tokens for session in sessions.values()) == self.billed
            assert all(session.bill().total is not None for session in sessions.values())
        return sessions

    async def only(self):
        [session] = (await self.sessions()).values()
        return session


@pytest.fixture
def watch():
    return Watch()


def texts(session):
    return [m.results[0].text if hasattr(m, "results") else m.text for m in session.messages]


@pytest.mark.parametrize("stream", [True, False])
async def test_a_run_on_each_wire_is_recorded_with_its_own_bill(serve, wire, stream, watch, waits):
    def weather(city: str) -> str:
        """Get the weather."""
        return f"Rain in {city}. " * 300

    calls = [Call("weather", {"city": "Oslo"}), Call("weather", {"city": "Rome"})]
    script = [Reply("Looking.", calls, thinking="Hm."), Failure(503), Reply("Rain."), Reply("Yes.")]
    model, exchanges = serve(script, wire), []
    answer = model.answer

    def tapped(path, headers, raw):
        exchanges.append((path.split("?")[0], raw, response := answer(path, headers, raw)))
        return response

    model.answer = tapped
    agent = model.agent(tools=[weather], system="Be brief.", stream=stream)
    own = (await agent.arun("Weather?")).session
    await agent.arun("Umbrella?", session=own)
    for path, raw, response in exchanges:
        body = response.body if isinstance(response.body, bytes) else response.body.encode()
        assert (await watch.post(path, raw, body, response.status)).miss is None
    session = await watch.only()
    assert texts(session) == texts(own)
    assert session.bill().usage == own.bill().usage
    assert session.bill().total == own.bill().total
    assert [(r.call_id, r.dollars) for r in session.bill().results] == [
        (r.call_id, r.dollars) for r in own.bill().results
    ]
    assert session.export("journal").count("Rain in Oslo") == 300


async def test_conversations_with_one_first_prompt_stay_apart(watch):
    ids = [(await watch.ask([user("Go")], use(f"call_{n}"))).session_id for n in range(3)]
    for n in (1, 2, 0):
        recorded = await watch.ask([user("Go"), said(use(f"call_{n}")), result(f"call_{n}", f"is {n}")])
        assert (recorded.session_id, recorded.is_new) == (ids[n], False)
    assert len(await watch.sessions()) == 3


async def test_conversations_that_are_alike_word_for_word_each_get_a_session(watch):
    for messages in [user("Hi")], [user("Hi"), said("OK"), user("More")]:
        for _ in range(3):
            await watch.ask(messages)
    assert [texts(one) for one in (await watch.sessions()).values()] == [["Hi", "OK", "More", "OK"]] * 3


async def test_examples_in_a_prompt_join_nothing_and_are_not_billed(watch):
    for word in "good", "bad":
        await watch.ask([user("great"), said("OK"), user(word)])
    assert [len(one.bill().requests) for one in (await watch.sessions()).values()] == [1, 1]


CANNED = "I cannot help with that. Please write to our support team."


async def test_users_who_get_the_same_reply_stay_apart_in_sliding_windows(watch):
    histories, ids = {"ann": [], "bob": []}, {"ann": set(), "bob": set()}
    for turn in range(6):
        for name in sorted(histories, reverse=turn % 3 == 0):
            prompt, reply = ("Thanks", CANNED) if turn % 2 else (f"{name} asks {turn}", f"For {name}: {turn}")
            histories[name].append(user(prompt))
            ids[name].add((await watch.ask(histories[name][-5:], reply)).session_id)
            histories[name].append(said(reply))
    assert (len(ids["ann"]), len(ids["bob"]), len(await watch.sessions())) == (1, 1, 2)


@pytest.mark.parametrize(
    ("ann", "bob"),
    [
        ([user("Ann's")], [user("Bob's"), said(CANNED), user("Why?")]),
        ([user("Ann's"), said("A"), user("Pay")], [user("Bob's"), said("B"), user("Pay"), said(CANNED), user("Why?")]),
        ([user("Example"), said(CANNED), user("Ann's")], [user("Example"), said(CANNED), user("Bob's")]),
        ([said(CANNED), user("Ann's")], [said(CANNED), user("Bob's")]),
    ],
)
async def test_a_canned_reply_that_never_passed_for_this_user_joins_nobody(watch, ann, bob):
    await watch.ask(ann, CANNED)
    assert (await watch.ask(bob)).is_new


async def test_a_shared_greeting_and_a_canned_reply_join_nobody(watch):
    await watch.ask([user("Hi")], "Hello")
    await watch.ask([user("Hi"), said("Hello"), user("Ann's")], CANNED)
    assert (await watch.ask([user("Hi"), said("Hello"), user("Bob's"), said(CANNED), user("Why?")])).is_new


async def test_users_whose_prompts_lose_their_context_each_keep_their_session(watch):
    ids = {name: (await watch.ask([user(f"Notes. {name} asks")], CANNED)).session_id for name in ("Ann", "Bob")}
    for name in "Bob", "Ann":
        assert (await watch.ask([user(f"{name} asks"), said(CANNED), user("Notes. Why?")])).session_id == ids[name]


async def test_a_sliding_window_is_stored_once_and_its_dropped_past_is_not_read_again(watch, monkeypatch):
    sizes, read, history = [], watch.store.read, [user("Go")]

    async def counting(*given):
        sizes.append(len(entries := await read(*given)))
        return entries

    monkeypatch.setattr(watch.store, "read", counting)
    for step in range(30):
        await watch.ask([history[0], *history[1:][-4:]], use(f"call_{step}"), system=f"Step {step}")
        history += [said(use(f"call_{step}")), result(f"call_{step}", f"Rain {step}.")]
    assert len(sizes) == 29 and max(sizes) < 10
    session = await watch.only()
    assert texts(session) == ["Go", "", "Rain 27.", "", "Rain 28.", ""]
    assert session.export("journal").count('"text":"Rain 5."') == 1


async def test_a_request_that_the_client_gave_up_on_makes_the_total_unknown(watch):
    await watch.ask([user("Go")], use("a"))
    body = {"model": "claude-sonnet-5-6", "system": "Be brief.", "messages": PAST[:3]}
    sent = Body()
    sent.add(json.dumps(body).encode())
    gave_up = await watch.recorder.record(Capture("POST", "llm.example", "/v1/messages", (), sent).exchange())
    assert "hung up" in gave_up.problem
    await watch.ask(PAST[:3])
    watch.billed = 0
    bill = (await watch.only()).bill()
    assert [one.dollars is None for one in bill.requests] == [False, True, False]
    assert (bill.total, bill.known_total > 0) == (None, True)


async def test_a_miss_that_the_provider_explains_is_told_with_its_reason(watch):
    body = {"model": "claude-sonnet-5-6", "messages": [user("Go")], **MARK}
    usage = {"input_tokens": 1, "cache_creation_input_tokens": 5000}
    answer = {"type": "message", "content": use("a"), "stop_reason": "tool_use", "usage": usage}
    await watch.post("/v1/messages", body, answer)
    answer |= {"content": use("b"), "diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}
    miss = (await watch.post("/v1/messages", body | {"messages": PAST[:3]}, answer)).cache_miss
    assert (miss.cause, miss.provider_reason) == ("tools", "tools_changed")
    assert (await watch.only()).bill().requests[1].cache_miss == miss


async def test_a_given_price_is_for_its_model_and_a_bare_one_for_the_rest(watch):
    watch.recorder = Recorder(watch.store, {"claude-sonnet-5-6": Price(1e6, 0), None: Price(0, 1e6)})
    named, other = await watch.ask([user("Hi")]), await watch.ask([user("Ho")], model="my-own")
    sessions = await watch.sessions()
    assert sessions[named.session_id].bill().total == named.reply.usage.input_tokens
    assert sessions[other.session_id].bill().total == 5


async def test_retries_stay_in_their_session(watch):
    await watch.ask([user("Go")], "Overloaded", 529)
    await watch.ask([user("Go")], use("a"))
    history = [user("Go"), said(use("a")), result("a", "Rain")]
    await watch.ask(history, "Slow down", 429)
    await watch.ask(history, use("lost"))
    await watch.ask(history, use("b"))
    await watch.ask([*history, said(use("b")), result("b", "Sun")], "Mixed")
    assert texts(await watch.only()) == ["Go", "", "Rain", "", "Sun", "Mixed"]


async def test_a_branch_is_a_fork_that_does_not_pay_for_its_past(watch):
    trunk = await watch.ask([user("Go")], use("a"))
    past = [user("Go"), said(use("a"))]
    await watch.ask([*past, result("a", "Rain")], "Wet")
    branch = await watch.ask([*past, result("a", "Sun")], "Busy", 529)
    assert not (await watch.ask([*past, result("a", "Sun")], "Dry")).is_new
    await watch.ask([*past, result("a", "Rain"), said("Wet"), user("Why?")], "Clouds")
    sessions = await watch.sessions()
    assert texts(sessions[trunk.session_id]) == ["Go", "", "Rain", "Wet", "Why?", "Clouds"]
    assert texts(sessions[branch.session_id]) == ["Go", "", "Sun", "Dry"]
    assert {one.parent for one in await watch.store.sessions()} == {"", trunk.session_id}


SUMMARY = "The user asked about the weather, and it rains in Oslo."
PAST = [user("Go"), said(use("a")), result("a", "Rain all day"), said(use("b")), result("b", "Sun")]


@pytest.mark.parametrize(
    ("edited", "expected", "place"),
    [
        (
            [*PAST[:2], result("a", "[cleared]"), *PAST[3:]],
            ["Go", "", "[cleared]", "", "Sun"],
            'messages[2], the result of a, character 1: "Rain all day" became "[cleared]"',
        ),
        ([user("Stop"), *PAST[1:]], ["Stop", "", "Rain all day", "", "Sun"], "messages[0], character 1"),
        ([PAST[0], *PAST[3:]], ["Go", "", "Sun"], "messages[1]"),
        ([user(SUMMARY), said("Noted"), user("On"), *PAST[3:]], [SUMMARY, "Noted", "On", "", "Sun"], "messages[0]"),
    ],
)
async def test_an_edited_history_is_the_same_conversation(watch, edited, expected, place):
    await watch.ask(PAST[:1], use("a"))
    await watch.ask(PAST[:3], use("b"))
    assert (await watch.ask(edited, "Done")).miss.startswith(place)
    assert (await watch.ask([*edited, said("Done"), user("Bye")])).miss is None
    session = await watch.only()
    assert texts(session) == [*expected, "Done", "Bye", "OK"]
    assert session.export("journal").count('"text":"Rain all day"') == 1


@pytest.mark.parametrize("kept", [[], PAST[1:3]])
async def test_a_history_that_gives_way_to_the_models_summary_is_the_same_conversation(watch, kept):
    await watch.ask(PAST[:1], use("a"))
    await watch.ask([*PAST[:3], user("Summarise")], SUMMARY)
    await watch.ask([user(f"So far: {SUMMARY}"), *kept])
    assert texts(await watch.only())[0] == f"So far: {SUMMARY}"


@pytest.mark.parametrize(
    ("change", "cause", "place"),
    [
        ({"system": "It is 12:02 now."}, "system", 'system, character 11: "12:01" became "12:02"'),
        ({"tools": [tool("b"), tool("a")]}, "tools", "tools in another order: b stands where a stood"),
        ({"tools": [tool("a")], "system": "New"}, "tools", "tools: b removed"),
        ({"tool_choice": {"type": "any"}}, "settings", 'tool_choice: unset became {"type":"any"}'),
        ({"temperature": 0, "max_tokens": 9}, None, ""),
        ({"system": [{"type": "text", "text": "It is 12:01 now.", **MARK}]}, None, ""),
        ({"tools": [tool("a"), tool("b", **MARK)]}, None, ""),
    ],
)
async def test_the_first_difference_is_named(watch, change, cause, place):
    body = {"system": "It is 12:01 now.", "tools": [tool("a"), tool("b")]}
    await watch.ask([user([{"type": "text", "text": "Hi", **MARK}])], **body)
    await watch.ask([user("Hi"), said("OK"), user("More")], **body | change)
    entries = await watch.store.read((await watch.only()).id)
    seen = [entry for entry in entries if isinstance(entry, RequestSeen)]
    assert seen == [RequestSeen(None, "", True), RequestSeen(cause, place, "cache_control" in str(change))]


async def test_a_refusal_names_the_rule_and_the_call_and_the_mended_request_goes_on(watch):
    await watch.ask(PAST[:1], use("toolu_7"))
    refused = await watch.ask([user("Go"), said(use("toolu_7")), user("Well?")], f"Bad, {KEY}", 400)
    assert "missing-result" in refused.problem and "toolu_7" in refused.problem and KEY not in refused.problem
    assert (await watch.store.read(refused.session_id))[-1] == Failed("ProviderError", refused.problem, 400)
    await watch.ask([user("Go"), said(use("toolu_7")), result("toolu_7", "Rain")])
    assert texts(await watch.only()) == ["Go", "", "Rain", "OK"]


def response(id, *output):
    return {"id": id, "status": "completed", "output": output, "usage": {"input_tokens": 50, "output_tokens": 5}}


def message(id, text):
    return {"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": text}]}


CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "weather", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "Rain"}


async def test_previous_response_id_continues_and_branches(watch):
    async def ask(previous, input, answer, status=200):
        body = {"model": "gpt-5", "previous_response_id": previous, "input": input}
        return await watch.post("/v1/responses", body, answer, status)

    trunk = await ask(None, "Go", response("r1", CALL))
    assert '"c1" has no result' in (await ask("r1", "Well?", {"error": "No"}, 400)).problem
    await ask("r1", [OUTPUT], response("r2", message("m2", "Wet")))
    await ask("r2", "Why?", response("r3", message("m3", "Clouds")))
    branch = await ask("r2", "Where?", response("r4", message("m4", "Oslo")))
    watch.billed = 200
    sessions = await watch.sessions()
    assert texts(sessions[trunk.session_id]) == ["Go", "", "Rain", "Wet", "Why?", "Clouds"]
    assert texts(sessions[branch.session_id]) == ["Go", "", "Rain", "Wet", "Where?", "Oslo"]


async def test_a_reply_may_come_back_as_a_reference(watch):
    await watch.post("/v1/responses", {"model": "gpt-5", "input": "Go"}, response("r1", CALL))
    items = [user("Go"), {"type": "item_reference", "id": "fc_1"}, OUTPUT]
    await watch.post("/v1/responses", {"model": "gpt-5", "input": items}, response("r2", message("m2", "Wet")))
    assert texts(await watch.only()) == ["Go", "", "Rain", "Wet"]


async def test_generate_content_whose_calls_have_no_ids(watch):
    contents = [{"parts": [{"text": "Go"}]}]
    for city in "Oslo", "Rome", None:
        part = {"functionCall": {"name": "weather", "args": {"city": city}}} if city else {"text": "Done"}
        content = {"role": "model", "parts": [part]}
        answer = {"candidates": [{"content": content, "finishReason": "STOP"}]}
        answer["usageMetadata"] = {"promptTokenCount": 50 * len(contents), "candidatesTokenCount": 5}
        await watch.post("/v1beta/models/gemini-2.5-flash:generateContent", {"contents": contents}, answer)
        contents += [content, {"parts": [{"functionResponse": {"name": "weather", "response": city}}]}]
    watch.billed = 450
    assert texts(await watch.only()) == ["Go", "", "Oslo", "", "Rome", "Done"]


async def test_unknown_blocks_and_pictures_are_kept_and_keys_are_not(watch):
    picture = {"type": "image", "source": {"type": "base64", "data": base64.b64encode(b"\x89PNG..").decode()}}
    prompt = user([{"type": "hologram", "depth": 3}, picture, {"type": "text", "text": f"Use {KEY} \ud83d"}])
    reply = [{"type": "novelty"}, {"type": "text", "text": f"Using {KEY}"}]
    await watch.ask([prompt], reply)
    await watch.ask([prompt, said(reply), user("Thanks")])
    session = await watch.only()
    assert "hologram" in session.messages[0].text and session.messages[0].parts[1].media_type == "image/png"
    assert KEY not in session.export("journal")


async def test_a_stream_that_breaks_off_costs_at_least_what_it_reported(watch):
    start = b'data: {"type":"message_start","message":{"usage":{"input_tokens":70}}}\n\ndata: {"type":"cont'
    body = {"model": "claude-sonnet-5-6", "system": "Be brief.", "messages": [user("Go")]}
    assert "broke off" in (await watch.post("/v1/messages", body, start, is_whole=False)).problem
    await watch.ask([user("Go")])
    watch.billed = 0
    session = await watch.only()
    assert texts(session) == ["Go", "OK"]
    cut = session.bill().requests[0]
    assert (cut.usage.input_tokens, cut.dollars, cut.known_dollars) == (70, None, pytest.approx(70 * 2e-6))


async def test_other_requests_are_not_recorded(watch):
    for path, body in ("/v1/messages/count_tokens", {"messages": []}), ("/v1/messages", b"\xff"), ("/v1/responses", []):
        assert await watch.post(path, body, {}) is None
    assert not await watch.store.sessions()


@pytest.mark.parametrize("change", [Session.awipe, Session.adelete])
async def test_a_session_that_someone_else_changed_is_left_to_them(watch, change):
    first = await watch.ask([user("Hi")])
    await change(await Session.aopen(watch.store, first.session_id))
    second = await watch.ask([user("Hi"), said("OK"), user("More")])
    assert second.is_new
    assert texts(await Session.aopen(watch.store, second.session_id)) == ["Hi", "OK", "More", "OK"]


async def test_the_idlest_conversation_is_forgotten_and_goes_on_in_a_new_session(watch, monkeypatch):
    monkeypatch.setattr(index, "MOST_CONVERSATIONS", 2)
    for prompt in "abc":
        await watch.ask([user(prompt)])
    later = [await watch.ask([user(prompt), said("OK"), user(f"More {prompt}")]) for prompt in "ca"]
    assert [one.is_new for one in later] == [False, True]
    assert len(await watch.sessions()) == 4


def disturb(history, chance):
    """One of the things that programs do to a history. Each leaves every call with its result."""
    replies = [at for at, one in enumerate(history) if one["role"] == "assistant"]
    at, blocks = chance.choice(replies), None
    if isinstance(history[at + 1]["content"], list):
        blocks = history[at + 1]["content"]
    edited = result(blocks[0]["tool_use_id"], chance.choice("xyz")) if blocks else user(chance.choice("xyz"))
    return chance.choice(
        [
            [*history[: at + 1], edited, *history[at + 2 :]],
            [*history[: at + 1], edited],
            [history[0], *history[at:]],
            [user("Summary"), said("Noted"), user("On"), *history[at:]],
        ]
    )


@pytest.mark.parametrize("seed", range(4))
async def test_any_mix_of_edits_retries_and_branches_stores_what_was_sent(watch, seed):
    chance = random.Random(seed)
    histories = [[user("Go")], [user("Go")]]
    for step in range(30):
        history = histories[which := chance.randrange(len(histories))]
        if len(history) > 1 and chance.random() < 0.4:
            history = disturb(history, chance)
        if chance.random() < 0.2:
            await watch.ask(history, "Busy", 529)
            continue
        id = chance.choice(["call_0", f"call_{step}"])
        reply = chance.choice(["OK", f"Answer {step}", use(id), use(id, str(step))])
        recorded = await watch.ask(history, reply, system=chance.choice(["A", "A", "B"]))
        history = [*history, said(reply)]
        sent = [one["content"] for one in history]
        expected = [one if isinstance(one, str) else one[0].get("content", "") for one in sent]
        assert texts(await Session.aopen(watch.store, recorded.session_id)) == expected
        history.append(user("More") if isinstance(reply, str) else result(id, chance.choice("xyz")))
        if chance.random() < 0.15:
            histories.append(history)
        else:
            histories[which] = history
    await watch.sessions()


async def test_a_request_is_priced_by_the_tier_that_served_it():
    watch, usage = Watch(), {"input_tokens": 100_000, "output_tokens": 1000}
    request = {"model": "gpt-6.2-sol", "input": "Hi", "service_tier": "auto"}
    output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello."}]}]
    await watch.post("/v1/responses", request, {"output": output, "usage": usage, "service_tier": "priority"})
    assert (await watch.only()).bill().total == 0.42
