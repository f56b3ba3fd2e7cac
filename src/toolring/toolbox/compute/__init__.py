"""The tools for arithmetic, units, dates and queries on data. None of them runs a model's code."""
