"""Keeping a ticket and its run in step. The comments say what has been posted, so a restart repeats nothing."""

import logging
import threading
import time
from dataclasses import dataclass

from bmad_graph._errors import BmadError, InputError
from bmad_graph._jira.client import connect
from bmad_graph._jira.transport import JiraError
from bmad_graph._runs.answering import open_question
from bmad_graph._runs.jobs import GOING_ON
from bmad_graph._server.bodies import Order, Reply
from bmad_graph._server.jira.comments import Post, post_about, post_once, refusal_post, replies_to
from bmad_graph._server.jira.setup import JiraSetup
from bmad_graph._server.service import Service
from bmad_graph._store.events import Notice

PREFIX = "jira-"
POLL_SECONDS = 1.0
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 2.0, 300.0

_log = logging.getLogger(__name__)


@dataclass
class _Watch:
    """Jira is asked only when the run has something new to say, or a delivery has come."""

    topic: str = ""
    due: float = 0
    failures: int = 0


class Relay:
    def __init__(self, service: Service, setup: JiraSetup, public_url: str) -> None:
        self.setup, self._service, self._public_url = setup, service, public_url
        self._watched: dict[str, _Watch] = {}
        self._guard, self._starting, self._closed = threading.Lock(), threading.Lock(), threading.Event()
        for record in service.runs()[0]:
            self._watch(record.result.session_id)
        service.on_change.append(self._watch)
        self._thread = threading.Thread(target=self._work, name="jira", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(5)

    def start(self, key: str) -> str:
        """A failure that may pass is raised, so that Jira delivers again."""
        order = Order(workflow=self.setup.workflow, jira=key, session_id=PREFIX + key, review=self.setup.review)
        with self._starting:
            if self._service.store(PREFIX + key).exists:
                return "known"
            try:
                self._service.start(order)
            except InputError as error:
                if (cause := error.__cause__) and isinstance(cause, JiraError) and _may_pass(cause):
                    raise BmadError("jira_unavailable", error.message) from error
                self._refuse(key, error)
                return "refused"
        return "started"

    def look_for_replies(self, key: str) -> str:
        if not self._service.store(PREFIX + key).exists:
            return "ignored"
        self._watch(PREFIX + key)
        return "known"

    def _refuse(self, key: str, error: InputError) -> None:
        _log.warning("No run was started for %s: %s", key, error)
        try:
            with connect() as jira:
                post_once(jira, key, refusal_post(error), jira.comments(key))
        except JiraError as failure:
            if _may_pass(failure):
                raise BmadError("jira_unavailable", failure.message) from failure

    def _watch(self, session_id: str) -> None:
        if session_id.startswith(PREFIX):
            with self._guard:
                self._watched[session_id] = _Watch()

    def _work(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            with self._guard:
                due = {name: watch for name, watch in self._watched.items() if watch.due <= time.monotonic()}
            for session_id, watch in due.items():
                try:
                    is_over, watch.failures = self._closed.is_set() or self._bring_in_step(session_id, watch), 0
                except Exception as error:
                    _log.warning("Run %s and its ticket are not in step: %s", session_id, error)
                    is_over = isinstance(error, BmadError) and error.code == "unknown_run"
                    watch.due = time.monotonic() + min(FIRST_RETRY_SECONDS * 2**watch.failures, LAST_RETRY_SECONDS)
                    watch.failures = min(watch.failures + 1, 20)
                with self._guard:
                    # A request may have changed the run meanwhile, and set a new watch.
                    if is_over and self._watched.get(session_id) is watch:
                        del self._watched[session_id]

    def _bring_in_step(self, session_id: str, watch: _Watch) -> bool:
        """Whether there is nothing more to watch for."""
        record, key = self._service.inspect(session_id), session_id.removeprefix(PREFIX)
        if record.brief.jira_ticket != key:
            return True
        if record.result.status in (*GOING_ON, "interrupted"):
            return False
        link = self._public_url and f"{self._public_url}/runs/{session_id}"
        post = post_about(record, link, takes_replies=bool(self.setup.reviewers))
        if post.topic != watch.topic:
            self._exchange(key, post, open_question(record.result))
            watch.topic = post.topic
        return record.result.status != "waiting"

    def _exchange(self, key: str, post: Post, question_id: str | None) -> None:
        store, note = self._service.store(PREFIX + key), f"Posted on {key}: {post.topic}."
        # The note spares a call for each old run at every start.
        is_noted = any(event.message == note for event in store.events(Notice))
        if is_noted and not question_id:
            return
        with connect() as jira:
            comments = jira.comments(key)
            later = post_once(jira, key, post, comments)
        if not is_noted:
            store.log(Notice(message=note))
        for comment, text in replies_to(question_id, later, self.setup.reviewers) if question_id else ():
            try:
                person = f"{comment.author} (Jira {comment.author_id})"
                self._service.answer(store.session_id, Reply(answer=text, question_id=question_id), person)
            except InputError as error:
                if error.code != "stale_answer":
                    raise
            return


def _may_pass(error: JiraError) -> bool:
    return error.status in (0, 429) or error.status >= 500
