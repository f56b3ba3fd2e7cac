"""Evals: `evaluate`, and the library behind `toolring eval`.

`cases` reads a YAML file of cases, `running` runs them on models, `grading` judges each run, and `scores` sums them up.
`staging` decides which tools really run, and `own_agent` applies that to the user's Agent.
`history` reads the turns before a case, and `capture` makes cases of a session.
"""

from .evaluation import Report, aevaluate, evaluate

__all__ = ["Report", "aevaluate", "evaluate"]
