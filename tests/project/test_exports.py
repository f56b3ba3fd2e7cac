import json
import os
import subprocess
import sys
from types import ModuleType

import toolring

REPORT = """
import json, sys, threading
before = set(sys.modules)
import toolring
{}
packages = {{name.partition(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names
packages.discard("_missing_stdlib_info")  # It is part of Python 3.15, but is not in that list.
print(json.dumps({{"packages": sorted(packages), "threads": threading.active_count()}}))
"""


def report(folder, code=""):
    env = os.environ | {"HOME": str(folder), "TOOLRING_HOME": str(folder / "home")}
    program = [sys.executable, "-c", REPORT.format(code)]
    return json.loads(subprocess.run(program, cwd=folder, env=env, capture_output=True, check=True).stdout)


def test_all_names_the_exports():
    public = [name for name, value in vars(toolring).items() if name[0] != "_" and not isinstance(value, ModuleType)]
    assert sorted(toolring.__all__) == sorted(public)


def test_importing_loads_no_dependency_and_starts_nothing(tmp_path):
    no_lint_rules = "assert 'toolring._lint.words' not in sys.modules"
    assert report(tmp_path, no_lint_rules) == {"packages": ["toolring"], "threads": 1}
    assert list(tmp_path.iterdir()) == []


def test_tools_with_plain_types_need_no_pydantic(tmp_path):
    code = "def f(a: str, b: list[int] | None = None): ...\ntoolring.Agent('anthropic:m', api_key='k', tools=[f])"
    assert not {"pydantic", "pydantic_core", "jsonschema"} & set(report(tmp_path, code)["packages"])
