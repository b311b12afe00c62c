"""The tools that only read. The planner and its subagents share them."""

from bmad_graph._discovery.text_search import search_text
from bmad_graph._engine.planner import reading
from bmad_graph._engine.run import Run
from bmad_graph._pack.pack import Pack
from bmad_graph._text.variables import fill
from bmad_graph._workflow.load import read_skill


class ReadingTools:
    """Each public method is a tool declared in `prompts/tools.yaml`."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def load_workflow_file(self, path: str, section: str = "", start_line: int = 1) -> str:
        return reading.load_file(self._run, path, section, start_line)

    def search_project(self, text: str = "", glob: str = "") -> str:
        hits = search_text(self._run.host.project, text, glob, skipped=("_bmad/", "bmad/", "."))
        return "\n".join(hits) or "Nothing matches."

    def load_skill(self, name: str) -> str:
        return fill(read_skill(Pack.open(self._run.host.project), name.removeprefix("skill:")), self._run.variables)

    def list_workflow_steps(self, workflow_path: str = "") -> str:
        return reading.list_steps(self._run, workflow_path)

    def load_bmad_input(self) -> str:
        return self._run.brief.model_dump_json(exclude_defaults=True)

    def list_planning_artifacts(self) -> str:
        return reading.list_documents(self._run)
