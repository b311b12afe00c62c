"""SIGKILL at any instant loses nothing, doubles nothing, and costs only the calls in flight."""

import os
import signal
import time

import pytest
from support.errands import OLDER_PLAN, documents
from support.mishaps import Command, chance, killed_at, only_long, seeds


@pytest.mark.parametrize("seed", seeds(1, 25))
def test_kills_at_random_writes_all_through_a_run(errand, model, tmp_path, seed):
    project, dice, kills = errand.copy(tmp_path), chance(seed), 0

    while errand.endings(project, at_write=killed_at(dice.randrange(errand.writes // 3)))[-1].was_killed:
        kills += 1
        assert errand.name != "plain" or OLDER_PLAN in documents(project).values()

    errand.finishes(project)
    assert kills
    assert len(model.requests) <= errand.calls + kills * (3 if errand.name == "skill" else 1)


@only_long
@pytest.mark.parametrize("share", range(10))
def test_a_kill_at_each_single_write(plain, model, tmp_path, share):
    for write in range(share, plain.writes, 10):
        project = plain.copy(tmp_path / str(write))
        model.requests.clear()

        plain.endings(project, at_write=killed_at(write))

        assert Command(project, "runs").wait().explained().json["runs"] is not None
        plain.finishes(project)
        assert len(model.requests) <= plain.calls + 1


@only_long
@pytest.mark.parametrize("seed", seeds(0, 10))
def test_kills_by_the_clock(errand, tmp_path, seed):
    project, dice = errand.copy(tmp_path), chance(seed)

    for _ in range(6):
        command = errand.start(project)
        time.sleep(dice.uniform(0, 0.4))
        os.kill(command.pid, signal.SIGKILL)
        command.wait()

    errand.finishes(project)
