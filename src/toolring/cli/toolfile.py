"""Load the user's own Python: the tools of a file, or a value by its name."""

import inspect
import pkgutil
import re
import sys
import traceback
import types
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from .._util.jsontext import fingerprint, shorten
from ..errors import ConfigError
from ..tools.hints import is_routine
from ..tools.tool import Tool, as_tool, options_of
from ..values import describe_error


def load_tools(path: Path) -> list[Tool]:
    """The file's `@tool`s or, if it has none, its public functions."""
    members = vars(module := _imported(path))
    chosen = [value for value in members.values() if isinstance(value, Tool) or _is_marked(value)]
    chosen = chosen or [
        value
        for name, value in members.items()
        if not name.startswith("_")
        and callable(value)
        and inspect.isfunction(inspect.unwrap(value))
        and value.__module__ == module.__name__
    ]
    if not chosen:
        raise ConfigError(f"{path} has no tools: no @tool and no public function.")
    return [as_tool(value) for value in dict.fromkeys(chosen)]


def _is_marked(value: object) -> bool:
    return is_routine(value) and options_of(value) is not None


def _imported(path: Path) -> types.ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    # Under a name of its own, since the file may be called json.py or time.py.
    name = f"toolring_tools_{fingerprint(str(path))[:8]}"
    module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(path))))
    module.__file__ = str(path)
    sys.modules[name] = module
    sys.path.append(str(path.parent))
    try:
        exec(compile(source, path, "exec"), vars(module))  # The user's own file, never a model's.
    except SyntaxError as error:
        place = f"{error.filename or path}, line {error.lineno or 1}"
        cure = " Save it as UTF-8." if re.search("utf-8|null bytes", error.msg, re.IGNORECASE) else ""
        raise ConfigError(f"{place}: {type(error).__name__}: {error.msg.rstrip('.')}.{cure}") from None
    except (Exception, SystemExit) as error:
        lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        # pipx and uv give toolring a Python of its own, which lacks the packages of the user's project.
        cure = f". Install it for {sys.executable}." if isinstance(error, ModuleNotFoundError) else ""
        raise ConfigError(f"{place}: {shorten(describe_error(error), 300)}{cure}") from None
    return module


def named(reference: str) -> Any:
    """The value of MODULE:NAME. The current folder is searched first, as uvicorn and gunicorn do."""
    sys.path.insert(0, str(Path.cwd()))
    try:
        return pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:
        reason = shorten(describe_error(error), 300)
        raise ConfigError(f"Cannot load {reference}: {reason}. Give MODULE:NAME, such as app.support:agent.") from None
