"""From a model's name to a GGUF file on this machine, downloading and converting it the first time.

A name is a GGUF file (of a split model, its first part), a folder of safetensors, or a repository of either. A gated
repository needs HF_TOKEN.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import filelock
import platformdirs

from ..._util.jsontext import fingerprint
from ...errors import ProviderError
from ...events import Progress
from .progress import Countdown

Report = Callable[[Progress], None]  # A progress callback may raise an exception to stop the work.

REPOSITORY = re.compile(r"(?:https://)?(?:huggingface\.co/|hf\.co/)?(\w[\w.-]*/\w[\w.-]*)/?(?::([\w./-]+))?")
SPLIT = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$", re.IGNORECASE)
# With no quantisation named, the first of these that the repository has is used.
QUANTISATIONS = ("Q4_K_M", "Q4_K_S", "Q5_K_M", "Q6_K", "Q8_0", "Q4_0", "F16", "BF16")
CONVERTED_SHARE = 0.55  # A converted model takes at most this share of the size of 16-bit weights.
BEFORE_DOWNLOAD = (
    "The first run downloads {size}, needs {space} of free disk, and can then take ten minutes on a slow CPU. "
    "To skip that, set a key such as ANTHROPIC_API_KEY, or use Ollama with -m ollama:NAME (in the page: Keys)."
)
DESCRIPTIONS = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
)


def cache_folder() -> Path:
    return Path(os.environ.get("TOOLRING_CACHE") or platformdirs.user_cache_dir("toolring")).expanduser()


def find_model(name: str, report: Report) -> Path:
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        files = sorted(file.name for file in path.iterdir() if file.is_file())
        if ggufs := choose_gguf(files, None):
            return path / ggufs[0]
        stamps = [(file, (path / file).stat().st_mtime_ns) for file in _sources(files)]
        key = f"{path.resolve().name}-{fingerprint([str(path.resolve()), stamps])}"
        return _once(key, report, lambda work: _convert(path, work, report))
    found = REPOSITORY.fullmatch(name)
    if not found or found[1].lower().endswith(".gguf"):
        raise ProviderError("there is no such file. Give a GGUF file, a folder, or a repository as OWNER/NAME")
    key = "--".join(filter(None, found.groups())).replace("/", "--").lower()
    return _once(key, report, lambda work: _fetch(found[1], found[2], work, report))


def choose_gguf(files: list[str], wanted: str | None) -> list[str]:
    """Choose one model among a repository's files, and return its parts in order. The list is empty with no GGUF."""
    ggufs = sorted(file for file in files if file.lower().endswith(".gguf") and "mmproj" not in file.lower())
    models = sorted({SPLIT.sub(".gguf", file) for file in ggufs}, key=lambda model: (len(model), model))
    matches = [
        model
        for label in ([wanted] if wanted else QUANTISATIONS)
        for model in models
        if re.search(rf"(^|[-_./]){re.escape(label)}($|[-./])", model, re.IGNORECASE)
    ]
    if not matches and (wanted or len(models) > 1):
        labels = sorted({re.split(r"[-./]", model[:-5])[-1] for model in models})
        advice = f"End the name with one of :{', :'.join(labels)}" if labels else "It has no GGUF files"
        raise ProviderError(f"it has no {wanted or 'usual'} quantisation. {advice}")
    return [file for file in ggufs if SPLIT.sub(".gguf", file) == (matches or models)[0]]


def _sources(files: list[str]) -> list[str]:
    weights = [file for file in files if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", file)]
    if not weights:
        raise ProviderError("it holds neither GGUF files nor model.safetensors. Use a GGUF of this model")
    return [file for file in DESCRIPTIONS if file in files] + weights


def _once(key: str, report: Report, make: Callable[[Path], list[Path]]) -> Path:
    """Return the model cached under `key`, making it if need be.

    Its folder is complete or absent, and only one process makes it.
    """
    home = cache_folder() / "models" / key
    if not any(home.glob("*.gguf")):
        # This folder survives a failure, so that nothing is fetched twice.
        work = home.with_name(f"{key}.partial")
        home.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(home.with_name(f"{key}.lock"))
        while not _acquired(lock):
            report(Progress("Waiting for another download of this model"))
        try:
            if not any(home.glob("*.gguf")):
                shutil.rmtree(home, ignore_errors=True)
                work.mkdir(exist_ok=True)
                files = make(work)
                whole = Path(tempfile.mkdtemp(dir=work))
                for file in files:
                    file.rename(whole / f"{file.stem}.gguf")
                whole.rename(home)
                shutil.rmtree(work)
        finally:
            lock.release()
    return min(home.glob("*.gguf"))


def _acquired(lock: filelock.BaseFileLock) -> bool:
    try:
        return bool(lock.acquire(timeout=1))
    except filelock.Timeout:
        return False


def _convert(source: Path, work: Path, report: Report) -> list[Path]:
    from .convert import Checkpoint

    checkpoint, output = Checkpoint(source), work / "model.gguf"
    output.unlink(missing_ok=True)
    _require_space(work, CONVERTED_SHARE * sum(file.stat().st_size for file in source.glob("model*.safetensors")))
    checkpoint.write(output, report)
    return [output]


def _fetch(repository: str, wanted: str | None, work: Path, report: Report) -> list[Path]:
    report(Progress(f"Looking up {repository}"))
    from .hub import Download, list_files

    files = list_files(repository)
    if ggufs := choose_gguf(files, wanted):
        return _download_weights(repository, ggufs, work, report, converted_share=0)
    from .convert import Checkpoint, check_architecture

    sources = _sources(files)
    for file in sources:
        if file in DESCRIPTIONS:
            path = Download.look_up(repository, file, work).finish()
            if file == "config.json":
                check_architecture(path)
    Checkpoint(work)  # Refuse what cannot be converted before fetching gigabytes of it.
    weights = [file for file in sources if file not in DESCRIPTIONS]
    _download_weights(repository, weights, work, report, CONVERTED_SHARE)
    return _convert(work, work, report)


def _download_weights(
    repository: str, files: list[str], work: Path, report: Report, converted_share: float
) -> list[Path]:
    """Check that the files and their conversion fit on the disk, say their size, and then fetch them."""
    from .hub import Download

    downloads = [Download.look_up(repository, file, work) for file in files]
    total = sum(download.size for download in downloads)

    def received() -> int:
        return sum(download.received for download in downloads)

    missing, countdown = total - received(), Countdown()
    space = missing + converted_share * total
    note = BEFORE_DOWNLOAD.format(size=_size_text(missing), space=_size_text(space)) if missing else None

    def report_progress() -> None:
        left = countdown.seconds_left(done := received(), total)
        report(Progress(f"Downloading the model, {_size_text(total)}", done, total, seconds_left=left, note=note))

    _require_space(work, space)
    report_progress()
    return [download.finish(report_progress) for download in downloads]


def _require_space(folder: Path, needed: float) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise ProviderError(
            f"it needs {_size_text(needed)} of free disk in {cache_folder()}, which has {_size_text(free)}. "
            "Make room, or set TOOLRING_CACHE to a folder on another disk"
        )


def _size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
