"""AG-UI for any async web framework: a request in, its server-sent events out. docs/service.md is the manual."""

from .service import HEADERS, follow, respond

__all__ = ["HEADERS", "follow", "respond"]
