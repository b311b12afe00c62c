"""What a run was asked to do, and how it last ended. These models are the stored format."""

import re
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from bmad_graph._store.events import Usage

FORMAT_VERSION = 1

Status = Literal[
    "complete", "partial", "outline", "waiting", "blocked", "failed", "queued", "running", "interrupted", "cancelled"
]
FINISHED = ("complete", "partial", "outline")


class _BriefPart(BaseModel):
    # A ticket's other fields are the user's words too, so they reach the planner.
    model_config = ConfigDict(frozen=True, extra="allow", str_strip_whitespace=True, coerce_numbers_to_str=True)

    @field_validator("tables", "files", "constraints", "prior_artifacts", mode="before", check_fields=False)
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        items = [value] if isinstance(value, str) else value or []
        return [item for item in items if str(item).strip()] if isinstance(items, list) else items


class DiscoveredContext(_BriefPart):
    tables: list[str] = []
    files: list[str] = []
    constraints: list[str] = []


class Brief(_BriefPart):
    problem_statement: str = Field(min_length=1)
    goal: str | None = None
    jira_ticket: str | None = None
    prior_artifacts: list[str] = []
    discovered_context: DiscoveredContext = DiscoveredContext()

    @field_validator("discovered_context", mode="before")
    @classmethod
    def _absent_is_empty(cls, value: Any) -> Any:
        return value or {}

    @field_validator("jira_ticket")
    @classmethod
    def _as_key(cls, value: str | None) -> str | None:
        if not value:
            return None
        key = value.rpartition("/browse/")[2].partition("?")[0].strip("/")
        # The key may become a folder's name.
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", key):
            raise ValueError("it should be a key such as DATA-17")
        return key.upper()


class BmadResult(BaseModel):
    """How a run stands. Paths in `artifacts` are absolute, or relative to the project."""

    session_id: str
    workflow: str
    status: Status
    artifacts: list[str] = []
    steps_completed: list[str] = []
    discovery_rounds: int = 0
    assumptions: list[str] = []
    open_questions: list[str] = []
    findings: list[dict[str, str]] = []
    question: dict[str, Any] | None = None
    usage: Usage = Usage()
    error: dict[str, str] | None = None


class RunRecord(BaseModel):
    format: int = FORMAT_VERSION
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    workflows: list[str]
    """The frozen workflows in the order they run, by content hash."""
    brief: Brief
    settings: dict[str, Any] = {}
    """The settings that the run began with. Paths inside the project are relative to it."""
    overwrite: bool = False
    strict: bool = False
    events_file: str | None = None
    embedded: bool = False
    """Studio or a parent graph started this run, and holds its checkpoints."""
    result: BmadResult
