"""What a run was asked to do, and how it last ended. These models are the stored format."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from bmad_graph._store.brief import Brief
from bmad_graph._store.events import Usage

FORMAT_VERSION = 1

Status = Literal[
    "complete", "partial", "outline", "waiting", "blocked", "failed", "queued", "running", "interrupted", "cancelled"
]
FINISHED = ("complete", "partial", "outline")


class BmadResult(BaseModel):
    """How a run stands. Paths in `artifacts` are absolute, or relative to the project."""

    session_id: str
    workflow: str
    intent: str | None = None
    status: Status
    artifacts: list[str] = []
    answer: str | None = None
    """What a workflow without a document has to say."""
    steps_completed: list[str] = []
    discovery_rounds: int = 0
    web_sources: list[dict[str, str]] = []
    assumptions: list[str] = []
    open_questions: list[str] = []
    findings: list[dict[str, str]] = []
    question: dict[str, Any] | None = None
    headless: dict[str, Any] | None = None
    """A prose skill's own form of the result."""
    usage: Usage = Usage()
    error: dict[str, str] | None = None


class Fork(BaseModel):
    of: str
    step: str
    state: str
    """The state that it starts from, by content hash."""


class RunRecord(BaseModel):
    format: int = FORMAT_VERSION
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    workflows: list[str]
    """The frozen workflows in the order they run, by content hash."""
    brief: Brief
    model: str | None = None
    paths: dict[str, list[str]] = {}
    """The run's paths and addresses, by setting, without passwords. Paths inside the project are relative to it."""
    overwrite: bool = False
    strict: bool = False
    review: list[str] = []
    """The steps that wait for a person, or `all`."""
    max_tokens: int | None = None
    max_cost: float | None = None
    fork: Fork | None = None
    allow_pack_scripts: bool = False
    allow_code: list[str] = []
    embedded: bool = False
    """Studio or a parent graph started this run, and holds its checkpoints."""
    result: BmadResult
    folder: str = "."
    documents: dict[str, str] = {}
    """The published texts by name in `folder`, as content hashes, so that missing files can be restored."""
