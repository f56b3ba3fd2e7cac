"""The rules on imports that import-linter, which holds the layers, has no contract for."""

import graphlib

import grimp
import pytest

EXTRAS = {
    "opentelemetry": ("toolring.tracing.spans", "toolring.cli.traces"),
    "psycopg": ("toolring.journal.stores.postgres",),
    "psycopg_pool": ("toolring.journal.stores.postgres",),
    "temporalio": ("toolring.workers",),
    "xllamacpp": ("toolring.providers.local.engine",),
}


@pytest.fixture(scope="module")
def graph():
    """It holds late imports and those under TYPE_CHECKING too."""
    return grimp.build_graph("toolring", include_external_packages=True, cache_dir=None)


def test_no_modules_import_each_other_in_a_cycle(graph):
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200


@pytest.mark.parametrize("extra", EXTRAS)
def test_an_extra_is_imported_only_by_its_own_part(graph, extra):
    users = graph.find_modules_that_directly_import(extra)
    assert users
    assert [module for module in users if not module.startswith(EXTRAS[extra])] == []


def test_no_module_imports_a_private_name_of_another(graph):
    lines = [
        detail["line_contents"]
        for module in graph.modules
        for imported in graph.find_modules_directly_imported_by(module)
        if imported.startswith("toolring")
        for detail in graph.get_import_details(importer=module, imported=imported)
    ]
    names = [name.strip(" ()") for line in lines for name in line.partition(" import ")[2].split(",")]
    assert [name for name in names if name.startswith("_") and not name.startswith(("_util", "_lint"))] == []
