"""Running a workflow from Python."""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bmad_graph._errors import BmadError
from bmad_graph._pack.layout import find_project
from bmad_graph._runs.launch import start_run
from bmad_graph._runs.request import RunRequest
from bmad_graph._store.record import BmadResult

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

PathName = str | PathLike[str]


async def run_bmad_workflow(
    workflow: str,
    input_artifact: PathName | Mapping[str, Any],
    output_dir: PathName | None = None,
    session_id: str | None = None,
    *,
    project: PathName | None = None,
    model: "str | BaseChatModel | None" = None,
    catalog: PathName | Sequence[PathName] = (),
    repo: PathName | Sequence[PathName] = (),
    intent: str | None = None,
    overwrite: bool = False,
    allow_pack_scripts: bool = False,
    on_event: Callable[[Any], None] | None = None,
) -> BmadResult:
    """Run a workflow to its end. `input_artifact` is a brief: the path of one, or its fields.

    A known `session_id` resumes that run. Bad input raises InputError before anything is changed; a run that fails
    later gives a result with status `failed`. Cancelling the task saves the run. `on_event` is called on the run's
    own thread.
    """
    cancelled = threading.Event()

    def run() -> BmadResult:
        flags = {
            "output_dir": output_dir,
            "catalog": catalog,
            "repo": repo,
            "allow_pack_scripts": allow_pack_scripts or None,
        }
        return _run(workflow, intent, input_artifact, session_id, project, model, flags, overwrite, on_event, cancelled)

    # A thread of its own, because the event loop's small pool would make concurrent runs queue.
    pool = ThreadPoolExecutor(1, thread_name_prefix="bmad-run")
    running = asyncio.wrap_future(pool.submit(run))
    pool.shutdown(wait=False)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        cancelled.set()
        with suppress(BmadError):
            await running
        raise


def run_bmad_workflow_sync(
    workflow: str,
    input_artifact: PathName | Mapping[str, Any],
    output_dir: PathName | None = None,
    session_id: str | None = None,
    *,
    project: PathName | None = None,
    model: "str | BaseChatModel | None" = None,
    catalog: PathName | Sequence[PathName] = (),
    repo: PathName | Sequence[PathName] = (),
    intent: str | None = None,
    overwrite: bool = False,
    allow_pack_scripts: bool = False,
    on_event: Callable[[Any], None] | None = None,
) -> BmadResult:
    """`run_bmad_workflow`, blocking. It needs no event loop, so it also works inside a notebook's."""
    flags = {
        "output_dir": output_dir,
        "catalog": catalog,
        "repo": repo,
        "allow_pack_scripts": allow_pack_scripts or None,
    }
    return _run(
        workflow, intent, input_artifact, session_id, project, model, flags, overwrite, on_event, threading.Event()
    )


def _run(
    workflow: str,
    intent: str | None,
    brief: PathName | Mapping[str, Any],
    session_id: str | None,
    project: PathName | None,
    model: "str | BaseChatModel | None",
    flags: Mapping[str, Any],
    overwrite: bool,
    on_event: Callable[[Any], None] | None,
    cancelled: threading.Event,
) -> BmadResult:
    request = RunRequest(
        project=Path(project).resolve() if project else find_project(Path.cwd()),
        workflow=workflow,
        session_id=session_id,
        flags=flags if isinstance(brief, Mapping) else {**flags, "input": brief},
        brief=brief if isinstance(brief, Mapping) else None,
        model=model,
        intent=intent,
        overwrite=overwrite,
        listeners=[on_event] if on_event else [],
        cancelled=cancelled,
    )
    # An empty context, or a run begun inside someone's graph node would become a subgraph of that graph.
    return Context().run(start_run, request)
