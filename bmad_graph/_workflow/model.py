"""A workflow as one plain value. Nothing past the readers knows a dialect or a release.

A run stores this value as JSON, so its fields are part of the stored format: add new ones with defaults.
Paths are relative to the project, with forward slashes. In every text the reader has resolved what belongs to the
file (its frontmatter keys, `{project-root}`, `{installed_path}`) and has left config variables and `{date}` for the
engine, which fills them for each run from `Workflow.variables`.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

END = "end"
OUTPUT_FOLDERS = ("planning_artifacts", "implementation_artifacts", "output_folder", "project_knowledge")

Dialect = Literal["step-files", "xml-steps", "skill"]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Step(_Value):
    id: str
    title: str
    text: str
    description: str = ""
    path: str = ""
    successors: tuple[str, ...] = ()
    """Step ids, and END where the workflow may finish here. The first is the default way forward."""
    attachments: tuple[str, ...] = ()
    """The templates and data files that this step names, as keys of `Workflow.files`."""
    optional: bool = False
    continuation: bool = False
    """A step that only picks up a half-done document. The engine does that itself and never offers it."""


class Output(_Value):
    """A workflow's main document."""

    folder: str
    """The variable that names its folder: one of OUTPUT_FOLDERS."""
    name: str
    """Relative to that folder. It may hold variables and blanks such as `{slug}`."""
    template: str | None = None
    """A key of `Workflow.files`."""
    working_name: str | None = None
    """The name that the pack uses until its last step renames the file."""
    progress_key: str = "stepsCompleted"
    numbered_progress: bool = False
    """The pack records finished steps as integers, not as names."""
    final_status: str | None = None
    """The frontmatter `status` that the pack gives a finished document."""


class InputPattern(_Value):
    """A kind of earlier document that the workflow reads, whole or sharded."""

    glob: str
    """A pattern for the file name alone, such as `*prd*.md`."""
    required: bool = False


class Workflow(_Value):
    name: str
    module: str
    dialect: Dialect
    description: str = ""
    path: str = ""
    entry_text: str = ""
    persona: str = ""
    """The owning agent's persona as an instruction, or nothing."""
    first: str
    steps: tuple[Step, ...]
    output: Output | None = None
    inputs: tuple[InputPattern, ...] = ()
    variables: dict[str, str] = {}
    """The module's config, fully expanded. It always holds OUTPUT_FOLDERS, both languages and `project_name`."""
    files: dict[str, str] = {}
    """The text of the workflow's templates and data files, by path."""
    warnings: tuple[str, ...] = ()
    obstacle: str | None = None
    """Why the workflow cannot run, if it cannot."""

    def step(self, step_id: str) -> Step:
        return next(step for step in self.steps if step.id == step_id)
