"""The built-in tools. Each function named `*_tools` returns one group of them, for `Agent(tools=...)`.

files/ reads and changes files, compute/ calculates and converts, network/ fetches and searches, and `reflection`
lets a model find other tools.

A new tool goes into its group, wrapped in `built_in`, and into the count in tests/toolbox/test_toolbox.py.

- The model is sent its docstring's first paragraph and `Args:`. Only `get_tool_help` shows its `Help:` section.
- It must pass `toolring lint`, return little by default, and raise a `ToolError` that says what would have worked.
- `built_in` takes it to change nothing, so the loop may run it again after a crash. One that writes needs
  `writes=True, idempotent=False`.
- It changes files through `workspace_of`, which journals each change first, so that `undo` can take it back. A tool
  with any other effect is a plain `Tool`, so that `undo` reports its calls.
"""

from .compute.tools import reckoning_tools
from .files.tools import file_tools
from .files.uploading import aupload, upload
from .network.tools import network_tools
from .reflection import reflection_tools

__all__ = ["aupload", "file_tools", "network_tools", "reckoning_tools", "reflection_tools", "upload"]
