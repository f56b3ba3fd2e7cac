import os
import signal
import sys
import time
from pathlib import Path

import pytest
from scripted import EVERY_WIRE, WIRES, Canned, Server

from toolring._util.keys import KEY_VARIABLES

pytest.register_assert_rewrite("bills", "forking")  # Their failed asserts show the values too.

ADDRESSES = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST")
CLOUD_PREFIXES = ("AWS_", "AZURE_", "GOOGLE_", "GCLOUD_", "CLOUD_ML_", "ANTHROPIC_BEDROCK_", "ANTHROPIC_VERTEX_")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are marked slow")


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and every process that the tests start would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    shut_out_clouds()
    if sys.version_info >= (3, 15):  # As pyproject.toml does for this process. Older Pythons take no pattern here.
        os.environ.setdefault("PYTHONWARNINGS", r"error::DeprecationWarning:/toolring(\.|$)/")


def shut_out_clouds():
    """No test finds the user's cloud credentials, or asks a metadata server for the machine's.

    This is done before tests are collected, since google-auth reads NO_GCE_CHECK when it is imported.
    """
    for name in [name for name in os.environ if name.startswith(CLOUD_PREFIXES) or name == "OPENAI_API_VERSION"]:
        del os.environ[name]
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "CLOUDSDK_CONFIG"):
        os.environ[name] = str(Path(__file__).with_name("no-such-file"))


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path_factory):
    """No test sees the user's sessions, keys or servers."""
    monkeypatch.setenv("TOOLRING_HOME", str(tmp_path_factory.mktemp("home")))
    for name in {*KEY_VARIABLES, *ADDRESSES, "TOOLRING_MODEL"} - {"HF_TOKEN"}:  # Slow tests download.
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def scripted_server():
    with Server() as server:
        yield server


@pytest.fixture
def serve(scripted_server):
    """`serve(script, wire="anthropic")` gives a model that plays the script. See the package `scripted`."""
    models, issued = [], set()

    def host(script, wire="anthropic", **options):
        models.append(scripted_server.host(script, wire, issued=issued, **options))
        return models[-1]

    yield host
    if faults := [fault for model in models for fault in model.faults]:
        pytest.fail("The scripted server found fault:\n" + "\n".join(faults), pytrace=False)


@pytest.fixture
def canned():
    """A server of the test's own, with set answers by path."""
    with Canned() as server:
        yield server


@pytest.fixture(params=WIRES)
def wire(request):
    """Runs a test once for each wire whose body has `messages`."""
    return request.param


@pytest.fixture(params=EVERY_WIRE)
def every_wire(request):
    """The same for every adapter. Such a test reads a request through its properties, not its body."""
    return request.param


@pytest.fixture
def waits(monkeypatch):
    """The seconds that retries would have waited. They do not wait, but the clock of shared rate limits moves on."""
    asked = []

    async def pause(seconds):
        asked.append(seconds)

    monkeypatch.setattr("toolring.loop.recovery.sleep", pause)
    monkeypatch.setattr("toolring.providers.transport.throttle.monotonic", lambda: time.monotonic() + sum(asked))
    monkeypatch.setattr("toolring.providers.transport.throttle._limited", set())
    return asked
