import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bmad_graph._store import locks

HOLDER = """
import pathlib, sys
from bmad_graph._store import locks
print(locks.acquire(pathlib.Path(sys.argv[1]), "prd", "other", "DATA-9"), flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def released():
    yield
    locks.release_all("first")
    locks.release_all("second")


def test_a_lock_holds_across_processes_and_dies_with_its_own(tmp_path):
    command = [sys.executable, "-c", HOLDER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "True\n"
        assert not locks.acquire(tmp_path, "prd", "first")
        assert locks.holder_note(tmp_path, "prd") == "DATA-9"
        assert locks.acquire(tmp_path, "epics", "first")
        holder.kill()
    assert locks.holder_note(tmp_path, "prd") is None
    assert locks.acquire(tmp_path, "prd", "first")


def test_one_owner_at_a_time_within_a_process_on_any_thread(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(locks.acquire, tmp_path, "prd", "first").result()
    assert locks.acquire(tmp_path, "prd", "first")
    assert not locks.acquire(tmp_path, "prd", "second")
    assert locks.holder_note(tmp_path, "prd") == ""
    locks.release_all("first")
    assert locks.acquire(tmp_path, "prd", "second")


def test_looking_at_a_lock_changes_nothing(tmp_path):
    assert locks.holder_note(tmp_path, "prd") is None
    assert list(tmp_path.iterdir()) == []
