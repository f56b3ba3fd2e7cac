"""Anthropic's own runner."""

import anthropic


def start(job, tools, max_steps):
    client = anthropic.Anthropic(base_url=job.url, api_key="none")
    wrapped = [anthropic.beta_tool(tool) for tool in tools]
    caching = {"cache_control": {"type": "ephemeral"}} if job.tuned else {}
    history = []

    def ask(prompt):
        history.append({"role": "user", "content": prompt})
        runner = client.beta.messages.tool_runner(
            model=job.model, max_tokens=4096, tools=wrapped, messages=history, thread=False, **caching
        )
        reply = runner.until_done()
        history[:] = runner._params["messages"]  # noqa: SLF001
        return "".join(block.text for block in reply.content if block.type == "text")

    return ask
