"""The library behind `toolring eval`.

`cases` reads a YAML file of cases, `running` runs them on models, `grading` judges each run, and `scores` sums them up.
`capture` makes a case from a session.
"""
