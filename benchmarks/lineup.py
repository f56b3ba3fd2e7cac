"""Who takes part, and the Python that each runs in."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
BOTH = ("anthropic", "openai")
TO_BEAT = "pydantic_clearing"  # The peer that is set to save money. It takes part only in the trials that are billed.
BASELINE = "ours_whole"  # A loop that only caches, against which the recorded conversations are billed.


class Client(NamedTuple):
    label: str
    package: str
    wires: tuple[str, ...]
    environment: str = "peers"  # It is made in .dev/NAME, from the pins in NAME.txt.


CLIENTS = {
    "ours": Client("toolring", "toolring", BOTH),
    BASELINE: Client("Caching alone: toolring", "toolring", ("anthropic",)),
    TO_BEAT: Client("Pydantic AI, configured", "pydantic-ai-harness", ("anthropic",), environment="peers-harness"),
    "plain_loop": Client("Plain SDK loop", "anthropic", ("anthropic",)),
    "tool_runner": Client("Anthropic tool runner", "anthropic", ("anthropic",)),
    "pydantic_agent": Client("Pydantic AI", "pydantic-ai-slim", BOTH),
    "langchain_agent": Client("LangChain", "langchain", BOTH),
    "agno_agent": Client("Agno", "agno", BOTH),
    "openai_agents": Client("OpenAI Agents SDK", "openai-agents", ("openai",)),
}


def python_of(environment: str) -> str:
    """Make the environment, unless it is there with these pins."""
    folder, pins = HERE.parent / ".dev" / environment, HERE / f"{environment}.txt"
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not (python.exists() and stamp.exists() and stamp.read_text() == pins.read_text()):
        print(f"Installing peers into {folder}. This happens once.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--requirement", pins], check=True)
        stamp.write_text(pins.read_text())
    return str(python)


def output_of(python: str, code: str, *arguments: str) -> str:
    return subprocess.run([python, "-c", code, *arguments], capture_output=True, text=True).stdout.strip()


def version_in(python: str, package: str) -> str:
    """Empty if it is not installed."""
    return output_of(python, "import importlib.metadata, sys; print(importlib.metadata.version(sys.argv[1]))", package)


def compile_bytecode(python: str) -> None:
    """Some installers leave none, and start-up would then measure the compiler."""
    packages = output_of(python, "import sysconfig; print(sysconfig.get_path('purelib'))")
    # Packages ship the odd file that does not compile, so the status says nothing.
    subprocess.run([python, "-m", "compileall", "-qq", packages, HERE, HERE.parent / "src"], capture_output=True)
