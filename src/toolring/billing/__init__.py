"""What a session costs, computed from its journal.

`budget` holds a run to `max_cost`. `ledger` builds the `Bill`, and `attribution` works out which tool result caused
which part of it. The price of one request comes from the package `pricing`.
"""
