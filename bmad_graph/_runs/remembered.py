"""The paths that a run remembers, and whether it may still use them.

A state folder can arrive with a cloned project. So a remembered path outside the project, or leave to run scripts,
counts only if this user once gave it for this project, which is noted outside the project.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from bmad_graph._errors import InputError
from bmad_graph._settings import Settings, load_settings, paths_in
from bmad_graph._store.record import RunRecord
from bmad_graph._store.run_store import content_hash
from bmad_graph._text.files import write_atomically

_LISTS = ("catalog", "repo")
_SCRIPTS = "allow_pack_scripts"
_REMEMBERED = (*_LISTS, "output_dir", "events")


def remember_paths(project: Path, settings: Settings) -> dict[str, list[str]]:
    paths: dict[str, list[str]] = {}
    for name, path in paths_in(settings.model_dump(include=set(_REMEMBERED))):
        paths.setdefault(name, []).append(
            (path.relative_to(project) if path.is_relative_to(project) else path).as_posix()
        )
        if not _is_inside(project, path):
            # Without the note, resuming asks for the flag again.
            with suppress(OSError):
                write_atomically(_permission(project, name, path), b"")
    if settings.allow_pack_scripts:
        with suppress(OSError):
            write_atomically(_permission(project, _SCRIPTS, project), b"")
    return paths


def recall_settings(project: Path, record: RunRecord, flags: Mapping[str, Any]) -> Settings:
    """The run's own paths unless flags replace them. Limits and time-outs are read afresh."""
    if flags.get("output_dir") and "output_dir" not in record.paths:
        raise InputError("bad_usage", "This run writes to the pack's output folder. Leave --output-dir out.")
    recalled = {name: [project / path for path in record.paths.get(name, [])] for name in _REMEMBERED}
    recalled = {name: paths for name, paths in recalled.items() if not flags.get(name)}
    for name, paths in recalled.items():
        for path in paths:
            if not _is_inside(project, path) and not _is_allowed(project, name, path):
                raise InputError(
                    "outside_project",
                    f"This run uses {path}, outside the project. To allow that, pass --{name.replace('_', '-')} again.",
                )
    values = {name: tuple(paths) if name in _LISTS else next(iter(paths), None) for name, paths in recalled.items()}
    scripts = {_SCRIPTS: True} if record.allow_pack_scripts and _permission(project, _SCRIPTS, project).exists() else {}
    return load_settings(project, {**flags, **values, **scripts}).model_copy(update=values)


def _is_allowed(project: Path, name: str, path: Path) -> bool:
    return _permission(project, name, path).exists() or (name, path) in paths_in(load_settings(project).model_dump())


def _is_inside(project: Path, path: Path) -> bool:
    return path.resolve().is_relative_to(project.resolve())


def _permission(project: Path, name: str, path: Path) -> Path:
    key = content_hash(f"{project}\n{name}\n{path.resolve()}")
    return user_state_path("bmad-graph", appauthor=False) / "allowed-paths" / key
