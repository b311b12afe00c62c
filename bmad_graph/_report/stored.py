"""Reading a run's folder. A damaged run is one that people most want to see, so what is missing is only noted."""

import json
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from bmad_graph._errors import RunError
from bmad_graph._store.events import Event
from bmad_graph._store.record import RunRecord
from bmad_graph._store.run_store import RunStore
from bmad_graph._workflow.model import Workflow

State = dict[str, Any]

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])


class StoredRun:
    def __init__(self, store: RunStore, record: RunRecord) -> None:
        self._store = store
        self.record = record
        self.missing: set[str] = set()
        """The files that could not be read, by path in the run's folder."""

    def text(self, key: str | None) -> str | None:
        try:
            return self._store.get(key) if key else None
        except RunError:
            self.missing.add(f"texts/{key}")
            return None

    def values(self, key: str | None) -> dict[str, Any]:
        return dict(json.loads(self.text(key) or "{}"))

    @cached_property
    def workflows(self) -> list[Workflow | None]:
        texts = (self.text(stage.workflow) for stage in self.record.stages)
        return [Workflow.model_validate_json(text) if text else None for text in texts]

    @cached_property
    def events(self) -> list[Event]:
        lines, events = self._store.event_lines(), []
        if not lines and self.record.result.steps_completed:
            self.missing.add("events.jsonl")
        for line in lines:
            # A kill may have cut a line short, and a newer worker may log events that are unknown here.
            with suppress(ValidationError):
                events.append(_EVENT.validate_json(line))
        return events

    @cached_property
    def states(self) -> list[State]:
        """For each stage that has begun a step, the state with which it began its latest."""
        try:
            latest = {position: key for (position, _), key in self._store.starts().items()}
        except RunError:
            self.missing.add("starts.json")
            return []
        return [state for key in latest.values() if (state := self.values(key))]

    @cached_property
    def inherited(self) -> State:
        """What a fork began with. It has no events for any of that."""
        return self.values(self.record.fork.state) if self.record.fork else {}
