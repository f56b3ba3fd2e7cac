"""Temporal's development server, on loopback and in memory."""

import contextlib
import os
import subprocess
import time

import pytest
from real_servers import free_port, program, serving


@contextlib.contextmanager
def temporal_serving(home):
    """Its address. It leaves the user's own settings alone."""
    temporal, port, metrics = program("temporal"), free_port(), free_port()
    address = f"127.0.0.1:{port}"
    env = {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
    env |= {"HOME": str(home), "XDG_CONFIG_HOME": str(home), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    command = [temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    with serving([*command, "--metrics-port", str(metrics)], f"http://127.0.0.1:{metrics}/metrics", home / "log", env):
        ready = [temporal, "operator", "namespace", "describe", "--namespace", "default", "--address", address]
        deadline = time.monotonic() + 60
        while subprocess.run(ready, env=env, capture_output=True, check=False).returncode:
            assert time.monotonic() < deadline, (home / "log").read_text()
            time.sleep(0.2)
        yield address


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    with temporal_serving(tmp_path_factory.mktemp("temporal")) as address:
        yield address
