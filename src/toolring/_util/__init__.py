"""Plumbing that knows nothing of tool calls: threads, JSON, files on disk, and keeping keys out of text."""
