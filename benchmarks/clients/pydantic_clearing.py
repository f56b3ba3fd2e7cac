"""Pydantic AI with its harness package, set to page large results and to clear old ones."""

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.capabilities import CompactionThreshold
from pydantic_ai_harness.compaction import ClearToolResults
from pydantic_ai_harness.tool_output_limits import LocalFileOverflowStore, ToolOutputLimits

from .pydantic_agent import model_for

CLEAR_AT = 100_000  # Tokens, as in the example in its own documentation.


def start(job, tools, max_steps):
    paging = ToolOutputLimits(store=LocalFileOverflowStore())
    clearing = [CompactionThreshold(tokens=CLEAR_AT), ClearToolResults()]
    agent = Agent(
        model_for(job), tools=tools, capabilities=[paging, *clearing], model_settings={"anthropic_cache": job.tuned}
    )
    limits = UsageLimits(request_limit=max_steps)
    history = []

    def ask(prompt):
        result = agent.run_sync(prompt, message_history=history, usage_limits=limits)
        history[:] = result.all_messages()
        return result.output

    return ask
