"""Pydantic AI with its harness package, set to page large results and to clear old ones."""

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.capabilities import CompactionThreshold
from pydantic_ai_harness.compaction import ClearToolResults
from pydantic_ai_harness.tool_output_limits import LocalFileOverflowStore, ToolOutputLimits

from .pydantic_agent import model_for


def start(job, tools, max_steps):
    paging = ToolOutputLimits(store=LocalFileOverflowStore())
    clearing = [CompactionThreshold(tokens=job.clear_at), ClearToolResults()]
    agent = Agent(
        model_for(job), tools=tools, capabilities=[paging, *clearing], model_settings={"anthropic_cache": job.tuned}
    )
    limits = UsageLimits(request_limit=max_steps)

    def ask(prompt):
        return agent.run_sync(prompt, usage_limits=limits).output

    return ask
