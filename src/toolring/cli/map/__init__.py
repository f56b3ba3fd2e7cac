"""`toolring map`: one job for each row of a table."""

from .command import map_command as map

__all__ = ["map"]
