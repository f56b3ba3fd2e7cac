"""The cases that every client plays, and the rules that judge it. The server is the tests' package `scripted`."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests" / "support"))
