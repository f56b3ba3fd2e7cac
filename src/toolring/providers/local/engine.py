"""llama.cpp inside this process.

xllamacpp always listens, so it is given a loopback port and a random key. Requests go that way too:
its direct methods cannot be stopped while a prompt is being read, but a closed connection stops anything.
"""

import contextlib
import http.client
import json
import os
import re
import secrets
import threading
import time
from pathlib import Path
from typing import Any

import xllamacpp
from yarl import URL

from ..._util.exits import at_exit
from ..._util.jsontext import Json, fingerprint
from ...errors import ProviderError
from ...events import Progress
from ..transport.pools import close_pools
from ..transport.probes import Served
from .download import Report, cache_folder
from .templates import replacement_template

DEFAULT_WINDOW = 16384
LONGEST_SAVE_SECONDS = 30  # The wait for a save, which itself waits for the batch that the model is reading.
# This matches the context length in a GGUF header: the key, its type and its value.
TRAINED_WINDOW = re.compile(rb"\.context_length\x04\0\0\0(.{4})", re.DOTALL)

_engines: dict[str, "Engine"] = {}
_loading = threading.Lock()


def engine_for(path: Path, window: int | None, options: Json, report: Report) -> "Engine":
    """Return the engine for this model and these options, loading it the first time. All Agents share it."""
    identity = fingerprint([str(path.resolve()), path.stat().st_mtime_ns, window, options])
    with _loading:
        if identity not in _engines:
            report(Progress("Loading the model"))
            time.sleep(0.05)  # Loading holds the GIL, so other threads get a moment to show the message first.
            _engines[identity] = Engine(path, window, options)
        return _engines[identity]


@at_exit
def _unload() -> None:
    close_pools()  # llama.cpp waits half a minute for a stream that is still open, whichever clean-up comes first.
    # llama.cpp's threads must be stopped before the process frees the memory that they use.
    for engine in _engines.values():
        with contextlib.suppress(KeyboardInterrupt):  # A second Ctrl-C gives up the save.
            engine.finish_saving()
        engine.server = None


class Engine:
    def __init__(self, path: Path, window: int | None, options: Json) -> None:
        with path.open("rb") as file:
            head = file.read(2**20)
        if not head.startswith(b"GGUF"):
            raise ProviderError(f"{path} is not a GGUF file. Download it again, or give the folder of a model")
        found = TRAINED_WINDOW.search(head)
        trained = int.from_bytes(found[1], "little") if found else None
        self.key = secrets.token_urlsafe(24)
        self.primed = False
        self._saver: threading.Thread | None = None
        self._prompts = cache_folder() / "prompts"
        self._saved = fingerprint([str(path.resolve()), path.stat().st_mtime_ns])
        params = self._params(path, min(filter(None, (window or DEFAULT_WINDOW, trained))), options)
        try:
            self.server: Any = xllamacpp.Server(params)
        except RuntimeError:
            raise ProviderError(
                f"llama.cpp cannot load {path}. If it is damaged, delete it and get it again; "
                "it may also be too large for the memory, or too new for this xllamacpp"
            ) from None
        self.url = URL(self.server.listening_address)
        self.served = Served.read(self._call("/props"), self._call("/v1/models"))

    def _params(self, path: Path, window: int, options: Json) -> Any:
        params = xllamacpp.CommonParams()
        params.model.path = str(path)
        params.n_ctx = window
        params.cache_ram_mib = 2048  # This memory caches the prompts of other conversations.
        params.warmup = False
        params.verbosity = -1
        params.chat_template = replacement_template(path) or ""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        for cpu in (params.cpuparams, params.cpuparams_batch):
            cpu.n_threads = options.get("n_threads") or min(max(cores // 2, 4), cores, 16)
            cpu.poll = 0
        if all(device["name"] in ("CPU", "BLAS") for device in xllamacpp.get_device_info()):
            # Batches are small because a request can be cancelled only between two.
            params.n_batch = params.n_ubatch = 64
            # On a CPU, flash attention is slow for the few tokens that each step adds to a long prompt. But llama.cpp
            # cannot quantise its cache of values without it.
            if "cache_type_v" not in options:
                params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        # Without this folder, each process has to process the guided examples again.
        with contextlib.suppress(OSError):
            self._prompts.mkdir(0o700, parents=True, exist_ok=True)
            params.slot_save_path = f"{self._prompts}{os.sep}"
        for name in options.keys() - {"n_threads"}:
            try:
                setattr(params, name, options[name])
            except (AttributeError, TypeError) as error:
                raise ProviderError(f"llama_cpp[{name!r}] cannot be set ({error})") from None
        params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [self.key]
        # The default alias is the file's path, which the server lists without asking for a key.
        params.model_alias = {"local"}
        params.ui = params.endpoint_slots = False
        params.cors_origins = "http://toolring.invalid"
        return params

    def _call(self, path: str, body: Json | None = None) -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.url.port)) as connection:
            headers = {"authorization": f"Bearer {self.key}"}
            connection.request("POST" if body else "GET", path, (body and json.dumps(body)) or None, headers)
            return json.load(connection.getresponse())

    def restore_prompt(self) -> None:
        """Load the prompt cache that an earlier process saved. If that fails, the prompt is simply processed again."""
        self.finish_saving()
        if (self._prompts / self._saved).exists():
            self._call("/slots/0?action=restore", {"filename": self._saved})

    def save_prompt(self) -> None:
        draft = self._prompts / f"{self._saved}-{os.getpid()}-{threading.get_ident()}"
        with contextlib.suppress(OSError):
            if "error" not in self._call("/slots/0?action=save", {"filename": draft.name}):
                draft.replace(self._prompts / self._saved)
            draft.unlink(missing_ok=True)

    def save_prompt_soon(self) -> None:
        """Save in the background, so that a cancelled run ends at once. The process waits for it before it exits."""
        self._saver = threading.Thread(target=self.save_prompt, daemon=True)
        self._saver.start()

    def finish_saving(self) -> None:
        if self._saver:
            self._saver.join(LONGEST_SAVE_SECONDS)
