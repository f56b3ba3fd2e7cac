"""What a call would change, as it is shown to whoever approves it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Preview:
    """An approval holds only for as long as the call would still have the same `basis`."""

    text: str = ""  # For the user, such as a diff.
    basis: str = ""  # A digest of what the call acts on, such as the folder and the file's present bytes.
