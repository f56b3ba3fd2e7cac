"""A store of each kind, for what must hold in all of them."""

import pytest
from postgres_server import postgres  # noqa: F401

from toolring.stores import MemoryStore, open_store


class PlainStore:
    """A user's own store, with the five methods and no more."""

    def __init__(self, inner):
        for name in ("claim", "append", "read", "sessions", "delete"):
            setattr(self, name, getattr(inner, name))


@pytest.fixture(params=["memory", "custom", "sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def store(request, tmp_path):
    if request.param == "postgres":
        return open_store(request.getfixturevalue("postgres").new_schema())
    if request.param == "sqlite":
        return open_store(tmp_path / "sessions.db")
    return MemoryStore() if request.param == "memory" else PlainStore(MemoryStore())
