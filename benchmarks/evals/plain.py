"""The loop of a tutorial: send `tools`, run the calls, stop at a reply with none. No guidance and no repair."""

import json
from dataclasses import dataclass, field

import aiohttp
import jsonschema

from toolring import Call, ProviderError
from toolring.evals.grading import Made, calls_in
from toolring.evals.running import agent_for
from toolring.evals.staging import Stage
from toolring.session import journal_of
from toolring.testing import ScriptedModel
from toolring.wires.calls import wire_name


@dataclass
class Server:
    url: str  # Ends in /v1.
    key: str = field(repr=False)
    settings: dict

    async def ask(self, messages, tools):
        forms = [{"name": wire_name(t.name), "description": t.description, "parameters": t.schema} for t in tools]
        body = {"model": "local", "messages": messages, "tools": [{"type": "function", "function": f} for f in forms]}
        async with aiohttp.request(
            "POST",
            f"{self.url}/chat/completions",
            json=body | self.settings,
            headers={"authorization": f"Bearer {self.key}"},
            timeout=aiohttp.ClientTimeout(total=None),
        ) as response:
            if response.status != 200:
                raise ProviderError(f"HTTP {response.status}: {(await response.text())[:300]}")
            return (await response.json())["choices"][0]["message"]


async def run_call(case, session, asked):
    """Arguments that fit the schema as they stand reach the same tools and canned results as toolring's do."""
    name, arguments = asked["name"], {}
    if (tool := next((t for t in case.tools.values() if wire_name(t.name) == name), None)) is None:
        return Made(name, {}, False, f"There is no tool called {name}.", True)
    try:
        arguments = json.loads(asked["arguments"])
        jsonschema.validate(arguments, tool.schema)
    except (ValueError, jsonschema.ValidationError) as error:
        return Made(tool.name, arguments, False, getattr(error, "message", str(error)), True)
    start = len(journal_of(session).entries)
    model = ScriptedModel([Call("", name, arguments), "Done."])
    await agent_for(Stage(case), model).arun("Run it.", session=session)
    return calls_in(journal_of(session).entries[start:])[0]


async def plain_loop(case, server, session, max_steps):
    """The calls, the answer, why it stopped, and the steps."""
    messages = [{"role": "system", "content": case.system}] * bool(case.system)
    messages.append({"role": "user", "content": case.prompt})
    calls = []
    for step in range(1, max_steps + 1):
        messages.append(reply := await server.ask(messages, case.tools.values()))
        if not reply.get("tool_calls"):
            return calls, reply.get("content") or "", "done", step
        for asked in reply["tool_calls"]:
            calls.append(made := await run_call(case, session, asked["function"]))
            messages.append(
                {"role": "tool", "tool_call_id": asked["id"], "content": "Error: " * made.is_error + made.result}
            )
    return calls, "", "max_steps", max_steps
