"""Journals in a PostgreSQL database, shared by many machines. This needs the extra `postgres`."""
