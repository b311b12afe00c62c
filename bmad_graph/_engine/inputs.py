"""Which earlier documents a run reads: those that the brief names, and those that the workflow looks for."""

from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from bmad_graph._discovery.access import refusal
from bmad_graph._documents.inputs import find_documents, is_by_product, parts_of, read_parts
from bmad_graph._engine.host import Host
from bmad_graph._engine.placement import Placement, usual_folder
from bmad_graph._errors import InputError, did_you_mean
from bmad_graph._store.brief import Brief
from bmad_graph._workflow.model import OUTPUT_FOLDERS, InputPattern, Workflow

MAX_INPUTS = 40
PROJECT_CONTEXT = "project-context.md"


@dataclass(frozen=True)
class Input:
    path: Path
    parts: list[Path]
    text: str


def gather_inputs(host: Host, workflow: Workflow, brief: Brief, placement: Placement, *, outline: bool) -> list[Input]:
    folders = _search_folders(host, workflow, brief)
    own = placement.folder.directory / (placement.document or "")
    paths = [_named(name, [*folders, host.project]) for name in brief.prior_artifacts]
    named = [path.name.lower() + (".md" if path.is_dir() else "") for path in paths]
    for pattern in (*workflow.inputs, InputPattern(glob=PROJECT_CONTEXT)):
        if any(fnmatch(name, pattern.glob.lower()) for name in named):
            continue
        found = [path for path in find_documents(pattern.glob, folders, brief.jira_ticket) if path != own]
        if pattern.required and not outline and not (paths[: len(named)] and not found):
            _require_one(host, workflow, pattern, found)
        paths += [path for path in found if not _refusal(host, path)]
    if (host.project / PROJECT_CONTEXT).is_file() and not any(path.name == PROJECT_CONTEXT for path in paths):
        paths.append(host.project / PROJECT_CONTEXT)
    paths = list(dict.fromkeys(paths))
    if len(paths) > MAX_INPUTS:
        raise InputError(
            "too_many_inputs",
            f"{len(paths)} documents match what {workflow.name} reads, and the limit is {MAX_INPUTS}. "
            "Name one of each kind in the brief's prior_artifacts, or move old ones to an archive folder.",
        )
    return [_read(host, path) for path in paths]


def _search_folders(host: Host, workflow: Workflow, brief: Brief) -> list[Path]:
    usual = [usual_folder(host, workflow, variable).directory for variable in (None, *OUTPUT_FOLDERS)]
    configured = [host.project / workflow.variables[variable] for variable in OUTPUT_FOLDERS]
    own = [folder / brief.jira_ticket for folder in usual] if brief.jira_ticket else []
    folders = dict.fromkeys([*own, *usual, *configured, host.project / "docs"])
    return [folder for folder in folders if folder.is_dir() and _root_of(host, folder)]


def _named(name: str, folders: list[Path]) -> Path:
    relative = name.replace("\\", "/")
    if is_by_product(relative):
        raise InputError("missing_input", f"{name} is an outline, a backup or evidence. Name the document itself.")
    for folder in folders:
        for path in (folder / relative, folder / relative.removesuffix(".md")):
            if path.is_file() or (path / "index.md").is_file():
                return path.parent if path.name == "index.md" else path
    near = did_you_mean(relative, (path.name for folder in folders for path in folder.glob("*.md")))
    raise InputError(
        "missing_input",
        f"The brief's prior_artifacts names {name}, which is in neither the output folder nor the project."
        f"{near or ' Correct or remove it.'}",
    )


def _require_one(host: Host, workflow: Workflow, pattern: InputPattern, found: list[Path]) -> None:
    if not found:
        raise InputError(
            "missing_input",
            f"{workflow.name} needs a document named like {pattern.glob}, and found none. "
            "Run the workflow that writes it, or name it in the brief's prior_artifacts.",
        )
    if len(found) > 1:
        raise InputError(
            "ambiguous_input",
            f"{workflow.name} needs one document named like {pattern.glob}, and found "
            f"{', '.join(map(host.shown, found))}. Name the right one in the brief's prior_artifacts.",
        )


def _read(host: Host, path: Path) -> Input:
    parts = [] if _refusal(host, path) else parts_of(path)
    for each in (path, *parts):
        if reason := _refusal(host, each):
            raise InputError("unreadable_file", f"{host.shown(each)} can't be an input: {reason}.")
    return Input(path, parts, read_parts(parts))


def _refusal(host: Host, path: Path) -> str | None:
    root = _root_of(host, path)
    return refusal(root, path, honour_gitignore=False) if root else "it is outside the project, so copy it in"


def _root_of(host: Host, path: Path) -> Path | None:
    roots = filter(None, (host.project, host.settings.output_dir))
    return next((r for r in roots if path.is_relative_to(r) and path.resolve().is_relative_to(r.resolve())), None)
