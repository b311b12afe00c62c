"""Damaged state never reaches a document. The run finishes or says what is damaged, and a new run goes on."""

import sqlite3
from contextlib import closing

import pytest
from support.errands import OLDER_PLAN, documents
from support.mishaps import IS_LONG, Command, chance, killed_at, only_long, seeds
from support.project import PROBLEM, STEPS

RUN = ".bmad-graph/runs/job"
PARTS = ["checkpoints.sqlite*", "run.json", "texts/*"]
LESSER_PARTS = ["events.jsonl", "starts.json", "../../cache/**/*", "../../locks/*"]


def truncated(data, dice):
    return data[: dice.randrange(len(data))]


def zeroed(data, dice):
    start = dice.randrange(len(data))
    return data[:start] + bytes(len(data[start : start + 4096])) + data[start + 4096 :]


def flipped(data, dice):
    changed = bytearray(data)
    for _ in range(dice.choice([1, 1 + len(data) // 2000])):
        changed[dice.randrange(len(data))] ^= 1 << dice.randrange(7)
    return bytes(changed)


def deleted(data, dice):
    return None


def stopped(errand, root, dice):
    """Killed, or paused at a limit, which leaves the database closed."""
    project = errand.copy(root)
    if dice.random() < 0.5:
        errand.endings(project, at_write=killed_at(dice.randrange(errand.writes // 3, errand.writes)))
    else:
        start = ("run", *errand.arguments, "--prompt", PROBLEM, "--session-id", "job")
        assert Command(project, *start, "--max-tokens", dice.choice([3000, 5000])).wait().code == 3
    return project


def recovers(project):
    before, name = documents(project), "out/planning/plan.md"
    ending = Command(project, "resume", "job", "--max-tokens", 10**6).wait().explained()

    if ending.code:
        assert ending.error_code in ("damaged_run", "unknown_run"), ending.err
        assert all(line in project.read() for line in before[name].splitlines() if line.startswith("Written"))
        afresh = ["--overwrite"] if project.read() == OLDER_PLAN else []
        ending = Command(project, "run", "plan", "--prompt", PROBLEM, *afresh).wait().explained()
        assert ending.code == 0 or "is finished" in ending.err, ending.err
    # A run that has lost its last checkpoints is behind its document, so it leaves that alone and moves aside.
    name = ending.json.get("artifacts", [name])[0]
    assert project.frontmatter(name)["stepsCompleted"] == STEPS
    assert [project.read(name).count(f"Written in {step}.") for step in STEPS] == [1, 1, 1]
    assert OLDER_PLAN in documents(project).values()


@pytest.mark.parametrize("seed", seeds(1, 20))
@pytest.mark.parametrize("part", PARTS + LESSER_PARTS * IS_LONG)
def test_a_stopped_run_with_a_damaged_file(plain, tmp_path, part, seed):
    project = stopped(plain, tmp_path, dice := chance(part, seed))
    files = sorted(path for path in (project.root / RUN).glob(part) if path.is_file())
    for path in dice.sample(files, (len(files) + 2) // 3):
        data = dice.choice([truncated, zeroed, flipped, flipped, deleted])(path.read_bytes() or b"\0", dice)
        path.unlink() if data is None else path.write_bytes(data)

    for look in (["runs"], ["show", "job"], ["report", "job"]) if IS_LONG else ():
        assert "Traceback" not in (seen := Command(project, *look).wait()).err, seen.err
    recovers(project)


@pytest.mark.parametrize("old", [b"metadata BLOB", b"CREATE TABLE writes", b"msgpack+zlib", b'{"source"', b'step": '])
def test_a_changed_byte_that_sqlite_does_not_notice_is_called_damage(mini, gemini, old):
    assert mini.run("job", max_tokens=2000).status == "waiting"
    database = mini.root / RUN / "checkpoints.sqlite"
    assert old in database.read_bytes()
    database.write_bytes(database.read_bytes().replace(old, (b"x" if old.startswith(b"step") else b"\xa9") + old[1:]))

    assert mini.run("job", max_tokens=10**6).error["code"] == "damaged_run"


@only_long
@pytest.mark.parametrize("seed", seeds(0, 60))
def test_a_flipped_bit_in_the_rows_that_a_resume_reads(plain, tmp_path, seed):
    project = stopped(plain, tmp_path, dice := chance(seed))
    table, column = dice.choice(
        [("checkpoints", each) for each in ("type", "checkpoint", "metadata", "checkpoint_id")]
        + [("writes", each) for each in ("type", "value", "value", "value", "channel", "task_id")]
    )
    with closing(sqlite3.connect(project.root / RUN / "checkpoints.sqlite")) as database, database:
        rows = database.execute(f"SELECT rowid, {column} FROM {table} ORDER BY rowid DESC LIMIT 2").fetchall()
        for row, value in (row for row in rows if row[1]):
            changed = flipped(value.encode(), dice).decode() if isinstance(value, str) else flipped(value, dice)
            database.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (changed, row))

    recovers(project)
