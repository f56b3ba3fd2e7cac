"""The 21 tools as a whole."""

import json
import re
import subprocess
import sys

from toolbox_driver import Driver

from toolring.messages.sizes import tool_size
from toolring.toolbox import file_tools, network_tools, reckoning_tools, reflection_tools
from toolring.tools.tool import traits_of

ALL = [*file_tools(), *reckoning_tools(), *network_tools(), *reflection_tools()]


def test_the_tools_are_cheap_to_offer_and_safe_to_undo():
    assert len({tool.name for tool in ALL}) == 21
    assert sum(map(tool_size, ALL)) < 3000
    assert all(traits_of(tool).undoable and tool.writes != tool.idempotent and not tool.approval for tool in ALL)


def test_each_parameter_is_described_and_each_example_fits():
    tools = Driver(ALL)
    for tool in ALL:
        assert all(parameter["description"] for parameter in tool.schema["properties"].values())
        example = re.search(r'\{".*\}$', traits_of(tool).help)[0]
        assert set(tool.schema.get("required", ())) <= set(json.loads(example)) <= set(tool.schema["properties"])
        assert "Help:" not in json.dumps([tool.description, tool.schema])
        assert example in tools.ok("get_tool_help", name=tool.name)


def test_heavy_libraries_load_on_first_use():
    code = (
        "import sys, toolring.toolbox as t; t.file_tools(); t.reckoning_tools(); t.network_tools();"
        "print(*{'pint', 'regex', 'pathspec', 'dateutil', 'jmespath', 'lxml', 'aiohttp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
