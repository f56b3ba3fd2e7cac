"""Text that was sent to steer a turn, and that the model has not had yet."""

import hashlib

from .._util.jsontext import Json
from . import view

SHOWN = 2_000  # Characters.


def id_of(text: str) -> str:
    """The page names a text by this, since it may have been given it cut short, or with keys hidden."""
    return hashlib.sha256(text.encode()).hexdigest()


def shown(texts: list[str]) -> list[Json]:
    return [{"id": id_of(text), "text": view.cut(text, SHOWN)} for text in texts]
