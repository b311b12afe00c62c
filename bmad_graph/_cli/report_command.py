"""`report`: a run as one HTML file."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bmad_graph._cli import options
from bmad_graph._cli.output import note, one_line, print_json


def report(
    session_id: options.SessionId,
    output: Annotated[
        Path | None, Option("--output", metavar="FILE", help="An .html file. Default: .bmad-graph/reports/ID.html.")
    ] = None,
    project: options.Project = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a run's report: one HTML file that works offline."""
    from bmad_graph._report.gather import gather
    from bmad_graph._report.page import render_report
    from bmad_graph._report.saving import report_path, save_report
    from bmad_graph._runs.history import inspect_run
    from bmad_graph._store.run_store import RunStore

    store = RunStore(options.project_folder(project) if project else _nearest_project(), session_id)
    record = inspect_run(store.project, session_id)
    path, gathered = report_path(store, output), gather(store, record)
    save_report(path, render_report(gathered))
    if gathered.missing:
        note(
            f"The report is incomplete. In {store.folder}, these are missing or damaged: {', '.join(gathered.missing)}"
        )
    if as_json:
        print_json({"session_id": session_id, "path": str(path), "missing": gathered.missing})
    else:
        print(one_line(str(path)))


def _nearest_project() -> Path:
    """A copy of the state folder is enough, such as the one that a CI job kept."""
    from bmad_graph._store.run_store import STATE_FOLDER

    here, project = Path.cwd(), options.folder_without_pack(None)
    if (project / STATE_FOLDER / "runs").is_dir():
        return project
    return next((folder for folder in (here, *here.parents) if (folder / STATE_FOLDER / "runs").is_dir()), project)
