"""Where journals are kept: in memory, in a SQLite file or in PostgreSQL."""
