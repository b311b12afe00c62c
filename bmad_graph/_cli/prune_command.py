"""`prune`: deleting old runs."""

from typing import Annotated

from typer import Argument, Option

from bmad_graph._cli import options
from bmad_graph._cli.output import counted, note, print_json
from bmad_graph._errors import InputError

MAX_DAYS = 36_500


def prune(
    session_ids: Annotated[
        list[str] | None, Argument(metavar="ID", help="Runs to delete, whatever their status.")
    ] = None,
    older_than: Annotated[
        int | None,
        Option("--older-than", metavar="DAYS", min=0, max=MAX_DAYS, help="Finished runs that were idle for so long."),
    ] = None,
    unfinished: Annotated[bool, Option("--unfinished", help="Those that wait, failed or were stopped, too.")] = False,
    apply: Annotated[bool, Option("--apply", help="Delete them. Without it, they are only listed.")] = False,
    project: options.Project = None,
    as_json: options.AsJson = False,
) -> None:
    """Delete the stored state of old runs. Their documents stay."""
    from bmad_graph._cli.summary import print_runs
    from bmad_graph._runs.history import list_runs
    from bmad_graph._runs.pruning import delete_run, idle_runs, named_runs

    if bool(session_ids) == (older_than is not None):
        raise InputError(
            "bad_usage", "Either name the runs, or give --older-than DAYS. List them with: bmad-graph runs"
        )
    folder, problems = options.project_folder(project), list[str]()
    if older_than is None:
        chosen = named_runs(folder, session_ids or [])
    else:
        chosen, problems = idle_runs(folder, older_than, unfinished=unfinished)
    for session_id in [*chosen] if apply else ():
        try:
            delete_run(folder, session_id)
        except InputError as error:  # It has been taken up again since it was chosen.
            chosen.remove(session_id)
            problems.append(error.message)
    for problem in problems:
        note(f"warning: {problem}")
    if as_json:
        print_json({"runs": chosen, "applied": apply})
    elif not chosen:
        print("No run is to be deleted.")
    elif apply:
        print(*chosen, f"Deleted {counted(len(chosen), 'run')}.", sep="\n")
    else:
        records = {each.result.session_id: each for each in list_runs(folder)[0]}
        print_runs([records[each] for each in chosen if each in records], sorted(set(chosen) - records.keys()))
        print(f"Add --apply to delete {counted(len(chosen), 'run')}. Documents stay.")
