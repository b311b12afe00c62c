"""The one door to a pack's files. A cloned pack is untrusted, so its links lead only to its own folders."""

import csv
import html
import io
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bmad_graph._errors import InputError
from bmad_graph._pack.layout import MANIFEST_FOLDERS, PACK_NAMES
from bmad_graph._text.files import MAX_FILE_BYTES, read_text
from bmad_graph._text.frontmatter import recover_keys
from bmad_graph._text.safe_yaml import load_yaml

SAMPLE_FOLDERS = frozenset({"templates", "data", "references", "reference", "examples", "assets", "resources"})
REINSTALL = "Reinstall the pack with `npx bmad-method install`."

_TEXT_SUFFIXES = frozenset({".md", ".csv", ".yaml", ".yml", ".toml", ".xml", ".json", ".txt", ".html"})
_SECRET = re.compile(r"(secret|credential|token|service.?account)s?\.(?!md$)", re.IGNORECASE)
_ROOT_PREFIX = re.compile(r"\{\{?project[-_]root\}\}?(/)?")


@dataclass(frozen=True)
class Fault:
    """Something wrong in a pack, which does not stop the rest from loading."""

    path: str
    problem: str
    remedy: str
    line: int | None = None
    """Counted from 1, in the file as it is on disk."""
    severity: Literal["error", "warning", "info"] = "warning"
    """An error is something that cannot work at all."""
    code: str = "pack_fault"

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.problem} {self.remedy}"


class PackFiles:
    def __init__(self, project: Path, folder: Path, skill_folders: tuple[Path, ...]) -> None:
        self.project = project
        self.folder = folder
        self.skill_folders = skill_folders
        self.faults: list[Fault] = []
        self.workflow_faults: list[Fault] = []
        linked_skills = [skill for skills in skill_folders for skill in skills.glob("*") if skill.is_symlink()]
        roots = (_real(root) for root in (folder, *skill_folders, *linked_skills))
        self._roots = [root for root in roots if root.is_relative_to(project)]
        self._texts: dict[Path, str] = {}

    def has(self, path: Path) -> bool:
        """Whether `path` is, after symlinks, a text file of the pack and no secret."""
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on names that are too long.
            return False
        real = _real(path)
        if real.suffix.lower() not in _TEXT_SUFFIXES or _SECRET.search(real.name):
            return False
        inside = (real.relative_to(root) for root in self._roots if real.is_relative_to(root))
        return any(not any(part.startswith(".") for part in relative.parts) for relative in inside)

    def read(self, path: Path, limit: int = MAX_FILE_BYTES) -> str:
        if path not in self._texts or len(self._texts[path]) > limit:
            if not self.has(path):
                message = f"{self.relative(path)} is missing, or is not a file of the pack. {REINSTALL}"
                raise InputError("unreadable_file", message)
            self._texts[path] = read_text(path, limit)
        return self._texts[path]

    def read_optional(self, path: Path) -> str:
        """The file's text. One that is absent gives nothing; so does an unreadable one, with a fault."""
        if not os.path.lexists(path):
            return ""
        try:
            return self.read(path)
        except InputError as error:
            self.report(path, "It is skipped.", error.message)
            return ""

    def read_yaml(self, path: Path) -> dict[str, Any]:
        text = self.read_optional(path)
        try:
            values = load_yaml(text)
        except ValueError as error:
            self.report(path, f"It is not valid YAML ({error}), so its keys are read one by one.", "Correct it.")
            return recover_keys(text)
        return values if isinstance(values, dict) else {}

    def read_toml(self, path: Path) -> dict[str, Any]:
        try:
            return tomllib.loads(self.read_optional(path))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            self.report(path, f"It is not valid TOML ({error}), so it is skipped.", "Correct it.")
            return {}

    def manifest_path(self, name: str) -> Path:
        paths = [self.folder / folder / name for folder in MANIFEST_FOLDERS]
        return next((path for path in paths if os.path.lexists(path)), paths[0])

    def read_manifest(self, name: str) -> list[dict[str, str]]:
        """The rows of a CSV manifest, by header."""
        path = self.manifest_path(name)
        text = self.read_optional(path)
        # A spreadsheet saves with the delimiter of its locale.
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        try:
            rows = list(csv.DictReader(io.StringIO(text), delimiter=delimiter, restval=""))
        except csv.Error as error:
            self.report(path, f"It is not valid CSV ({error}), so it is skipped.", REINSTALL)
            return []
        return [{key.strip(): html.unescape(cell).strip() for key, cell in row.items() if key} for row in rows]

    def walk(self) -> Iterator[Path]:
        """The pack folder's files in a stable order, without samples, manifests and rendered copies."""
        skipped = {*SAMPLE_FOLDERS, *MANIFEST_FOLDERS, "_memory", "render", "node_modules"}
        for parent, folders, names in os.walk(self.folder):
            # At the top, a folder called `data` is a module.
            ignored = skipped - SAMPLE_FOLDERS if Path(parent) == self.folder else skipped
            folders[:] = sorted(name for name in folders if name not in ignored and not name.startswith("."))
            yield from (Path(parent, name) for name in sorted(names))

    def skill_file(self, name: str) -> Path | None:
        paths = (skills / name / "SKILL.md" for skills in self.skill_folders)
        return next((path for path in paths if self.has(path)), None)

    def locate(self, written: str) -> Path:
        """The path that a manifest or a menu means. It may call the pack folder by any of its names."""
        first, _, rest = self.without_root(written.replace("\\", "/")).partition("/")
        base = self.folder if first in PACK_NAMES else self.project / (first or "/")
        return Path(os.path.normpath(base / rest))

    def without_root(self, text: str) -> str:
        """`text` with its paths relative to the project."""
        text = re.sub(r"\{\{?bmad_folder\}\}?", lambda _: self.folder.name, text)
        return _ROOT_PREFIX.sub(lambda match: "" if match[1] else ".", text)

    def module_of(self, path: Path) -> str:
        parts = path.relative_to(self.folder).parts if path.is_relative_to(self.folder) else ()
        return parts[0] if len(parts) > 1 else "custom"

    def relative(self, path: Path) -> str:
        return (path.relative_to(self.project) if path.is_relative_to(self.project) else path).as_posix()

    def report(self, path: Path, problem: str, remedy: str) -> None:
        if (fault := Fault(self.relative(path), problem, remedy)) not in self.faults:
            self.faults.append(fault)

    def report_workflow_fault(self, fault: Fault) -> None:
        """Keep a reader's fault for `doctor`. Other commands show it only with its own workflow."""
        if fault not in self.workflow_faults:
            self.workflow_faults.append(fault)


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this does not raise on a loop of symlinks."""
    return Path(os.path.realpath(path))
