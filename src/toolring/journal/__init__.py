"""The append-only record of a session: the views computed from it, its stored format, and the stores.

`Journal` is the one interface to it, and is async. `toolring.Session` is its public face.
"""
