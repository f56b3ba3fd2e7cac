"""A tool whose result has a given size, and the sums that every bill must keep."""

import pytest
from scripted import Call, Reply


def fetch(name: str, tokens: int = 10) -> str:
    """Return a document."""
    return (f"{name} ".ljust(63, "~") + "\n") * max(tokens // 16, 1)


def fetching(name, tokens=10):
    return Reply(calls=[Call("fetch", {"name": name, "tokens": tokens}, id=name)])


def adds_up(bill):
    assert sum(part.dollars for part in bill.parts.values()) == pytest.approx(bill.total)
    assert sum(part.tokens for part in bill.parts.values()) == bill.usage.input_tokens + bill.usage.output_tokens
    assert sum(request.dollars for request in bill.requests) == pytest.approx(bill.total)
    assert sum(result.dollars for result in bill.results) == pytest.approx(bill.parts["results"].dollars)
    assert all(r.new_tokens + r.resent_tokens == r.usage.input_tokens for r in bill.requests)
    assert all(r.new_tokens >= 0 and r.resent_tokens >= 0 for r in bill.requests)
