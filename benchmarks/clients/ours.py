"""toolring, with its default settings."""

from toolring import Agent, Session


def start(job, tools, max_steps, **settings):
    provider = {"anthropic": "anthropic", "openai": "openai-chat"}[job.wire]
    limit = {"max_steps": max_steps} if max_steps else {}
    agent = Agent(f"{provider}:{job.model}", tools=tools, base_url=job.url, api_key="none", **limit, **settings)
    session = Session()
    return lambda prompt: agent.run(prompt, session=session).text
