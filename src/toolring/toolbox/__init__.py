"""The built-in tools, by group."""

from .compute.tools import reckoning_tools
from .files.tools import file_tools
from .network.tools import network_tools
from .reflection import reflection_tools

__all__ = ["file_tools", "network_tools", "reckoning_tools", "reflection_tools"]
