"""The built-in tools. Each function named `*_tools` returns one group of them, for `Agent(tools=...)`.

files/ reads and changes files, compute/ calculates and converts, network/ fetches and searches, and `reflection`
lets a model find other tools.
"""

from .compute.tools import reckoning_tools
from .files.tools import file_tools
from .files.uploading import aupload, upload
from .network.tools import network_tools
from .reflection import reflection_tools

__all__ = ["aupload", "file_tools", "network_tools", "reckoning_tools", "reflection_tools", "upload"]
