"""Tests take helpers only from tests/support, and stand in the folder of what they test."""

import re

from paths import ROOT

TESTS = ROOT / "tests"
NOT_PACKAGES = {"benchmarks", "examples", "project", "promises", "types"}


def test_no_module_imports_from_outside_support():
    files = list(TESTS.rglob("*.py"))
    outside = [file for file in files if not file.is_relative_to(TESTS / "support")]
    # The folder replies/ is never on the path, so its mcp.py could be imported only as `replies.mcp`.
    private = {"replies" if file.parent.name == "replies" else file.stem for file in outside}
    borrowed = [
        (file.name, module)
        for file in files
        for module in re.findall(r"^\s*(?:from|import) (\w+)", file.read_text(encoding="utf-8"), re.MULTILINE)
        if module in private
    ]
    assert borrowed == []


def test_each_folder_is_named_for_a_package():
    packages = {init.parent.name.lstrip("_") for init in (ROOT / "src" / "toolring").glob("*/__init__.py")}
    folders = {file.relative_to(TESTS).parts[0] for file in TESTS.glob("*/**/test_*.py")}
    assert folders - packages == NOT_PACKAGES


def test_each_file_at_the_top_is_named_for_a_module():
    modules = {file.stem for file in (ROOT / "src" / "toolring").glob("*.py")}
    assert {file.stem.removeprefix("test_") for file in TESTS.glob("test_*.py")} - modules == set()
