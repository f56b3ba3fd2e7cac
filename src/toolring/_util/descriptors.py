"""The lock that a fork waits for."""

from .forks import no_fork

__all__ = ["no_fork"]
