"""Imports point inward. docs/architecture.md draws the layers."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "src" / "toolring"
# A part may import from its own layer and from those before it.
LAYERS = [
    "descriptors disk errors home images jsonfile jsontext keys messages sizes threads",
    "billing context events output providers result run sessions tools tracing",
    "asking compaction loop",
    "agent",
    "mcp testing toolbox",
    "quality workers",
    "web __init__",
    "cli __main__",
]
LAYER = {part: number for number, parts in enumerate(LAYERS) for part in parts.split()}
EXTRAS = {
    "opentelemetry": ("tracing.spans", "cli.traces"),
    "psycopg": ("sessions.postgres",),
    "psycopg_pool": ("sessions.postgres",),
    "temporalio": ("workers",),
    "xllamacpp": ("providers.llama_engine",),
}


def each_import():
    """Each module with each thing that it imports, at its top or inside a function. Ours start with a dot."""
    for file in SOURCE.rglob("*.py"):
        path = file.relative_to(SOURCE).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, module = getattr(node, "level", 0), getattr(node, "module", None)
                base = ["", *path[:-level]] if level else []
                for alias in node.names:
                    yield ".".join(path), ".".join([*base, *[module] * bool(module), alias.name])


@pytest.fixture(scope="module")
def imports():
    return sorted(each_import())


def test_no_part_imports_from_a_layer_outside_its_own(imports):
    ours = [(module, name) for module, name in imports if name.startswith(".")]
    assert len(ours) > 500
    assert [(m, name) for m, name in ours if LAYER[name.split(".")[1]] > LAYER[m.split(".")[0]]] == []


def test_the_loop_knows_no_provider_or_store_by_name(imports):
    neutral = (".providers.base.", ".sessions.conversation.", ".sessions.entries.", ".sessions.session.")
    loop = [name for module, name in imports if module in ("loop", "asking", "compaction", "run", "tools.calls")]
    assert [n for n in loop if n.startswith((".providers", ".sessions")) and not n.startswith(neutral)] == []


def test_an_extra_is_imported_only_by_its_own_part(imports):
    used = [(module, name.split(".")[0]) for module, name in imports]
    assert [(module, name) for module, name in used if not module.startswith(EXTRAS.get(name, ""))] == []
