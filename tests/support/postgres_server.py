"""A throwaway PostgreSQL cluster on loopback."""

import itertools
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from real_servers import free_port, unavailable


def programs():
    """The folder of initdb and pg_ctl, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    return found and Path(found).resolve().parent


class Postgres:
    """`with Postgres(folder) as server:` serves `server.url`. The server's log is left in `folder`."""

    def __init__(self, folder, fsync=True):
        self.folder, self._fsync = Path(folder), fsync
        self.port, self.password = free_port(), secrets.token_hex(8)
        self.url = self._url_of("postgres")
        self._numbers = itertools.count()
        # PostgreSQL refuses to run as root, and another user cannot reach root's folders.
        self._user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None

    def _url_of(self, database):
        return f"postgresql://toolring:{self.password}@127.0.0.1:{self.port}/{database}"

    def _run(self, program, *arguments, check=True):
        command = [programs() / program, "-D", self._home / "data", *arguments]
        with (self.folder / "postgres.log").open("a") as log:
            done = subprocess.run(command, user=self._user, cwd=self._home, stdout=log, stderr=log, check=False)
        assert not (check and done.returncode), (self.folder / "postgres.log").read_text()

    def __enter__(self):
        if not programs():
            raise FileNotFoundError("PostgreSQL's initdb is neither in /usr/lib/postgresql nor on the PATH")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._home = Path(tempfile.mkdtemp(prefix="postgres-", dir=None if self._user else self.folder.resolve()))
        try:
            (self._home / "password").write_text(self.password)
            if self._user:
                for path in (self._home, self._home / "password"):
                    shutil.chown(path, self._user)
            self._run(
                "initdb",
                "-U",
                "toolring",
                "--pwfile=password",
                "-A",
                "scram-sha-256",
                "-E",
                "UTF8",
                "-N",
                "--no-locale",
            )
            with (self._home / "data" / "postgresql.conf").open("a") as settings:
                settings.write(f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = ''\n")
                settings.write(f"fsync = {self._fsync}\n")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)
        shutil.rmtree(self._home)

    def start(self):
        self._run("pg_ctl", "start", "-w")

    def stop(self):
        """With no checkpoint and no goodbye, as in a crash."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def restart(self):
        self.stop()
        self.start()

    def _create(self, what):
        import psycopg

        name = f"store_{next(self._numbers)}"
        with psycopg.connect(self.url, autocommit=True) as db:
            db.execute(f"CREATE {what} {name}")
        return name

    def new_database(self):
        return self._url_of(self._create("DATABASE"))

    def new_schema(self):
        """The URL of an empty store, without the hundreds of files that a database takes."""
        return f"{self.url}?options=-csearch_path%3D{self._create('SCHEMA')}"


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    if not programs():
        unavailable("PostgreSQL is not installed")
    # Only a power cut would tell the difference, and recovery would sync every test's database.
    with Postgres(tmp_path_factory.mktemp("postgres"), fsync=False) as server:
        yield server
