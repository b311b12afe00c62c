"""`run`, `resume`, `runs` and `show`. Each imports what it needs, so that `--help` stays quick."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bmad_graph._cli import options
from bmad_graph._cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from bmad_graph._runs.request import RunRequest
    from bmad_graph._store.record import BmadResult

INTERRUPTED = 130
NOT_COMPLETE = 4

_EXIT_CODES = {"complete": 0, "partial": 0, "outline": 0, "interrupted": INTERRUPTED}


def run(
    name: Annotated[str | None, Argument(metavar="NAME", help="The workflow. Default: the brief's goal.")] = None,
    brief: Annotated[
        Path | None, Option("--input", metavar="FILE", help="The brief: JSON or Markdown. Default: bmad_input.json.")
    ] = None,
    prompt: Annotated[str | None, Option("--prompt", metavar="TEXT", help="The problem statement itself.")] = None,
    prior: Annotated[
        list[str] | None, Option("--prior", metavar="PATH", help="An earlier document to read. Repeatable.")
    ] = None,
    intent: options.Intent = None,
    model: options.Model = None,
    catalog: options.Catalogs = None,
    repo: options.Repos = None,
    output_dir: options.OutputDir = None,
    session_id: Annotated[
        str | None, Option("--session-id", metavar="ID", help="A name for the run. A known one resumes that run.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing document, keeping a copy.")] = False,
    allow_scripts: options.AllowScripts = False,
    allow_code: options.AllowCode = None,
    state_volume: options.StateVolume = None,
    headless: options.Headless = False,
    strict: options.Strict = False,
    events: options.Events = None,
    project: options.Project = None,
    as_json: options.AsJson = False,
) -> int:
    """Run a workflow on a brief."""
    from bmad_graph._runs.launch import start_run
    from bmad_graph._runs.request import RunRequest
    from bmad_graph._store.run_store import new_session_id

    session_id = new_session_id() if session_id is None else session_id
    flags: dict[str, object] = {
        "input": brief,
        "catalog": catalog,
        "repo": repo,
        "output_dir": output_dir,
        "events": events,
    }
    flags |= {"allow_pack_scripts": allow_scripts or None, "allow_code": allow_code, "state_volume": state_volume}
    request = RunRequest(
        options.project_folder(project), name, session_id, flags, prompt=prompt, model=model, overwrite=overwrite
    )
    return _watch(
        start_run, replace(request, prior=prior or (), intent=intent, strict=strict), project, as_json=as_json
    )


def resume(
    session_id: options.SessionId,
    model: options.Model = None,
    catalog: options.Catalogs = None,
    repo: options.Repos = None,
    output_dir: options.OutputDir = None,
    allow_scripts: options.AllowScripts = False,
    allow_code: options.AllowCode = None,
    state_volume: options.StateVolume = None,
    headless: options.Headless = False,
    strict: options.Strict = False,
    events: options.Events = None,
    project: options.Project = None,
    as_json: options.AsJson = False,
) -> int:
    """Go on with a run that stopped. It remembers its flags."""
    from bmad_graph._runs.launch import resume_run
    from bmad_graph._runs.request import RunRequest

    flags: dict[str, object] = {"catalog": catalog, "repo": repo, "output_dir": output_dir, "events": events}
    flags |= {"allow_pack_scripts": allow_scripts or None, "allow_code": allow_code, "state_volume": state_volume}
    request = RunRequest(options.project_folder(project), None, session_id, flags, model=model, strict=strict)
    return _watch(resume_run, request, project, as_json=as_json)


def runs(project: options.Project = None, as_json: options.AsJson = False) -> None:
    """List the project's runs, newest first."""
    from bmad_graph._runs.history import list_runs

    records, problems = list_runs(options.project_folder(project))
    for problem in problems:
        note(f"warning: {problem}")
    if as_json:
        print_json({"runs": [{**r.result.model_dump(mode="json"), "created": r.created.isoformat()} for r in records]})
    elif records:
        rows = [
            (
                record.result.session_id,
                f"{record.created.astimezone():%Y-%m-%d %H:%M}",
                record.result.workflow,
                record.result.status,
                str(len(record.result.steps_completed)),
                record.brief.jira_ticket or record.brief.problem_statement[:50],
            )
            for record in records
        ]
        print_table(("ID", "STARTED", "WORKFLOW", "STATUS", "STEPS", "BRIEF"), rows)
    else:
        print("No runs yet. Start one with: bmad-graph run NAME")


def show(session_id: options.SessionId, project: options.Project = None, as_json: options.AsJson = False) -> None:
    """Show how a run stands."""
    from bmad_graph._cli.summary import print_result
    from bmad_graph._runs.history import inspect_run

    folder = options.project_folder(project)
    print_result(inspect_run(folder, session_id).result, folder, project, as_json=as_json, in_full=True)


def _watch(
    launch: Callable[["RunRequest"], "BmadResult"], request: "RunRequest", project_flag: Path | None, *, as_json: bool
) -> int:
    from bmad_graph._cli.progress import progress_display
    from bmad_graph._cli.summary import print_result
    from bmad_graph._runs.history import inspect_run
    from bmad_graph._store.run_store import RunStore

    store = RunStore(request.project, request.session_id or "")
    try:
        with _stopping_on_signals(request.cancelled), progress_display() as listener:
            result = launch(replace(request, listeners=[listener]))
    except KeyboardInterrupt:
        if not store.exists:
            raise
        result = inspect_run(request.project, store.session_id).result
    print_result(result, request.project, project_flag, as_json=as_json, in_full=False)
    code = _EXIT_CODES.get(result.status, 1)
    is_strict = request.strict or store.load().strict
    return NOT_COMPLETE if is_strict and code == 0 and result.status != "complete" else code


@contextmanager
def _stopping_on_signals(cancelled: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM stops the run in good order. A second stops it at once, which loses nothing more."""

    def stop(*_: object) -> None:
        if cancelled.is_set():
            raise KeyboardInterrupt
        cancelled.set()

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
