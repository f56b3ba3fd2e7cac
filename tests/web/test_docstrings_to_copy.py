"""The docstring that the page offers gives the tool that it was made from."""

import pytest

from toolring import Tool
from toolring.messages import ToolSpec
from toolring.web.docstrings import docstring_of


@pytest.mark.parametrize("text", ["Plain.", 'Say "hi"', 'Not """ the end', "C:\\new\\", "One.\n\nTwo:\n  three"])
@pytest.mark.parametrize("year", [{}, {"description": "Four digits."}])
def test_a_function_with_it_has_the_same_description(text, year):
    docstring = docstring_of(ToolSpec("ledger", text, {"properties": {"year": year}}))
    exec(f"def ledger(year: int):\n{docstring}", names := {})
    made = Tool(function=names["ledger"])
    assert (made.description, made.schema["properties"]["year"].get("description")) == (text, year.get("description"))
