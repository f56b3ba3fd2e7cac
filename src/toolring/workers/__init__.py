"""Run an Agent on many machines. Temporal keeps the queue, and the journal stays the one record.

An overloaded model gets 5 more attempts after the provider's own retries, and a run 200 in all. Cancelling does not
stop a blocking function that has begun. The browser page shows workers' sessions, but a turn that is started or
approved there runs in the page's own process.

For sizing, from the design and not from a measurement:
- Expect the provider's rate limit first. Workers share no limiter, so set their number and `concurrency` to fit.
- A worker uses one core. Temporal has one workflow and one activity for each run, however many steps it has.
- A step with one call is four commits, on one primary. Past that, give each share of the sessions a store and a queue.
- Each worker and each submitting process takes up to 8 connections, so submit from a few long-lived processes.
- `Job.stream` reads the store ten times a second, and `Job.result` every 5 seconds.
- Nothing expires by itself. Deleting a session also forgets the ids of its runs.
"""

from importlib.util import find_spec

from ..errors import ConfigError

if find_spec("temporalio") is None:
    raise ConfigError('Workers need the temporal extra. In a clone of toolring: pip install ".[temporal]"')

from .client import Workers
from .job import Job

__all__ = ["Job", "Workers"]
