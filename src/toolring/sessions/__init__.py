"""Holds the import path `toolring.sessions.store`. The stores themselves are in `toolring.journal.stores`."""
