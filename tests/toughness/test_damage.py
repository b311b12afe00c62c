"""Damaged state never reaches a document. The run finishes or says what is damaged, and a new run goes on."""

import pytest
from support.errands import documents
from support.mishaps import IS_LONG, Command, chance, killed_at, seeds
from support.project import PLAN, PROBLEM, STEPS

PARTS = [
    "checkpoints.sqlite*",
    "run.json",
    "events.jsonl",
    "starts.json",
    "texts/*",
    "../../cache/**/*",
    "../../locks/*",
]


def truncated(data, dice):
    return data[: dice.randrange(len(data))]


def zeroed(data, dice):
    start = dice.randrange(len(data))
    return data[:start] + bytes(len(data[start : start + 4096])) + data[start + 4096 :]


def flipped(data, dice):
    changed = bytearray(data)
    for _ in range(dice.choice([1, 1 + len(data) // 2000])):
        changed[dice.randrange(len(data))] ^= 1 << dice.randrange(8)
    return changed


def deleted(data, dice):
    return None


@pytest.mark.parametrize("seed", seeds(1, 40))
@pytest.mark.parametrize("part", PARTS if IS_LONG else PARTS[:5])
def test_a_stopped_run_with_a_damaged_file(rehearsed, tmp_path, part, seed):
    errand, dice = rehearsed("plain"), chance(part, seed)
    project = errand.copy(tmp_path)
    stop = dice.randrange(errand.writes // 2, errand.writes)
    if dice.random() < 0.5:
        errand.endings(project, at_write=killed_at(stop))
    else:
        Command(
            project,
            "run",
            "plan",
            "--prompt",
            PROBLEM,
            "--session-id",
            "job",
            "--overwrite",
            "--max-tokens",
            dice.choice([3000, 5000]),
        ).wait()
    before = project.read()
    files = sorted(path for path in (tmp_path / ".bmad-graph/runs/job").glob(part) if path.is_file())
    for path in dice.sample(files, (len(files) + 2) // 3):
        data = dice.choice([truncated, zeroed, flipped, flipped, deleted])(path.read_bytes() or b"\0", dice)
        path.unlink() if data is None else path.write_bytes(data)

    for look in (["runs"], ["show", "job"], ["report", "job"]) if IS_LONG else ():
        assert "Traceback" not in (seen := Command(project, *look).wait()).err, seen.err
    ending = Command(project, "resume", "job", "--max-tokens", 10**6).wait().explained()

    if ending.code:
        assert ending.error_code in ("damaged_run", "unknown_run"), ending.err
        assert all(line in project.read() for line in before.splitlines() if line.startswith("Written"))
        ending = Command(project, "run", "plan", "--prompt", PROBLEM).wait().explained()
        assert ending.code == 0 or "is finished" in ending.err, ending.err
    assert project.frontmatter()["stepsCompleted"] == STEPS
    assert [project.read().count(f"Written in {step}.") for step in STEPS] == [1, 1, 1]
    assert errand.documents[f"{PLAN}.job.bak"] in documents(project).values()
