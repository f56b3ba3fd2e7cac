"""A stored chat, and a refund that needs approval."""

import functools

import pytest

from toolring import Session, tool


@pytest.fixture
def opened(tmp_path):
    return functools.partial(Session.aopen, tmp_path / "s.db", "chat")


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool(approval=True)
    def refund(dollars: int) -> str:
        """Pay money back."""
        paid.append(dollars)
        return "Paid."

    return refund
