"""Watching another program: a proxy that passes its requests on, and records its conversations as sessions."""
