"""A worker's turn with a run, which needs no Temporal."""

import threading
from datetime import UTC, datetime

import pytest
from support.project import CLOSE, DESIGN, PROBLEM

from bmad_graph._runs.history import inspect_run
from bmad_graph._runs.launch import resume_run, start_run
from bmad_graph._runs.request import RunRequest
from bmad_graph._settings import load_settings
from bmad_graph._store.choice import database_for
from bmad_graph._store.errors import StoreError
from bmad_graph._store.postgres.documents import Checkout
from bmad_graph._store.postgres.run_store import PostgresRunStore
from bmad_graph._store.run_store import RunStore
from bmad_graph._workers.attempt import attempt
from bmad_graph._workers.choice import Cluster


def turn(project):
    cluster = Cluster(project.root, load_settings(project.root), database := database_for(project.root))
    return attempt(cluster, Checkout(project.root, database), "job", datetime.now(UTC), threading.Event())


def test_a_worker_takes_an_answer_that_a_killed_one_had_yet_to_use(shared, mini, gemini, checkout):
    asking = mini.run("job", review=CLOSE)
    resume_run(RunRequest(mini.root, session_id="job", answer="continue", is_queued=True))
    RunStore(mini.root, "job").update(result=asking)

    assert turn(checkout()) == "complete"


def test_a_worker_that_cannot_start_a_run_records_why(shared, mini, gemini, monkeypatch):
    start_run(RunRequest(mini.root, "plan", "job", prompt=PROBLEM, is_queued=True))
    monkeypatch.delenv("GOOGLE_API_KEY")

    assert turn(mini) == "failed"
    assert "GOOGLE_API_KEY" in inspect_run(mini.root, "job").result.error["message"]


def test_a_lost_database_is_no_failure_of_the_run(shared, mini, gemini, monkeypatch):
    def once(*_):
        monkeypatch.setattr(PostgresRunStore, "log", log)
        raise StoreError("state_unreachable", "It is restarting.")

    log = PostgresRunStore.log
    gemini.queue(DESIGN, lambda _: monkeypatch.setattr(PostgresRunStore, "log", once))
    start_run(RunRequest(mini.root, "plan", "job", prompt=PROBLEM, is_queued=True))
    with pytest.raises(StoreError):
        turn(mini)

    assert inspect_run(mini.root, "job").result.status == "interrupted"
    assert turn(mini) == "complete"
