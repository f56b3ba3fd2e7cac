"""What a session costs, computed from its journal.

`prices` knows each model's price, and `budget` holds a run to `max_cost`. `ledger` builds the `Bill`, and
`attribution` works out which tool result caused which part of it.
"""
