"""A node's view of its run: the state, with the host and the stored texts behind it."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Protocol

from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime

from bmad_graph._documents.folder import OutputFolder
from bmad_graph._documents.marks import ticket_of
from bmad_graph._documents.open_items import tagged_assumptions
from bmad_graph._engine.host import Host
from bmad_graph._engine.limits import paying_run
from bmad_graph._engine.placement import document_in_use, document_lock, is_another_ticket
from bmad_graph._engine.result import result_of
from bmad_graph._engine.state import Attendance, BmadContext, Hash, InputDocument, RunState, Setup, Turn, Update
from bmad_graph._engine.stopping import how_it_stopped
from bmad_graph._errors import BmadError, InputError, RunError
from bmad_graph._models.choice import OUTLINE
from bmad_graph._store import locks
from bmad_graph._store.brief import Brief
from bmad_graph._store.events import Event, Notice
from bmad_graph._store.run_store import RunStore, content_hash
from bmad_graph._text.frontmatter import parse_page
from bmad_graph._text.variables import fill
from bmad_graph._workflow.model import END, OUTPUT_FOLDERS, Step, Workflow
from bmad_graph._workflow.step_names import ALL

MAX_VISITS = 5


@dataclass(frozen=True)
class _StoredText:
    """Equal wherever the hash is, so that a cache need not read the text to know it."""

    key: Hash
    store: RunStore = field(compare=False)


@lru_cache(maxsize=8)
def _parse_workflow(text: _StoredText) -> Workflow:
    return Workflow.model_validate_json(text.store.get(text.key))


class Node(Protocol):
    def __call__(self, state: RunState, *, runtime: Runtime[Any]) -> Update: ...


@dataclass
class Run:
    host: Host
    state: RunState
    runtime: Runtime[Any]

    def __post_init__(self) -> None:
        if self.host.for_run:
            self.host = self.host.for_run(self.setup["session_id"])

    @property
    def setup(self) -> Setup:
        return self.state["setup"]

    @cached_property
    def store(self) -> RunStore:
        return RunStore(self.host.project, self.setup["session_id"])

    @cached_property
    def workflow(self) -> Workflow:
        return _parse_workflow(_StoredText(self.setup["workflow"], self.store))

    @cached_property
    def brief(self) -> Brief:
        return Brief.model_validate_json(self.store.get(self.setup["brief"]))

    def with_frontmatter(self, document: InputDocument, body: str) -> str:
        values = self.store.get(document["frontmatter"]) if "frontmatter" in document else ""
        return f"---\n{values.strip()}\n---\n\n{body}" if values else body

    @property
    def folder(self) -> OutputFolder:
        return self.host.output_folder(self.state["folder"])

    @property
    def is_outline(self) -> bool:
        return self.setup["model"] == OUTLINE

    @property
    def model(self) -> str:
        override = model_override(self.runtime)
        chosen = self.host.choose_model(override) if override or self.host.model else self.setup["model"]
        if (chosen == OUTLINE) != self.is_outline:
            raise InputError("bad_model", "A run can't change between outline mode and a model. Start a new run.")
        return chosen

    @cached_property
    def variables(self) -> dict[str, str]:
        output = self.workflow.output
        moved = OUTPUT_FOLDERS[:3] if self.host.settings.output_dir else ()
        here = dict.fromkeys((*moved, output.folder) if output else moved, self.host.portable(self.folder.directory))
        workspace = {"doc_workspace": self.host.portable(self.folder.directory)}
        return self.workflow.variables | here | workspace | self.setup["variables"]

    @cached_property
    def surroundings(self) -> dict[str, Any]:
        return dict(json.loads(self.store.get(self.setup["surroundings"])))

    @property
    def facts(self) -> list[str]:
        return [*self.surroundings["facts"], *(fill(fact, self.variables) for fact in self.workflow.facts)]

    @property
    def edits_a_document(self) -> bool:
        return self.workflow.output is not None and self.workflow.output.kind == "edit" and not self.is_outline

    @property
    def template(self) -> str:
        output = self.workflow.output
        return self.workflow.files.get(output.template or "", "") if output else ""

    @property
    def turn(self) -> Turn:
        turn = self.state["turn"]
        assert turn is not None
        return turn

    @property
    def attendance(self) -> Attendance:
        attendance = self.turn["attendance"]
        assert attendance is not None
        return attendance

    @cached_property
    def reviewed_steps(self) -> list[str]:
        """Read from the record, since a resume may change them."""
        return [] if self.is_outline else self.store.load().review

    def is_reviewed(self, step_id: str) -> bool:
        return ALL in self.reviewed_steps or step_id in self.reviewed_steps

    @property
    def step(self) -> Step:
        return self.workflow.step(self.turn["step"])

    @property
    def next_steps(self) -> list[str]:
        """Where the planner may go from here, the default first. Defaults never loop, and other ways are capped."""
        ways = [s for s in self.step.successors if s == END or not self.workflow.step(s).continuation]
        visits = [*self.state["steps_completed"], self.step.id]
        return ways[:1] + [way for way in ways[1:] if visits.count(way) < MAX_VISITS] or [END]

    @property
    def published(self) -> list[str]:
        """The documents that belong on disk. An empty template displaces nothing and is no progress."""
        held_back = () if self.state["has_content"] else (self.setup["document"], self.log_name)
        return [name for name in self.state["documents"] if name not in held_back]

    @property
    def log_name(self) -> str | None:
        return self.workflow.output.decision_log if self.workflow.output and not self.is_outline else None

    def text(self, name: str) -> str | None:
        """A document as the last finished step left it."""
        document = self.state["documents"].get(name)
        key = document["text"] if document else self.setup["updatable"].get(name)
        return self.store.get(key) if key else None

    def draft(self, name: str) -> str | None:
        key = self.turn["drafts"].get(name)
        return self.store.get(key) if key else self.text(name)

    def evidence(self) -> list[dict[str, Any]]:
        return [json.loads(self.store.get(key)) for key in self.state["evidence"]]

    def put_message(self, message: BaseMessage) -> Hash:
        # Stored whole: a rebuilt message would lose the provider's thought signatures.
        return self.store.put(json.dumps(message_to_dict(message)))

    def messages(self, keys: list[Hash]) -> list[BaseMessage]:
        return messages_from_dict([json.loads(self.store.get(key)) for key in keys])

    def emit(self, event: Event) -> None:
        # Tasks run side by side, and listeners expect one event at a time.
        with self.host.event_lock:
            self.store.log(event)
            self.runtime.stream_writer(event.model_dump(mode="json"))
            for listener in self.host.listeners:
                listener(event)

    def hold_locks(self) -> None:
        project, owner, name = self.host.project, self.lock_owner, self.setup["document"]
        if not self.host.session_id and not locks.acquire(project, locks.session_lock(self.store.session_id), owner):
            raise locks.session_in_use(self.store.session_id)
        if name and self._is_left_to_its_owner(name):
            return
        while name and not self._lock_document(name):
            holder = locks.holder_note(project, document_lock(self.folder, name))
            if is_another_ticket(holder, self.brief):
                self.step_aside(name, self.brief.jira_ticket)
            elif holder is not None:  # None: it has let go since, so try again.
                raise document_in_use(self.host, self.folder, name)

    def _is_left_to_its_owner(self, name: str) -> bool:
        """Locking a stopped ticket's document would drive its run away. This run moves aside when it publishes."""
        place, document = (self.store.session_id, self.state["folder"]), self.state["documents"].get(name)
        if place in self.host.claimed or not self.brief.jira_ticket or not document or self.edits_a_document:
            return False
        text = self.folder.read(name) or ""
        is_ours = document["replaces"] == name or content_hash(text) in document["seen"]
        if is_ours or not is_another_ticket(ticket_of(parse_page(text)), self.brief):
            self.host.claimed.add(place)
            return False
        return locks.holder_note(self.host.project, document_lock(self.folder, name)) is None

    def step_aside(self, name: str, ticket: str | None) -> None:
        """Move to a subfolder, because other work has taken the path of the main document, `name`."""
        taken = self.host.shown(self.folder.directory / name)
        self.state["folder"] = self.folder.subfolder(ticket or self.store.session_id).relative
        if not self._lock_document(name):
            raise document_in_use(self.host, self.folder, name)
        moved = self.host.shown(self.folder.directory)
        self.emit(Notice(message=f"{taken} now holds other work. This run goes on in {moved}."))

    def _lock_document(self, name: str) -> bool:
        lock, note = document_lock(self.folder, name), self.brief.jira_ticket or ""
        return locks.acquire(self.host.project, lock, self.lock_owner, note, for_run=self.store.session_id)

    @property
    def lock_owner(self) -> str:
        return lock_owner(self.host, self.store.session_id)

    def assumptions(self, text: str) -> list[str]:
        listed = [item["text"] for item in self.state["assumptions"] if not item["settled"]]
        return [] if self.is_outline else list(dict.fromkeys([*listed, *tagged_assumptions(parse_page(text).body)]))


