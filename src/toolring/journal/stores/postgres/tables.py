"""What a PostgreSQL store and its migrations share. __init__.py describes the tables."""

from typing import Any

from .. import headings

DECIDING_HEADING = """
    SELECT position, entry, checksum FROM toolring_entries
    WHERE session = %(session)s AND entry LIKE ANY(%(kinds)s) ORDER BY position"""


def heading_values(heading: headings.Heading) -> dict[str, Any]:
    """Titles are stored as bytes, because text cannot hold a NUL."""
    own, inherited, parent = heading
    return {"title": own and own.text.encode(), "inherited": inherited and inherited.text.encode(), "parent": parent}
