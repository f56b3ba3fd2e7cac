"""Journals in one SQLite file, shared by the processes of one machine.

`PRAGMA application_id` is the bytes "ring", and `user_version` is the format. migrations.py has the exact columns.

    entries    A row for each entry, from position 0. `checksum` is the CRC-32 of `session`, `position` and `entry`,
               joined by line feeds, in UTF-8.
    sessions   A row for each session. `waiting` says that a call waits for a decision or a result.
    prompts    A row for each `Prompt`, undone or not. `title` is its first 500 characters, and `words` holds each of
               its words once, case-folded, with spaces between them.
    headings   A row for each session that has had an undo or a wipe, or is a fork. Its title is that of its first
               prompt from the position `title_from` on or, if there is none, of the prompt at `inherited`.
    inbox      Messages to a session's run. `kind` is "text", "cancel" (`text` is the journal's length then) or
               "answer" (`text` is an `Answered` entry). One that was taken is blanked, and no `number` is used twice.
    labels     A row for each label. `digest` is the CRC-32 of KEY=VALUE.
    sums       What a session has spent, by `kind` ("model" or "tool"), `name` and `quarter` (the Unix time divided by
               900). `dollars` is the known part, and `unknown` counts the amounts that were not known in whole. A
               session that was damaged when it was migrated has an `unknown` too.
    tallies    For each session, the JSON of a `sums.Tally`. An undo or a redo empties it, and the next append makes it
               again from the journal.
    erased     One row: how much has been deleted since the file was last rewritten. Rows that are blanked have an empty
               `session`. The deletion that brings them to a quarter of the file also rewrites it.

Format 1 has only `entries` and `sessions`, the latter with a `title` in place of `waiting`. Format 2 lacks `labels`,
`sums`, `tallies` and answers in the inbox.

FILE-wal and FILE-shm are SQLite's write-ahead log, and the empty FILE-lock holds the claims. New files have mode 600,
and a new folder 700. A store that is read-only can be read in any format, and nothing is created beside it.

Finding a page of sessions by time, by a rare prefix or by common words takes the same work in a store of any size. A
rare word scans the words of all prompts, and a common prefix sorts all of its sessions. A long search or a rewrite
makes this process's appends wait, but not its event loop.
"""
