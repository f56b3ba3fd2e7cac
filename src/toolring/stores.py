"""Where sessions are kept: the interface of a store, and the way to open one. docs/journal.md describes them."""

from .journal.costs import CostGroup
from .journal.stores import aopen_store, open_store
from .journal.stores.address import shown_store
from .journal.stores.base import Inbox, InboxMessage, Listing, Searchable, Store
from .journal.stores.memory import MemoryStore

__all__ = [
    "CostGroup",
    "Inbox",
    "InboxMessage",
    "Listing",
    "MemoryStore",
    "Searchable",
    "Store",
    "aopen_store",
    "open_store",
    "shown_store",
]
