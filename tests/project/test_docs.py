"""Runs every ```python block of README.md and docs/*.md, and follows their relative links.

- The blocks of one page run in order, in one namespace and one empty working folder. Top-level `await` works.
- A block whose first line is `# needs: ...` is only compiled. Use it for any other provider or a server.
- `anthropic:` and `openai-chat:` lead to a scripted model. To each prompt it replies with one call to the first
  tool that is offered, with the required arguments made from its schema, and then it answers.
"""

import ast
import asyncio
import inspect
import re
import sys
import textwrap
import types
from urllib.parse import unquote

import pytest
from paths import ROOT
from scripted import WIRES, Call, Reply

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)(`{3,})(\w*)[^\n]*\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)
FORMATS = {"date": "2026-01-15", "date-time": "2026-01-15T09:00:00Z", "time": "09:00:00", "uri": "https://example.com"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def sample(schema, root):
    """A value that fits the schema."""
    if "$ref" in schema:
        return sample(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "const" in schema:
        return schema["const"]
    if choices := schema.get("examples") or schema.get("enum"):
        return choices[0]
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return sample(branches[0], root)
    match schema.get("type"):
        case "object":
            return {name: sample(schema["properties"][name], root) for name in schema.get("required", ())}
        case "array":
            items = schema.get("prefixItems") or [schema.get("items", {})] * schema.get("minItems", 1)
            return [sample(item, root) for item in items]
        case "integer" | "number":
            return schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
        case "boolean":
            return True
    return FORMATS.get(schema.get("format"), "Paris")


def generic_model(request):
    if request.results or not request.tools:
        return Reply("Here is the answer.")
    name, schema = next(iter(request.tools.items()))
    return Reply(calls=[Call(name, sample(schema, schema))])


@each_page
def test_python_blocks_run(page, serve, monkeypatch, tmp_path):
    for wire in WIRES:
        for name, value in serve(generic_model, wire).env.items():
            monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        if fence[3] == "python":
            source = textwrap.dedent(fence[4])
            lines_before = "\n" * text.count("\n", 0, fence.start(4))  # A traceback then shows the page's own line.
            code = compile(lines_before + source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if not source.startswith("# needs:") and inspect.iscoroutine(rest := eval(code, vars(module))):
                asyncio.run(rest)


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if ":" not in path and (not target.exists() or (anchor and lacks_anchor(target, anchor))):
            broken.append(link)
    assert broken == []


def lacks_anchor(target, anchor):
    return target.suffix == ".md" and anchor not in anchors(target)
