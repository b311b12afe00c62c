"""`diff`: how two runs' documents differ."""

from typing import Annotated

from typer import Argument

from bmad_graph._cli import options
from bmad_graph._cli.output import print_json


def diff(
    first: options.SessionId,
    second: Annotated[
        str | None, Argument(metavar="OTHER", help="Default: ID is a fork, set against its source.")
    ] = None,
    project: options.Project = None,
    as_json: options.AsJson = False,
) -> None:
    """Show how two runs' documents differ."""
    from bmad_graph._runs.comparing import compare_runs

    first, second, diffs = compare_runs(options.project_folder(project), first, second)
    if as_json:
        print_json({"runs": [first, second], "documents": [{"name": n, "diff": text} for n, text in diffs.items()]})
    elif diffs:
        from bmad_graph._cli.diffs import print_diff

        print_diff("\n".join(diffs.values()))
    else:
        print(f"The documents of {first} and {second} are the same.")
