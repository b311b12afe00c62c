"""A real Postgres server on loopback. A test module imports both fixtures, `postgres_server` and `postgres`."""

import atexit
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import psycopg
import pytest

PASSWORD = "dummy-p@ss/word-41"


@dataclass(frozen=True)
class Database:
    port: int
    name: str = "postgres"
    user: str = "postgres"

    @property
    def url(self):
        return f"postgresql://{self.user}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{self.name}"

    def execute(self, sql):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(sql)

    def as_new_role(self):
        """The same database, for a role with no grants."""
        role = f"role_{uuid4().hex[:8]}"
        self.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        return replace(self, user=role)


@pytest.fixture(scope="session")
def postgres_server():
    return _started()


@pytest.fixture
def postgres(postgres_server):
    """An empty database."""
    name = f"db_{uuid4().hex[:8]}"
    postgres_server.execute(f"CREATE DATABASE {name}")
    return replace(postgres_server, name=name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@cache  # Each module that imports a fixture gets one of its own, and they share this server.
def _started():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    if not initdb:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Postgres is not installed: apt-get install postgresql")
    cleanup = ExitStack()
    atexit.register(cleanup.close)
    # Postgres refuses to run as root, and no other user may enter pytest's own folder.
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bmad-graph-postgres-")))
    launch = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "LC_ALL": "C"}}
    if os.geteuid() == 0:
        shutil.chown(folder, "nobody")
        launch |= {"user": "nobody", "group": 65534, "extra_groups": []}
    (folder / "password").write_text(PASSWORD)
    (folder / "password").chmod(0o644)
    options = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--no-sync"]
    subprocess.run([initdb, *options, "data"], check=True, stdout=subprocess.DEVNULL, **launch)
    database, log = Database(free_port()), cleanup.enter_context((folder / "log").open("w"))
    command = [Path(initdb).with_name("postgres"), "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(database.port)]
    server = cleanup.enter_context(subprocess.Popen([*command, "-k", ""], stdout=log, stderr=log, **launch))
    cleanup.callback(server.send_signal, signal.SIGINT)
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(psycopg.OperationalError):
            database.execute("SELECT 1")
            return database
        time.sleep(0.05)
    raise RuntimeError(f"Postgres did not start:\n{(folder / 'log').read_text()}")
