"""The rules on imports that import-linter, which holds the layers, has no contract for."""

import ast
import graphlib
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain

import grimp
import pytest
from paths import ROOT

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


@pytest.fixture(scope="module")
def nodes():
    return [node for file in (ROOT / "src").rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]


def outside_imports(nodes):
    """Each dotted name that is imported from Python or from another package."""
    for node in nodes:
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, 0):
                yield from (f"{module}.{alias.name}" for alias in names)
            case ast.Call(ast.Name("import_module") | ast.Attribute(attr="import_module"), [ast.Constant(name)]):
                yield name


def test_every_package_that_the_source_imports_is_declared(nodes):
    def names(requirements):
        return {re.sub(r"[_.]", "-", re.match(r"[\w.-]+", one)[0].lower()) for one in requirements}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = names(chain(project["dependencies"], *project["optional-dependencies"].values()))
    imported = {name.partition(".")[0] for name in outside_imports(nodes)} - sys.stdlib_module_names
    imported -= {"compression", "backports"}  # Which of these two holds zstd depends on the version of Python.
    imported -= {"annotationlib"}  # It is in the standard library from Python 3.14.
    distributions = packages_distributions()
    assert "yarl" in imported
    assert {name for name in imported if not declared & names(distributions.get(name, [name]))} == set()


def test_no_private_name_of_python_or_of_a_dependency_is_imported_or_passed_as_a_keyword(nodes):
    """ruff's SLF001 covers private attributes."""
    own = {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    keywords = {node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg} - own
    assert [name for name in (*outside_imports(nodes), *keywords) if re.search(r"(^|\.)_(?!_)", name)] == []


@pytest.mark.parametrize("interface", ["agui/*.py", "cli/*.py", "evals/*.py", "workers/*.py"])
def test_an_interface_reaches_behind_no_public_class(interface):
    """import-linter knows only modules, and these functions stand in modules that an interface may import."""
    files = list((ROOT / "src" / "toolring").glob(interface))
    back_door = re.compile(r"\b(journal|session|config|scope)_of\b")
    assert files
    assert [file.name for file in files if back_door.search(file.read_text(encoding="utf-8"))] == []
