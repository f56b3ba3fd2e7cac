"""Read `usage.iterations`, where Anthropic lists the work that a reply's top-level counts leave out or do not name."""

from dataclasses import replace
from typing import NamedTuple

from ..._util.jsontext import Json, clean
from ...messages import Terms, Usage
from ..content import blocks_of, usage_in
from ..forms import Receipt
from ..terms import with_uses

PURPOSES = {"compaction": "summary", "advisor_message": "advisor"}


class Extra(NamedTuple):
    """Work that is billed beside the top-level counts."""

    purpose: str
    model: str  # Empty: the reply's own.
    usage: Usage


class Iterations(NamedTuple):
    rounds: list[Usage]  # Those that the top-level counts add up.
    extras: list[Extra]
    fallback: str  # The model that answered, if the one that was asked declined.
    unanswered: int  # The attempts that declined before any output. Only some kinds of refusal are billed.

    def with_models(self, terms: Terms) -> Terms:
        """The terms of one charge whose usage includes the extras."""
        others = tuple((extra.model, extra.usage) for extra in self.extras if extra.model)
        return replace(self._with_fallback(terms), other_models=others)

    def note_on(self, receipt: Receipt) -> None:
        """In a saved conversation, each of the extras is a request of its own."""
        receipt.terms = self._with_fallback(receipt.terms)
        receipt.context_tokens = self.rounds[-1].input_tokens if len(self.rounds) > 1 else None
        receipt.extras = [
            Receipt(model or receipt.model, usage, receipt.at, receipt.id and f"{receipt.id}/{at}", purpose=purpose)
            for at, (purpose, model, usage) in enumerate(self.extras)
        ]

    def _with_fallback(self, terms: Terms) -> Terms:
        # No fee is listed under this name, so the cost becomes a lower bound.
        terms = with_uses(terms, {"declined_attempt": self.unanswered}) if self.unanswered else terms
        return replace(terms, served_by=self.fallback)


def iterations_in(usage: Json) -> Iterations:
    steps = blocks_of(usage.get("iterations"))
    fallback = next((_model_of(step) for step in steps if step.get("type") == "fallback_message"), "")
    rounds, extras, unanswered = [], [], 0
    for step in steps:
        if not (counted := usage_in({"usage": step})):
            continue
        if purpose := PURPOSES.get(str(step.get("type"))):
            extras.append(Extra(purpose, _model_of(step), counted))
        elif not fallback or _model_of(step) in ("", fallback):
            rounds.append(counted)
        elif counted.output_tokens:
            extras.append(Extra("failed", _model_of(step), counted))
        else:
            unanswered += 1
    return Iterations(rounds, extras, fallback, unanswered)


def _model_of(step: Json) -> str:
    return clean(model[:200]) if isinstance(model := step.get("model"), str) else ""
