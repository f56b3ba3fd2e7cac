"""A run that is stored first and taken up later, by whichever process. This is all that `workers` knows of a journal.

It writes the entries that no user would: `Submitted`, the ending of a run that no worker holds, and the entries of one
attempt at a run. It knows nothing of Temporal.
"""

from .record import Submission, under_way
from .writing import attempt, end, failure, look_up, submit, submit_job

__all__ = ["Submission", "attempt", "end", "failure", "look_up", "submit", "submit_job", "under_way"]
