"""Fixtures that serve the smallest real model through Ollama and through llama.cpp's own server."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHATML = """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not on the PATH")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(command, health, log, env=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with log.open("w") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as process:
        try:
            while True:
                assert process.poll() is None, log.read_text()
                with contextlib.suppress(OSError), direct.open(health, timeout=5):
                    break
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


@contextlib.contextmanager
def ollama_serving(gguf, home):
    """The address of an Ollama that has `gguf` as the model "small", and leaves the user's own alone."""
    ollama, host = program("ollama"), f"127.0.0.1:{free_port()}"
    env = os.environ | {"HOME": str(home), "OLLAMA_MODELS": str(home / "models"), "OLLAMA_HOST": host}
    env["OLLAMA_NO_CLOUD"] = "1"
    (home / "Modelfile").write_text(f'FROM "{gguf}"\nTEMPLATE """{CHATML}"""\nPARAMETER stop <|im_end|>\n')
    with serving([ollama, "serve"], f"http://{host}/api/version", home / "log", env):
        create = [ollama, "create", "small", "--file", home / "Modelfile"]
        subprocess.run(create, env=env, check=True, capture_output=True)
        yield f"http://{host}"


@contextlib.contextmanager
def llama_cpp_serving(gguf, home):
    port = str(free_port())
    command = [program("llama-server"), "-m", gguf, "--host", "127.0.0.1", "--port", port, "-c", "8192"]
    # Its threads spin while they wait for each other, so beside other tests two are many times slower than one.
    with serving([*command, "-np", "1", "-t", "1"], f"http://127.0.0.1:{port}/health", home / "log"):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture(scope="session")
def smallest_gguf():
    try:
        from toolring import ProviderError
        from toolring.providers.local.download import find_model

        return find_model(SMALLEST, lambda progress: None)
    except (ImportError, ProviderError) as error:
        return unavailable(f"{SMALLEST} is not to be had: {error}")


@pytest.fixture(scope="session")
def ollama_url(smallest_gguf, tmp_path_factory):
    with ollama_serving(smallest_gguf, tmp_path_factory.mktemp("ollama")) as url:
        yield url


@pytest.fixture(scope="session")
def llama_cpp_url(smallest_gguf, tmp_path_factory):
    with llama_cpp_serving(smallest_gguf, tmp_path_factory.mktemp("llama")) as url:
        yield url
