"""The page still imports these from here. Their home is entries/shown.py."""

from ..entries.shown import shown, was_changed

__all__ = ["shown", "was_changed"]
