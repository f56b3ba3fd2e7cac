"""A model that runs inside this process. Nothing is downloaded or loaded until the first request."""

import asyncio
import importlib.util
import os
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from ..._util.jsontext import Json
from ..._util.threads import in_thread
from ...errors import ConfigError, ProviderError
from ...events import Emit, Event, Progress
from ...messages import Prompt, Reply, Text
from ..base import ApiKey, Attempts, Provider, Request
from ..transport.client_options import extra_body_of, refuse_unsupported

if TYPE_CHECKING:
    from ..openai.chat import OpenAIChat
    from .engine import Engine

# The default model is Apache-licensed and trained to call tools, and is the one that the benchmarks measure.
DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM3-3B"
EXTRA = ("xllamacpp", "huggingface_hub", "filelock", "gguf", "safetensors", "ml_dtypes")
PROGRESS_SECONDS = 0.1
SAVE_EVERY_SECONDS = 60  # A process that is killed loses at most this much of its reading.
WORTH_SAVING = 64  # The prompt cache is saved to disk only if more than this many tokens were new to it.
READING_TOOLS = "Reading the tool list"
READ_ONCE = "The model reads its tool list only once. If you stop it, the next run goes on from there."


class Local(Provider):
    free = True
    needs_loading = True

    def __init__(self, model: str, base_url: str | None, api_key: ApiKey, settings: Json) -> None:
        self.model = model
        self.name = f"local:{model}"
        self._settings = dict(settings)
        self._options: Json = self._settings.pop("llama_cpp", {})
        self._asked_window: int | None = self._settings.pop("window", None)
        self.window = self._asked_window
        if self.window is not None and not (isinstance(self.window, int) and self.window > 0):
            raise ConfigError(f"The window of {self.name} must be a number of tokens, not {self.window!r}.")
        if base_url:
            raise ConfigError(f"{self.name} runs in this process and has no base URL. For a server, use openai-chat:.")
        refuse_unsupported(settings)
        if settings.get("extra_body") is not None:
            extra_body_of(settings["extra_body"])  # A mistake should show before the model is downloaded.
        for name, variable in (("proxy", "HTTPS_PROXY"), ("verify", "SSL_CERT_FILE")):
            if settings.get(name) is not None:
                raise ConfigError(f"{self.name} runs in this process and takes no {name}. Downloads use {variable}.")
        self._chat: OpenAIChat | None = None

    async def ask(self, request: Request, emit: Emit) -> Reply:
        return await (await self._loaded(request, emit)).ask(request, emit)

    async def attempts(self, request: Request, emit: Emit) -> Attempts:
        return await (await self._loaded(request, emit)).attempts(request, emit)

    async def _loaded(self, request: Request, emit: Emit) -> "OpenAIChat":
        if self._chat is None:
            engine = await self._load_engine(emit)
            chat = self._connect(engine)
            self.window = chat.window
            if chat.codec.is_small and request.tools and not engine.primed:
                engine.primed = True
                try:
                    await self._prime(engine, request, emit)
                except asyncio.CancelledError:
                    engine.primed = False
                    raise
            self._chat, self.needs_loading = chat, False
        return self._chat

    @property
    def max_output_tokens(self) -> int | None:
        return self._chat.max_output_tokens if self._chat else self._settings.get("max_tokens")

    async def load(self, emit: Emit) -> None:
        await self._load_engine(emit)

    async def _load_engine(self, emit: Emit) -> "Engine":
        if not all(map(importlib.util.find_spec, EXTRA)):
            raise ProviderError(f'{self.name} needs the local extra. In a clone of toolring: pip install ".[local]"')
        abandoned = threading.Event()
        last = ("", 0.0)

        def report(progress: Progress) -> None:
            nonlocal last
            if abandoned.is_set():
                raise asyncio.CancelledError
            due = time.monotonic() - last[1] > PROGRESS_SECONDS or progress.done == progress.total
            if progress.message != last[0] or (due and progress.done is not None):
                last = progress.message, time.monotonic()
                emit(progress)

        def load() -> "Engine":
            # llama.cpp reads this on import. By default its threads spin while they wait, which is slow on a busy
            # machine.
            os.environ.setdefault("GOMP_SPINCOUNT", "5000")
            from .download import find_model
            from .engine import engine_for

            return engine_for(find_model(self.model, report), self._asked_window, self._options, report)

        try:
            return await in_thread(load)
        except (ProviderError, OSError, ImportError) as error:
            raise ProviderError(f"{self.name}: {error}.") from None
        finally:
            abandoned.set()

    def _connect(self, engine: "Engine", **more: object) -> "OpenAIChat":
        from .progress import EmbeddedChat

        settings = {"retries": 0, "return_progress": True, **self._settings, **more}
        chat = EmbeddedChat("local", str(engine.url / "v1"), engine.key, settings)
        chat.name = chat.source = self.name
        chat.adapt_to(engine.served)
        return chat

    async def _prime(self, engine: "Engine", request: Request, emit: Emit) -> None:
        """Have the model process the tool list and any guided examples, and save its cache for other processes.

        This takes minutes on a slow CPU, so what has been read is saved on the way, and when it is cancelled.
        """
        from .progress import WAITING, Countdown

        emit(Progress(READING_TOOLS))
        await in_thread(engine.restore_prompt)
        opening = replace(request, messages=[Prompt((Text(""),))], memo={}, tool_choice=None, may_force=False)
        chat, countdown, reply = self._connect(engine, max_tokens=1), Countdown(), None

        def show(event: Event) -> None:
            if isinstance(event, Progress) and event.total:
                left = countdown.seconds_left(event.done or 0, event.total)  # Its pace outlasts each request.
                emit(replace(event, message=READING_TOOLS, seconds_left=left, note=READ_ONCE))

        while reply is None:
            try:
                # llama.cpp saves only between requests. The next request goes on where this one was stopped.
                async with asyncio.timeout(SAVE_EVERY_SECONDS):
                    reply = await chat.ask(opening, show)
            except TimeoutError:
                await in_thread(engine.save_prompt)
            except asyncio.CancelledError:
                engine.save_prompt_soon()
                raise
            except ProviderError:
                return  # The real request meets the same error, and may recover from it.
        emit(WAITING)
        if reply.usage and reply.usage.input_tokens - reply.usage.cache_read_tokens > WORTH_SAVING:
            await in_thread(engine.save_prompt)
