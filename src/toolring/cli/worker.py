"""`toolring worker`."""

from dataclasses import replace
from typing import Any

import click

from ..stores import shown_store
from .settings import agent_for, agent_options, queue_options, settle
from .terminal import say
from .toolkit import tools_for


@click.command(epilog="--max-steps caps every run. Without it, a run that brings no limit of its own gets 40.")
@click.option("--temporal", metavar="HOST:PORT", required=True, help="The Temporal server.")
@queue_options
@click.option("--concurrency", type=click.IntRange(1), default=100, metavar="N", help="The most runs at once. [100]")
@agent_options
def worker(temporal: str, queue: str, namespace: str | None, concurrency: int, store: str, **flags: Any) -> None:
    """Serve the runs that `toolring run --temporal` submits."""
    from ..workers.client import Workers

    workers = Workers(temporal, store, queue=queue, namespace=namespace)
    settings = settle(flags, {})
    # Only the flag caps a run that brings a limit of its own. The default is for those that bring none.
    agent = agent_for(replace(settings, max_steps=flags["max_steps"]), tools_for(settings, store))
    agent.require_ready()
    say(f"Serving queue {queue} at {temporal} with {agent.model}. Sessions are in {shown_store(store)}.")
    workers.serve(agent, concurrency=concurrency, default_max_steps=settings.max_steps)
    say("Stopped.")
