"""Journals in a PostgreSQL database, shared by many machines. This needs the extra `postgres`.

The tables are made in the first schema of the connection's `search_path`. migrations.py has the exact columns.
toolring_entries, toolring_prompts, toolring_inbox, toolring_labels and toolring_sums hold what sqlite/__init__.py says
of their namesakes. Titles and the inbox's texts are UTF-8 bytes, since PostgreSQL's text cannot hold a NUL.

    toolring_format     One row: the format.
    toolring_sessions   A row for each session, which also holds its title, parent and tally. While `title` is null, a
                        fork goes by `inherited_title`. `last_append` is the random id of the latest append, by which
                        a retry learns that an earlier try got through.
    toolring_claims     A row for each session that is being written. `writer` is the `application_name` of that
                        process's connections.

An append is one statement, which checks the claim's `token` and the position, and adds the rows. It is never committed
with `synchronous_commit` off. If the server stays away, the append that failed is there in whole or not at all.

A process renews its claims every 2 seconds. Another may take one once the server lists no connection of its `writer`,
or once its lease has run out. A restart of the server gives every claim a new lease. Only the server's clock counts.

A migration gives every role the same rights on new tables as it has on toolring_entries.
"""
