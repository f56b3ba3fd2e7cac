"""Many jobs, each a stored session of its own.

jobs.py reads where each job stands, running.py takes the unfinished ones through the one loop, spending.py keeps their
budget, and outcomes.py collects what they return. batches/ sends their requests in batches.
"""

from .outcomes import MapProgress, OnProgress, Outcome
from .running import run_map

__all__ = ["MapProgress", "OnProgress", "Outcome", "run_map"]
