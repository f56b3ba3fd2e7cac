"""A tool's description, written back as the docstring that gives it."""

import textwrap

from ..messages import ToolSpec

INDENT = "    "


def docstring_of(tool: ToolSpec) -> str:
    """Indented for a function's body. It has the parameters' texts too, since it replaces the whole docstring."""
    parameters = [
        f"{INDENT}{name}: {' '.join(schema['description'].split())}"
        for name, schema in tool.schema.get("properties", {}).items()
        if isinstance(schema, dict) and isinstance(schema.get("description"), str)
    ]
    text = "\n".join([tool.description.strip(), *(["", "Args:", *parameters] if parameters else [])])
    text = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    closing = '\n"""' if "\n" in text or text.endswith('"') else '"""'
    return textwrap.indent(f'"""{text}{closing}', INDENT)
