import subprocess
import sys

import pytest

from toolring.tools.tool import as_tool


@pytest.mark.parametrize(
    "entry",
    [
        ":param list of str names: Who: all.",
        ":param names: Who: all.\n:type names: list of str",
        "@type names: list[str]\n@param names：Who: all.",
        "Args:\n    names (list of str, optional) - Who: all.",
        "Args:\n    names (list[str], default: none): Who: all.",
        "Parameters\n===\nnames : list of str, optional\n    Who:\n\n    all.",
    ],
)
def test_a_documented_type_may_have_several_words(entry):
    def greet(names): ...

    greet.__doc__ = f"Greet.\n\n{entry}"
    expected = {"type": "array", "items": {"type": "string"}, "description": "Who: all."}
    assert (as_tool(greet).description, as_tool(greet).schema["properties"]) == ("Greet.", {"names": expected})


def test_the_parser_is_loaded_only_for_a_docstring_with_parameter_entries():
    program = """
import sys
from toolring.tools.tool import as_tool
for text in "Find a city.\\n\\nReturns:\\n    city: Its name.", "Find.\\n\\nArgs:\\n    city: Its name.":
    def find(city: str): ...
    find.__doc__ = text
    as_tool(find).schema
    print("docstring_parser" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["False", "True"]
