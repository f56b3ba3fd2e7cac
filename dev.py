"""Run toolring or its checks from a clone. Each command first installs what it needs into .venv.

python3 dev.py run "PROMPT"    or any other toolring command
python3 dev.py test [--all]    --all adds the tests on real models and servers
python3 dev.py lint
python3 dev.py service         the example support assistant; its flags go to uvicorn
python3 dev.py bench           the benchmarks, beside the peers
python3 dev.py replay GIT_DIR  recorded traffic of hosted services, from clones of pydantic-ai and vercel/ai
python3 dev.py lock            write requirements.lock again; needs uv
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
LOCK = ROOT / "requirements.lock"


def call(*command: object) -> None:
    if status := subprocess.call([str(word) for word in command], cwd=ROOT, stdin=subprocess.DEVNULL, stdout=2):
        sys.exit(status)


def install(for_development: bool) -> None:
    import tomllib

    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    stamp = VENV / ("installed-dev" if for_development else "installed")
    wanted = hashlib.sha256(f"{ROOT}{project}{LOCK.read_text()}".encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}. This happens once.", file=sys.stderr)
    call(sys.executable, "-m", "venv", VENV)
    settings = tomllib.loads(project)
    extras = ",".join(settings["project"]["optional-dependencies"]) if for_development else "local"
    tools = settings["dependency-groups"]["dev"] if for_development else []
    call(PYTHON, "-m", "pip", "install", "--quiet", "--constraint", LOCK.name, "--editable", f".[{extras}]", *tools)
    stamp.write_text(wanted)


def become(*arguments: str) -> None:
    if os.name == "nt":
        sys.exit(subprocess.call([PYTHON, *arguments]))
    os.execv(PYTHON, [PYTHON, *arguments])  # So that signals and the exit status are the command's own.


def main(command: str = "", *rest: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"toolring needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    if not command:
        sys.exit(__doc__)
    if command == "lock":
        flags = ["--universal", "--all-extras", "--group=dev", "--no-header", "--no-annotate", "--quiet"]
        call("uv", "pip", "compile", "pyproject.toml", "--python-version=3.11", *flags, "-o", LOCK, *rest)
        return
    install(for_development=command in ("test", "lint", "replay"))
    if command == "lint":
        call(PYTHON, "-m", "ruff", "check")
        call(PYTHON, "-m", "ruff", "format", "--check")
        call(PYTHON, "-m", "mypy")
        call(PYTHON.with_name("lint-imports"), "--no-cache")
    elif command == "bench":
        become(str(ROOT / "benchmarks" / "run.py"), *rest)
    elif command == "service":
        call(PYTHON, "-m", "pip", "install", "--quiet", "--constraint", LOCK.name, "fastapi", "uvicorn")
        (data := ROOT / ".dev" / "service").mkdir(parents=True, exist_ok=True)
        os.chdir(data)
        become("-m", "uvicorn", "--app-dir", str(ROOT / "examples" / "service"), "app:app", *rest)
    elif command == "replay":
        os.environ["PYTHONPATH"] = str(ROOT / "benchmarks")
        become("-P", "-m", "replay", *rest)
    elif command == "test":
        os.chdir(ROOT)
        become("-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *rest)
    else:
        become("-P", "-m", "toolring", command, *rest)


if __name__ == "__main__":
    main(*sys.argv[1:])
