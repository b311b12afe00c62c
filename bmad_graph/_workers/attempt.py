"""One worker's turn with one run. The record says what is to be done, so a needless turn does nothing."""

import logging
import threading
import uuid
from datetime import datetime

from bmad_graph._engine.stopping import how_it_stopped
from bmad_graph._runs.jobs import record_ending
from bmad_graph._runs.launch import resume_run
from bmad_graph._runs.request import RunRequest
from bmad_graph._store.errors import StoreError
from bmad_graph._store.postgres.documents import Checkout
from bmad_graph._store.run_store import RunStore
from bmad_graph._workers.choice import Cluster

_UNFINISHED = ("queued", "running", "interrupted")
_LOCK_POLL_SECONDS = 0.1

_log = logging.getLogger(__name__)


def attempt(cluster: Cluster, checkout: Checkout, session_id: str, given_at: datetime, stop: threading.Event) -> str:
    """Gives the run's status. That is `queued` if `stop` cut the turn short, and another must follow."""
    locks, owner = cluster.database.locks, f"worker:{uuid.uuid4().hex}"
    store = RunStore(cluster.project, session_id)
    # Whoever queued the run, or a command that is advancing it, may still have the session.
    while not locks.take_over(session_id, owner, given_at):
        if stop.wait(_LOCK_POLL_SECONDS):
            return "queued"
    try:
        return _advance(store, checkout, stop) if store.exists else "deleted"
    finally:
        locks.release_all(owner)


def _advance(store: RunStore, checkout: Checkout, stop: threading.Event) -> str:
    if store.load().result.status in _UNFINISHED and not store.cancel_requested and not stop.is_set():
        _log.info("Run %s: taken.", store.session_id)
        try:
            checkout.catch_up()
            resume_run(RunRequest(store.project, session_id=store.session_id, cancelled=stop))
        except StoreError:
            raise
        except Exception as error:
            record_ending(store, **how_it_stopped(error, None))
    if store.cancel_requested:
        record_ending(store, status="cancelled")
        store.clear_cancel()
    elif store.load().result.status in ("running", "interrupted"):
        record_ending(store, status="queued")
    result = store.load().result
    if result.error and result.status in ("failed", "blocked"):
        _log.warning("Run %s: %s", store.session_id, " ".join(result.error["message"].split())[:500])
    return result.status
