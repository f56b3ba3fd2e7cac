"""The four ways to run, events, cancellation, and living among threads and loops."""

import asyncio
import contextlib
import contextvars
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from calling import calls
from scripted import Failure, Reply

from toolring import Agent, ConfigError, Context, Model, ProviderError, Result, Session, tool
from toolring.events import CallStarted, Progress, StepStarted, TextDelta
from toolring.testing import ScriptedModel

PATIENCE = 10  # Seconds. Only a failing test waits this long.


def relay(request):
    """Calls the tool that the prompt names first, and answers with its result."""
    return Reply(request.results[0].text) if request.results else calls(request.prompt.split()[0])


async def collected(stream):
    return [event async for event in stream]


async def blocking_a_loop(function):
    return function()


WAYS = {
    "run": lambda agent, *a, **k: agent.run(*a, **k),
    "arun": lambda agent, *a, **k: asyncio.run(agent.arun(*a, **k)),
    "stream": lambda agent, *a, **k: list(agent.stream(*a, **k))[-1],
    "astream": lambda agent, *a, **k: asyncio.run(collected(agent.astream(*a, **k)))[-1],
    "run in a loop": lambda agent, *a, **k: asyncio.run(blocking_a_loop(lambda: agent.run(*a, **k))),
    "stream in a loop": lambda agent, *a, **k: asyncio.run(blocking_a_loop(lambda: list(agent.stream(*a, **k))[-1])),
}


@pytest.fixture(params=WAYS)
def run(request):
    return WAYS[request.param]


def test_each_way_gives_the_result_and_goes_on(serve, run):
    def whoami(ctx: Context):
        return f"{ctx.context} at step {ctx.step}"

    agent = serve(relay).agent(tools=[whoami])
    result = run(agent, "whoami", context="ann")
    assert (result.text, result.stop, result.steps, result.pending) == ("ann at step 1", "done", 2, [])
    assert result.usage.input_tokens > 0
    assert run(agent, "whoami", session=result.session, context="bo").text == "bo at step 1"
    assert len(result.session.messages) == 8


def test_each_way_raises_a_providers_error(serve, run):
    with pytest.raises(ProviderError, match="No such thing"):
        run(serve([Failure(400, "invalid_request_error", "No such thing")]).agent(), "Go.")


def test_context_variables_reach_tools(serve, run):
    user = contextvars.ContextVar("user")

    def blocking():
        return user.get()

    async def awaiting():
        return user.get()

    def generator():
        yield user.get()

    agent = serve(relay).agent(tools=[blocking, awaiting, generator])
    user.set("ann")
    assert [run(agent, name).text for name in ("blocking", "awaiting", "generator")] == ["ann", "ann", '["ann"]']


def test_agents_run_inside_tools_at_any_depth(serve, run):
    def outer():
        return agent.run("awaiting").text

    async def awaiting():
        return (await agent.arun("blocks_its_loop")).text

    async def blocks_its_loop():
        return agent.run("inner").text

    def inner():
        return agent.run("leaf").text

    def leaf():
        return "found"

    tools = [tool(timeout=PATIENCE)(function) for function in (outer, awaiting, blocks_its_loop, inner, leaf)]
    agent = serve(relay).agent(tools=tools)
    assert run(agent, "outer").text == "found"


def test_one_agent_serves_threads_and_tasks_at_once(serve):
    everyone = threading.Barrier(12, timeout=PATIENCE)

    def meet(ctx: Context):
        everyone.wait()
        return ctx.context

    async def tasks():
        return await asyncio.gather(*(agent.arun("meet", context=n) for n in range(6, 12)))

    agent = serve(relay).agent(tools=[meet])
    with ThreadPoolExecutor(6) as pool:
        threaded = pool.map(lambda way, n: way(agent, "meet", context=n), WAYS.values(), range(6))
        on_tasks = asyncio.run(tasks())
        assert [result.text for result in [*threaded, *on_tasks]] == [str(n) for n in range(12)]


