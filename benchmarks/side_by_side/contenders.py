"""Who runs what, and one verified, measured run of it."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from side_by_side import processes
from side_by_side.authors import Author, ConversationAuthor, GraphAuthor, TimedServer
from side_by_side.counting import Tokens, count_tokens, engine_seconds
from side_by_side.verification import Failure, verify_discovery, verify_document
from side_by_side.workload import (
    ARCHITECTURE_STEPS,
    DISCOVERY,
    EPICS_STEPS,
    PRD_STEPS,
    SECTION_CHARACTERS,
    make_project,
)

BMAD_GRAPH = [sys.executable, "-m", "bmad_graph"]
STEP_FILES, CURRENT = "6.0.4", "6.12.0"
PRD = "_bmad-output/planning-artifacts/prd.md"


@dataclass
class Baseline:
    title: str
    is_batched: bool
    scale: int = 1
    release = STEP_FILES
    state_folder = ".adk"

    def command(self) -> list[str]:
        return [processes.adk_python(), "-P", str(processes.HERE / "adk_agent.py")]

    def author(self) -> Author:
        return ConversationAuthor(self.scale * SECTION_CHARACTERS, self.is_batched)

    def documents(self, output: str) -> dict[str, list[str]]:
        return {PRD: PRD_STEPS}


@dataclass
class Ours:
    title: str
    workflow: str = "create-prd"
    release: str = STEP_FILES
    scale: int = 1
    state_folder = ".bmad-graph"

    def command(self) -> list[str]:
        return [*BMAD_GRAPH, "run", self.workflow, "--catalog", "catalog.jsonl", "--json"]

    def author(self) -> Author:
        return GraphAuthor(self.scale * SECTION_CHARACTERS, is_traced=self.workflow == "plan")

    def documents(self, output: str) -> dict[str, list[str]]:
        """The steps that must have written each path."""
        result = json.loads(output)
        if result["status"] != "complete":
            raise Failure(f"The run ended as {result['status']}: {result['findings']}")
        if self.release == CURRENT:  # A skill has no step files, and dates its folder.
            return {result["artifacts"][0]: result["steps_completed"]}
        later = {"architecture.md": ARCHITECTURE_STEPS, "epics.md": EPICS_STEPS} if self.workflow == "plan" else {}
        return {PRD: PRD_STEPS} | {str(Path(PRD).with_name(name)): steps for name, steps in later.items()}


CONTENDERS = {
    "adk": Baseline("ADK, one call at a time", is_batched=False),
    "adk-batched": Baseline("ADK, batched", is_batched=True),
    "prd": Ours("bmad_graph"),
    "adk-large": Baseline("ADK, batched, 30 kB sections", is_batched=True, scale=10),
    "large": Ours("bmad_graph, 30 kB sections", scale=10),
    "plan": Ours("bmad_graph, `run plan`", workflow="plan"),
    "current": Ours(f"bmad_graph, BMAD {CURRENT}", release=CURRENT),
}


@dataclass
class Trial:
    tokens: Tokens
    waits: list[float]
    first_request_seconds: float
    process: processes.Finished
    state_bytes: int
    document_bytes: int


def run_trial(contender: Baseline | Ours, scratch: Path) -> Trial:
    """Leaves the project in `scratch` until the next trial."""
    shutil.rmtree(scratch / "project", ignore_errors=True)
    project, author = make_project(contender.release, scratch / "project"), contender.author()
    with TimedServer(author) as server:
        process = processes.run(contender.command(), project, scratch, server.env)
    if server.refusals:
        raise Failure(f"The server refused a request: {server.refusals[0]}")
    documents = {project / path: steps for path, steps in contender.documents(process.output).items()}
    for path, steps in documents.items():
        verify_document(path, author.sections[path.name], steps)
    verify_discovery(author.answers, {question: table for _, question, table in DISCOVERY})
    return Trial(
        tokens=count_tokens(server.requests),
        waits=engine_seconds(server.times),
        first_request_seconds=min(server.times)[0] - process.began,
        process=process,
        state_bytes=sum(
            path.stat().st_size for path in (project / contender.state_folder).rglob("*") if path.is_file()
        ),
        document_bytes=sum(path.stat().st_size for path in documents),
    )
