"""A small AG-UI client for tests. It keeps messages as the protocol's own does, and fails on a stream out of order."""

import asyncio
import functools
import json
import uuid

from toolring import agui


def in_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 60))

    return run


async def post(agent, session, request, client=None, **options):
    return await (client or Client()).read(await agui.respond(agent, request, session=session, **options))


async def reloaded(session):
    return await Client().read(await agui.follow(session))


def body(text=None, **fields):
    messages = [{"id": str(uuid.uuid4()), "role": "user", "content": text}] if text is not None else []
    return {"threadId": "thread", "runId": "run", "messages": messages, **fields}


def answers(interrupts, approved=True):
    return [{"interruptId": i["id"], "status": "resolved", "payload": {"approved": approved}} for i in interrupts]


def frames(raw):
    """Each event with its id."""
    for frame in raw.decode().split("\n\n"):
        fields = dict(line.split(": ", 1) for line in frame.split("\n") if line)
        if "data" in fields:
            yield fields.get("id"), json.loads(fields["data"])


class Client:
    def __init__(self):
        self.messages, self.events, self.last_id = {}, [], None
        self._open, self._subagents = set(), set()

    @property
    def last(self):
        return self.events[-1]

    @property
    def interrupts(self):
        return self.last["outcome"]["interrupts"]

    @property
    def said(self):
        return [(message["role"], message["content"]) for message in self.messages.values() if message.get("content")]

    def count(self, kind):
        return sum(event["type"] == kind for event in self.events)

    async def read(self, stream, until=lambda client: False):
        """Read to the end, or drop the connection at the first event after which `until` holds."""
        try:
            async for chunk in stream:
                for event_id, event in frames(chunk):
                    self.apply(event_id, event)
                    if until(self):
                        return self
            assert self.last["type"] in ("RUN_FINISHED", "RUN_ERROR")
            return self
        finally:
            await stream.aclose()

    def apply(self, event_id, event):
        self.last_id = event_id or self.last_id
        self.events.append(event)
        key, owner = event.get("messageId"), {k: v for k, v in event.items() if k == "subagentRunId"}
        match event["type"]:
            case "RUN_STARTED":
                self._open, self._subagents = set(), set()
            case "RUN_FINISHED":
                assert not self._open
            case "SUBAGENT_STARTED":
                assert event["subagentRunId"] not in self._subagents
                self._subagents.add(event["subagentRunId"])
                self._open.add(event["subagentRunId"])
            case "SUBAGENT_FINISHED" | "SUBAGENT_ERROR":
                self._open.remove(event["subagentRunId"])
            case "MESSAGES_SNAPSHOT":
                self.messages = {message["id"]: json.loads(json.dumps(message)) for message in event["messages"]}
            case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START":
                assert key not in self._open
                self._open.add(key)
                self.messages.setdefault(key, {"id": key, "role": event["role"], "content": ""} | owner)
            case "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT":
                assert key in self._open
                self.messages[key]["content"] += event["delta"]
            case "TEXT_MESSAGE_END" | "REASONING_MESSAGE_END":
                self._open.remove(key)
            case "TOOL_CALL_START":
                self._started = event
            case "TOOL_CALL_ARGS":
                key, function = self._started["parentMessageId"], {"name": self._started["toolCallName"]}
                call = {"id": event["toolCallId"], "type": "function"}
                message = self.messages.setdefault(key, {"id": key, "role": "assistant"} | owner)
                calls = message.setdefault("toolCalls", [])
                calls.append(call | {"function": function | {"arguments": event["delta"]}})
            case "TOOL_CALL_RESULT":
                assert key not in self.messages
                self.messages[key] = {"id": key} | {k: v for k, v in event.items() if k not in ("type", "messageId")}