@pytest.mark.parametrize("way", ["stream", "astream"])
def test_events_come_in_order_while_the_run_goes_on(serve, way):
    seen, events = threading.Event(), []

    def work(ctx: Context):
        ctx.progress("Half way", 1, 2)
        return "finished" if seen.wait(PATIENCE) else "the progress was held back"

    def take(event):
        events.append(event)
        if isinstance(event, Progress):
            seen.set()

    async def follow():
        async for event in agent.astream("work"):
            take(event)

    agent = serve(relay).agent(tools=[work])
    asyncio.run(follow()) if way == "astream" else list(map(take, agent.stream("work")))
    wanted = [
        "Prompt",
        "StepStarted",
        "Reply",
        "CallStarted",
        "Progress",
        "ToolResult",
        "StepStarted",
        "TextDelta",
        "Reply",
        "Result",
    ]
    assert [name for event in events if (name := type(event).__name__) in wanted] == wanted
    (started,) = [event for event in events if isinstance(event, CallStarted)]
    assert Progress("Half way", 1, 2, started.call.id) in events
    assert StepStarted(2) in events and TextDelta("finished") in events


class Hang:
    """A tool that never returns by itself."""

    def __init__(self, kind):
        self.started, self.release = threading.Event(), threading.Event()
        self.tool = tool(name="hang")(getattr(self, kind))

    def blocking(self, ctx: Context):
        self.started.set()
        ctx.progress("Hanging")
        self.release.wait(PATIENCE)

    async def awaiting(self, ctx: Context):
        self.started.set()
        ctx.progress("Hanging")
        await asyncio.Event().wait()


def cancel_the_task(agent, session, hang):
    async def main():
        task = asyncio.create_task(agent.arun("hang", session=session))
        await asyncio.to_thread(hang.started.wait, PATIENCE)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())


def leave_the_stream(agent, session, hang):
    for event in agent.stream("hang", session=session):
        if isinstance(event, Progress):
            break


def close_the_async_stream(agent, session, hang):
    async def main():
        async with contextlib.aclosing(agent.astream("hang", session=session)) as stream:
            async for event in stream:
                if isinstance(event, Progress):
                    break

    asyncio.run(main())


def cancel_the_session(agent, session, hang):
    for event in agent.stream("hang", session=session):
        if isinstance(event, Progress):
            session.cancel()
    assert isinstance(event, Result) and event.stop == "cancelled"


@pytest.mark.parametrize("kind", ["blocking", "awaiting"])
@pytest.mark.parametrize("cancel", [cancel_the_task, leave_the_stream, close_the_async_stream, cancel_the_session])
def test_a_cancelled_session_goes_on_with_an_unknown_outcome(serve, cancel, kind):
    hang, session, model = Hang(kind), Session(), serve(relay)
    agent = model.agent(tools=[hang.tool])
    cancel(agent, session, hang)
    assert len(model.requests) == 1
    assert agent.run(session=session).text.startswith("Outcome unknown: the call was interrupted")
    hang.release.set()


def test_a_run_goes_on_straight_after_a_break_in_async_for(serve):
    agent, session = serve(relay).agent(tools=[Hang("awaiting").tool]), Session()

    async def main():
        async for event in agent.astream("hang", session=session):
            if isinstance(event, Progress):
                break
        return await agent.arun(session=session)

    assert asyncio.run(main()).text.startswith("Outcome unknown")


def test_cancelling_during_a_request_leaves_only_the_prompt(serve):
    session, ended = Session(), threading.Event()

    def script(request):
        session.cancel()
        ended.wait(PATIENCE)
        return Reply("Too late.")

    result = serve(script).agent().run("Go.", session=session)
    ended.set()
    assert (result.stop, result.text, len(session.messages)) == ("cancelled", "", 1)


def test_a_tool_may_stop_the_run(serve):
    def finish(ctx: Context):
        ctx.stop()
        return "finished"

    agent = serve(relay).agent(tools=[finish])
    result = agent.run("finish")
    assert (result.stop, result.steps) == ("cancelled", 1)
    assert agent.run(session=result.session).text == "finished"


