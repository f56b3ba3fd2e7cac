"""What a program imports to write a store of its own."""

from ..journal.stores import open_store
from ..journal.stores.base import Listing, Store
from ..journal.stores.memory import MemoryStore

__all__ = ["Listing", "MemoryStore", "Store", "open_store"]
