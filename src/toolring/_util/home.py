"""Where the user's own state is kept."""

import os
from pathlib import Path


def home() -> Path:
    if chosen := os.environ.get("TOOLRING_HOME"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_data_path("toolring", appauthor=False)


def default_store() -> str:
    return str(home() / "sessions.db")