PROGRAM = """
import asyncio, threading
from toolring.testing import ScriptedModel
from toolring import Agent, tool

@tool(timeout=0.05)
def hang():
    threading.Event().wait()

async def main():
    return [(await agent.arun("hang")).stop, agent.run("hang").stop]

agent = Agent("anthropic:claude-sonnet-5-6", tools=[hang])
print(agent.run("hang").stop, *asyncio.run(main()))
unfinished = agent.stream("hang")
next(unfinished)
"""


def test_a_program_exits_cleanly_while_its_tools_hang(serve):
    command = [sys.executable, "-X", "dev", "-c", PROGRAM]
    ended = subprocess.run(command, env=os.environ | serve(relay).env, capture_output=True, text=True, timeout=60)
    warnings = [line for line in ended.stderr.splitlines() if not line.startswith("Executing <")]  # A busy machine.
    assert (ended.returncode, ended.stdout, warnings) == (0, "done done done\n", [])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"max_step": 3}, "Did you mean max_steps"),
        ({"settings": {"temperature": 0}}, "an argument of its own"),
        ({"setting": {"temperature": 0}}, "an argument of its own"),
        ({"max_steps": 0}, "1 or more"),
        ({"tools": "add"}, "must be a list"),
    ],
)
def test_wrong_settings_are_refused(settings, said):
    with pytest.raises(ConfigError, match=said):
        Agent("anthropic:any", api_key="key", **settings)


@pytest.mark.parametrize(
    ("ours", "others"),
    [
        ("system", "instructions system_message backstory prompt sytsem System"),
        ("output", "output_type output_schema response_model response_format outptu"),
        ("check_output", "output_guardrails checkOutput"),
        ("tools", "toolsets mcp_servers tool"),
        ("max_steps", "max_turns max_iter recursion_limit tool_call_limit maxSteps"),
        ("max_tokens", "max_token maxTokens"),
        ("context", "deps_type context"),
    ],
)
def test_another_name_for_an_argument_is_refused_with_ours(ours, others):
    for name in others.split():
        with pytest.raises(ConfigError, match=f"Agent has no setting {name}. Did you mean {ours}"):
            Agent("openai:any", api_key="key", **{name: "text"})
        with pytest.raises(ConfigError, match=f"Model has no setting {name}. Did you mean {ours}"):
            Agent(Model("openai:any", api_key="key", **{name: "text"}))


def test_a_providers_own_settings_are_not_taken_for_ours():
    names = (
        "response_format prompt mcp_servers models store stop metadata user seed n top_p min_p min_tokens mode_config "
        "max_output_tokens max_completion_tokens max_tool_calls output_config output_format stream_options prediction "
        "modalities context_management parallel_tool_calls tool_config service_tier prompt_cache_key provider"
    )
    settings = {name: {} for name in names.split()} | {"max_completion_tokens": 9, "max_output_tokens": 9}
    assert Agent("openai-chat:any", api_key="key", **settings).model == "openai-chat:any"


@pytest.mark.parametrize(("prompt", "said"), [(" ", "empty"), (None, "no prompt"), ({"role": "user"}, "not a dict")])
def test_a_wrong_prompt_is_refused(serve, prompt, said):
    with pytest.raises(ConfigError, match=said):
        serve([]).agent().run(prompt)


def test_a_tool_given_without_a_list_is_refused():
    def total(numbers: list[int]): ...

    with pytest.raises(ConfigError, match="must be a list"):
        Agent("anthropic:any", api_key="key", tools=total)


def len_of(text: str) -> int:
    """Count."""
    return len(text)


def test_replace_keeps_the_rest_but_gives_another_model_no_key():
    agent = Agent(
        "anthropic:claude-sonnet-5-6", system="Be brief.", api_key="secret", max_tokens=99, tools=iter([len_of])
    )
    model = ScriptedModel(["Done."])
    assert agent.replace(model=model).run("Hi.").text == "Done."
    assert (model.requests[0].system, "len_of" in model.requests[0].tools) == ("Be brief.", True)
    assert agent.replace(system=None).model == agent.model
    with pytest.raises(ConfigError, match="system"):
        agent.replace(instructions="Be long.")
