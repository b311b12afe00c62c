"""A module's variables, from layered YAML and TOML files."""

import posixpath
from collections.abc import Mapping
from functools import cached_property, reduce
from pathlib import Path, PureWindowsPath
from typing import Any

from bmad_graph._errors import InputError
from bmad_graph._pack.files import PackFiles
from bmad_graph._text.variables import fill, variable_names

MAX_EXPANDED_LENGTH = 2_000
MAX_NESTING = 20

FOLDER_DEFAULTS = {
    "output_folder": "_bmad-output",
    "planning_artifacts": "{output_folder}/planning-artifacts",
    "implementation_artifacts": "{output_folder}/implementation-artifacts",
    "project_knowledge": "docs",
}
_DEFAULTS = FOLDER_DEFAULTS | {
    "communication_language": "English",
    "document_output_language": "English",
    "user_name": "the user",
    "user_skill_level": "intermediate",
    "product_knowledge": "{project_knowledge}",  # A misspelling that several releases use.
}


class Config:
    def __init__(self, files: PackFiles) -> None:
        self._files = files
        self._variables: dict[str, dict[str, str]] = {}

    @cached_property
    def modules(self) -> list[str]:
        """The modules that have settings, with `core` last."""
        with_yaml = [path.parent.name for path in self._files.folder.glob("*/config.yaml")]
        with_toml = [*table(self._installed, "modules"), *table(self._custom, "modules")]
        return [*sorted({*with_yaml, *with_toml} - {"core", "_memory"}), "core"]

    @cached_property
    def agents(self) -> dict[str, Any]:
        return table(merge(self._installed, self._custom), "agents")

    def variables(self, module: str) -> dict[str, str]:
        """The module's settings as text, fully expanded, with paths relative to the project."""
        if module not in self._variables:
            self._variables[module] = self._expand(module)
        return self._variables[module]

    @cached_property
    def _installed(self) -> dict[str, Any]:
        return self._central_toml(self._files.folder)

    @cached_property
    def _custom(self) -> dict[str, Any]:
        return self._central_toml(self._files.folder / "custom")

    def _central_toml(self, folder: Path) -> dict[str, Any]:
        return merge(self._files.read_toml(folder / "config.toml"), self._files.read_toml(folder / "config.user.toml"))

    def _yaml(self, module: str) -> dict[str, Any]:
        folder = self._files.folder / module
        return self._files.read_yaml(folder / "config.yaml") | self._files.read_yaml(folder / "config.user.yaml")

    def _declared(self, module: str) -> dict[str, str]:
        """In rising priority. Skills read the module's YAML, so an edit there beats what the installer wrote."""
        layers = [
            self._yaml("core"),
            table(self._installed, "core"),
            table(self._installed, "modules", module),
            self._yaml(module) if module != "core" else {},
            table(self._custom, "core"),
            table(self._custom, "modules", module),
        ]
        texts = ((str(key), _as_text(value)) for layer in layers for key, value in layer.items())
        # An installer that got no answer leaves the variable's own name as its value.
        return {key: self._files.without_root(text) for key, text in texts if text and text.strip("{}") != key}

    def _expand(self, module: str) -> dict[str, str]:
        source = self._source(module)
        # A module that names no folders shares those of the others, so that it finds their documents.
        shared = [self._declared(other) for other in reversed(self.modules)]
        declared = {key: values[key] for values in shared for key in FOLDER_DEFAULTS if key in values}
        declared |= self._declared(module)
        defaults = {"project_name": self._files.project.name} | _DEFAULTS
        for key in {name for value in declared.values() for name in variable_names(value)} & FOLDER_DEFAULTS.keys():
            if key not in declared:
                self._files.report(source, f"`{key}` is not set, so it is `{defaults[key]}`.", "Set it to change that.")

        values = expand(defaults | declared, self._files.relative(source))
        for key, value in declared.items():
            if unknown := [name for name in variable_names(value) if name not in {*values, "date"}]:
                self._files.report(source, f"`{key}` uses {{{unknown[0]}}}, which is not set.", "Set it or remove it.")
        for key in FOLDER_DEFAULTS:
            if "{" in values[key]:
                self._files.report(source, f"`{key}` is no usable folder, so its default is used.", "Set it to a path.")
                declared.pop(key, None)
                values = expand(defaults | declared, self._files.relative(source))
        values |= {key: self._tidy_folder(values[key]) for key in FOLDER_DEFAULTS}
        for key, value in values.items():
            if value.startswith(("/", "~/", "../")) or PureWindowsPath(value).is_absolute():
                self._files.report(source, f"`{key}` is outside the project ({value}).", "Move it inside.")
        return values

    def _tidy_folder(self, value: str) -> str:
        return self._files.relative(Path(posixpath.normpath(value.replace("\\", "/"))))

    def _source(self, module: str) -> Path:
        yaml = self._files.folder / module / "config.yaml"
        return self._files.folder / "config.toml" if self._installed and not self._files.has(yaml) else yaml


def expand(values: Mapping[str, str], source: str) -> dict[str, str]:
    """`values` with their references to one another replaced. Unknown names stay."""
    done: dict[str, str] = {}

    def visit(key: str, trail: tuple[str, ...]) -> None:
        if key in trail:
            circle = " → ".join((*trail[trail.index(key) :], key))
            raise InputError("variable_cycle", f"{source}: variables refer to each other ({circle}). Give one a value.")
        if key in done:
            return
        names = [name for name in variable_names(values[key]) if name in values]
        too_much = len(trail) > MAX_NESTING or (names and len(values[key]) > MAX_EXPANDED_LENGTH)
        if not too_much:
            for name in names:
                visit(name, (*trail, key))
            done[key] = fill(values[key], {name: done[name][: MAX_EXPANDED_LENGTH + 1] for name in names})
        if too_much or (names and len(done[key]) > MAX_EXPANDED_LENGTH):
            raise InputError(
                "variable_too_large",
                f"{source}: `{key}` expands past {MAX_EXPANDED_LENGTH:,} characters or {MAX_NESTING} levels. "
                "Simplify it.",
            )

    for key in values:
        visit(key, ())
    return done


def merge(*layers: dict[str, Any]) -> dict[str, Any]:
    """TOML layers in rising priority, by BMAD's rules."""
    merged: dict[str, Any] = reduce(_overlay, layers, {})
    return merged


def table(values: Any, *keys: str) -> dict[str, Any]:
    """The nested table at `keys`, or an empty one where something else is there."""
    for key in keys:
        values = values.get(key) if isinstance(values, dict) else None
    return values if isinstance(values, dict) else {}


def _overlay(lower: Any, upper: Any) -> Any:
    if isinstance(lower, dict) and isinstance(upper, dict):
        return lower | {key: _overlay(lower.get(key), value) for key, value in upper.items()}
    if isinstance(lower, list) and isinstance(upper, list):
        items = lower + upper
        for key in ("code", "id"):
            if all(isinstance(item, dict) and key in item for item in items):
                return list({str(item[key]): item for item in items}.values())
        return items
    return upper


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None or isinstance(value, dict) else str(value).strip()
