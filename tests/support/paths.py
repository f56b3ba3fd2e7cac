"""Where things are in the repository."""

from pathlib import Path

SUPPORT = Path(__file__).parent
FIXTURES = SUPPORT.parent / "fixtures"
ROOT = SUPPORT.parent.parent
