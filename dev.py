"""Run toolring or its checks from a clone. Each command first installs what it needs into .venv,
or into a folder such as .venv-3.15 if another Python made that one.

python3 dev.py run "PROMPT"    or any other toolring command
python3 dev.py test [--all]    --all adds the tests on real models and servers
python3 dev.py lint
python3 dev.py docs            write docs/reference.md and docs/cli.md again, from the code
python3 dev.py service         the example support assistant; its flags go to uvicorn
python3 dev.py bench           the benchmarks, beside the peers
python3 dev.py replay GIT_DIR  recorded traffic of hosted services, from clones of pydantic-ai and vercel/ai
python3 dev.py lock            write requirements.lock again; needs uv
"""

import hashlib
import os
import secrets
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

ROOT = Path(__file__).resolve().parent
LOCK = ROOT / "requirements.lock"


def python_in(venv: Path) -> Path:
    return venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def fits(venv: Path) -> bool:
    """Whether its Python starts, and takes the same compiled packages as this one."""
    ask = "from importlib.machinery import EXTENSION_SUFFIXES; print(EXTENSION_SUFFIXES[0])"
    try:
        answer = subprocess.run([python_in(venv), "-I", "-S", "-c", ask], capture_output=True, text=True)
    except OSError:
        return False
    return answer.stdout.strip() == EXTENSION_SUFFIXES[0]


VENV = ROOT / ".venv"
if VENV.exists() and not fits(VENV):  # It is left as it is, since its owner may have put more into it.
    VENV = ROOT / f".venv-{sys.version_info.major}.{sys.version_info.minor}"
PYTHON = python_in(VENV)


def call(*command: object) -> None:
    if status := subprocess.call([str(word) for word in command], cwd=ROOT, stdin=subprocess.DEVNULL, stdout=2):
        sys.exit(status)


def install(for_development: bool) -> None:
    import tomllib

    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    stamp = VENV / ("installed-dev" if for_development else "installed")
    wanted = hashlib.sha256(f"{ROOT}{project}{LOCK.read_text()}".encode()).hexdigest()
    usable = fits(VENV)
    if usable and any(done.exists() and done.read_text() == wanted for done in (stamp, VENV / "installed-dev")):
        return
    print(f"Installing into {VENV}. This happens once.", file=sys.stderr)
    if not (usable and any(PYTHON.parent.glob("pip3*"))):  # uv makes a venv without pip.
        call(sys.executable, "-m", "venv", *([] if usable else ["--clear"]), VENV)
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
    install(for_development=command in ("test", "lint", "docs", "replay"))
    if command == "lint":
        call(PYTHON, "-m", "ruff", "check")
        call(PYTHON, "-m", "ruff", "format", "--check")
        call(PYTHON, "-m", "mypy")
        call(PYTHON.with_name("lint-imports"), "--no-cache")
    elif command == "docs":
        become("-P", str(ROOT / "docs" / "generate.py"))
    elif command == "bench":
        become(str(ROOT / "benchmarks" / "run.py"), *rest)
    elif command == "service":
        call(PYTHON, "-m", "pip", "install", "--quiet", "--constraint", LOCK.name, "fastapi")
        (data := ROOT / ".dev" / "service").mkdir(parents=True, exist_ok=True)
        os.chdir(data)
        os.environ.setdefault("SUPPORT_SECRET", secrets.token_hex(32))
        call(PYTHON, ROOT / "examples" / "service" / "logins.py")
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
