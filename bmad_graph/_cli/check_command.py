"""`check`. It needs no pack and no model."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from bmad_graph._cli import options
from bmad_graph._cli.doctor_command import FOUND_ERRORS
from bmad_graph._cli.output import counted, note, one_line, print_json


def check(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Documents, sharded documents or folders.")],
    catalog: options.Catalogs = None,
    repo: options.Repos = None,
    project: options.Project = None,
    as_json: options.AsJson = False,
) -> int:
    """Check that documents name only tables, columns and files that exist."""
    from bmad_graph._cli.sync_bar import sync_bar
    from bmad_graph._discovery.sources import check_sources, configured_sources
    from bmad_graph._runs.checking import check_documents, read_documents
    from bmad_graph._settings import load_settings
    from bmad_graph._store.run_store import state_folder

    folder, texts = options.folder_without_pack(project), read_documents(paths)
    settings = load_settings(folder, {"catalog": catalog, "repo": repo})
    check_sources(settings.catalog, settings.repo)
    sources = configured_sources(folder, settings)
    if settings.catalog:
        state_folder(folder)
        with sync_bar() as show:
            sources.catalogs.refresh(show)
    for message in sources.catalogs.ages():
        note(f"note: {message}")
    if not settings.catalog and not settings.repo:
        note("note: No name was looked up. Pass --catalog or --repo for that.")
    checked = check_documents(folder, texts, sources)
    errors = sum(finding.severity == "error" for finding in checked.findings)
    if as_json:
        print_json(asdict(checked))
    else:
        for finding in checked.findings:
            place = f"{finding.file}:{finding.line}: " if finding.file else ""
            print(one_line(f"{place}{finding.severity}: {finding.message}"))
        totals = counted(errors, "error"), counted(len(checked.findings) - errors, "warning")
        print(f"{counted(len(checked.files), 'file')}, {counted(checked.names, 'name')}: {', '.join(totals)}.")
    return FOUND_ERRORS if errors else 0