def as_node(host: Host, body: Callable[[Run], Update]) -> Node:
    """Every node takes the run's locks, since any may be the first after a resume, and frees them if it fails."""

    def node(state: RunState, *, runtime: Runtime[Any]) -> Update:
        return guarded(Run(host, state, runtime), body)

    return node


def guarded(run: Run, body: Callable[[Run], Update]) -> Update:
    payer = paying_run.set(run.store)
    try:
        if run.host.cancelled.is_set():
            raise RunError("cancelled", "The run was cancelled.")
        folder = run.state["folder"]
        run.hold_locks()
        update = body(run)
    except BaseException as error:
        if not run.host.session_id and isinstance(error, Exception) and not isinstance(error, GraphBubbleUp):
            with suppress(OSError, BmadError):
                stopped = how_it_stopped(error, run.state["next_step"])
                run.store.update(result=result_of(run, "failed").model_copy(update=stopped))
        locks.release_all(run.lock_owner)
        raise
    finally:
        paying_run.reset(payer)
    if not run.host.session_id:
        # Studio or a parent graph may drop a run between any two nodes, and its process would hold the locks for good.
        locks.release_all(run.lock_owner)
    return update if run.state["folder"] == folder else update | {"folder": run.state["folder"]}


def model_override(runtime: Runtime[Any]) -> str | None:
    # An embedded graph is given its parent's context, which is none of our business.
    return runtime.context.model if isinstance(runtime.context, BmadContext) else None


def lock_owner(host: Host, session_id: str) -> str:
    return f"{host.id}:{session_id}"
