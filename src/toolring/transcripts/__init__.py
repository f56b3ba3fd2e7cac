"""Conversations as documents: checking and repairing them, loading and exporting them, and trimming long results."""
