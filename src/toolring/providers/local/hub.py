"""Files from the Hugging Face hub. Its client starts a broken download again, so weights are fetched here."""

import contextlib
import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from ..._util.jsontext import fingerprint, shorten
from ...errors import ProviderError

TIMEOUT = 60  # A download fails after this many seconds of silence.


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client has no common base for its errors.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise ProviderError(
                f"Hugging Face does not give out this model (HTTP {status}). "
                "Check its name; for a gated or private one, set HF_TOKEN"
            ) from None
        raise ProviderError(
            f"the download failed ({shorten(str(error), 150)}). "
            "Check the network and the disk, and try again: it goes on from where it stopped"
        ) from None


def list_files(repository: str) -> list[str]:
    with _explained():
        return [file.rfilename for file in hub.model_info(repository, timeout=TIMEOUT).siblings or []]


@dataclass(frozen=True)
class Download:
    """One file of a repository, and where it is to be kept."""

    url: str
    path: Path
    size: int
    etag: str  # For a large file, this is its SHA-256.

    @classmethod
    def look_up(cls, repository: str, file: str, folder: Path) -> "Download":
        url = hub.hf_hub_url(repository, file)
        with _explained():
            found = hub.get_hf_file_metadata(url, timeout=TIMEOUT)
        if found.size is None or found.etag is None:
            raise ProviderError(f"the hub does not give the size and version of {file}")
        return cls(url, folder / Path(file).name, found.size, found.etag)

    @property
    def _part(self) -> Path:
        """The unfinished file. Its name holds the version, so that the bytes of two versions are never joined."""
        return self.path.with_name(f"{fingerprint([self.path.name, self.etag])}.part")

    @property
    def received(self) -> int:
        """How many of its bytes are on the disk."""
        if self.path.exists() and self.path.stat().st_size == self.size:
            return self.size
        return self._part.stat().st_size if self._part.exists() else 0

    def finish(self, on_bytes: Callable[[], None] = lambda: None) -> Path:
        """Fetch what is missing of the file, calling `on_bytes` whenever more of it has arrived."""
        if self.received < self.size:
            self._receive(on_bytes)
        if self._part.exists():
            if not self._is_intact():
                self._part.unlink()
                raise ProviderError(f"{self.path.name} was damaged on the way. Try again")
            self._part.replace(self.path)
        return self.path

    def _receive(self, on_bytes: Callable[[], None]) -> None:
        # A range counts the bytes as they are sent, so they must not be compressed.
        headers = build_hf_headers() | {"accept-encoding": "identity"}
        if self.received:
            headers["range"] = f"bytes={self.received}-"
        session = hub.get_session()
        with (
            _explained(),
            session.stream("GET", self.url, headers=headers, follow_redirects=True, timeout=TIMEOUT) as response,
        ):
            hf_raise_for_status(response)
            # A server that ignores the range answers 200 and sends the whole file.
            with self._part.open("ab" if response.status_code == 206 else "wb") as file:
                for piece in response.iter_bytes():
                    file.write(piece)
                    file.flush()
                    on_bytes()
            if self.received < self.size:
                raise ConnectionError(f"{self.path.name} ended early")

    def _is_intact(self) -> bool:
        if not re.fullmatch(r"[0-9a-f]{64}", self.etag):
            return self._part.stat().st_size == self.size
        with self._part.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.etag
