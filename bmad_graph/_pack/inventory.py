"""The workflows and agents of an install: those that its manifests list, then those that only lie on disk."""

import re
from dataclasses import dataclass
from pathlib import Path

from bmad_graph._errors import InputError
from bmad_graph._pack.agent_file import Agent, is_agent_skill, read_agent
from bmad_graph._pack.config import Config
from bmad_graph._pack.files import REINSTALL, PackFiles
from bmad_graph._text.frontmatter import parse_page

_ENTRY_NAME = re.compile(r"workflow(-[\w-]+)?\.md|workflow\.ya?ml")
_PACK_PATH = re.compile(r"\{project-root\}/[\w./{}-]+\.(?:md|yaml|xml)")
_LONGEST_POINTER = 800


@dataclass(frozen=True)
class Entry:
    name: str
    module: str
    description: str
    file: Path


def short_name(name: str) -> str:
    return name.lower().removeprefix("bmad-")


class Inventory:
    def __init__(self, files: PackFiles, config: Config) -> None:
        self._files = files
        self._config = config
        self._seen: set[Path] = set()
        self._entries: dict[tuple[str, str], Entry] = {}
        self.agents: dict[tuple[str, str], Agent] = {}
        """By module and name."""
        self.missing: set[str] = set()
        """The short names that a manifest lists but no file holds."""
        self._read_manifests()
        self._scan_pack()
        self._scan_skills()
        self.entries = list(self._entries.values())

    def _read_manifests(self) -> None:
        for row in self._files.read_manifest("agent-manifest.csv"):
            if path := self._listed_file("agent-manifest.csv", row):
                self._add_agent(path, row.get("module", ""))
        for manifest in ("workflow-manifest.csv", "skill-manifest.csv"):
            for row in self._files.read_manifest(manifest):
                if path := self._listed_file(manifest, row):
                    self._add(path, row.get("name", ""), row.get("module", ""), row.get("description", ""))

    def _listed_file(self, manifest: str, row: dict[str, str]) -> Path | None:
        name, written = row.get("name") or row.get("canonicalId", ""), row.get("path", "")
        if not name and not written:
            return None
        files, path = self._files, self._files.locate(written)
        for candidate in (path, path / "SKILL.md", files.skill_file(row.get("canonicalId") or name)):
            if candidate and files.has(candidate):
                return candidate
        if path.stem == "workflow":
            for rewritten in filter(files.has, (path.with_suffix(".md"), path.with_suffix(".yaml"))):
                problem = f"`{name}` is listed at {written}, which is gone, so {rewritten.name} is used."
                files.report(files.manifest_path(manifest), problem, "Update the row.")
                return rewritten
        self.missing.add(short_name(name))
        problem = f"`{name}` is listed at {written}, but the pack has no such file."
        files.report(files.manifest_path(manifest), problem, REINSTALL)
        return None

    def _scan_pack(self) -> None:
        files = self._files
        # Skills come first, to claim the workflow files that they point to.
        for path in sorted(files.walk(), key=lambda path: (path.name != "SKILL.md", path.suffix != ".md")):
            if path in self._seen:
                continue
            if path.name == "SKILL.md" or _ENTRY_NAME.fullmatch(path.name):
                if files.has(path) and not self._is_second_entry(path):
                    self._add(path)
            elif path.name.endswith(".agent.yaml"):
                if not files.has(path.with_name(path.name.replace(".agent.yaml", ".md"))):
                    files.report(path, "This agent is not compiled, so it is skipped.", REINSTALL)
            elif path.suffix == ".md" and "agents" in path.parts[-3:-1] and "<agent " in files.read_optional(path):
                self._add_agent(path, "")

    def _is_second_entry(self, path: Path) -> bool:
        others = ("SKILL.md", "workflow.md", "workflow.yaml") if path.stem == "workflow" else ()
        return any(path.with_name(name) in self._seen for name in others)

    def _scan_skills(self) -> None:
        """An IDE's folder also holds skills from elsewhere. Only BMAD's prefix marks an unlisted one as the pack's."""
        known = {name for _, name in (*self._entries, *self.agents)}
        for path in (path for skills in self._files.skill_folders for path in sorted(skills.glob("bmad-*/SKILL.md"))):
            name = short_name(path.parent.name)
            if name not in known and self._files.has(path) and self._follow(path).parent == path.parent:
                known.add(name)
                self._add(path)

    def _add(self, path: Path, name: str = "", module: str = "", description: str = "") -> None:
        files = self._files
        if path.name == "SKILL.md" and (path.parent.name in self._config.agents or is_agent_skill(files, path)):
            self._add_agent(path, module)
            return
        file = self._follow(path)
        if file in self._seen:
            return
        self._seen |= {path, file}
        if not (name and description):
            own = parse_page(files.read_optional(path)).values if path.suffix == ".md" else files.read_yaml(path)
            by_place = path.stem.removeprefix("workflow-") if "-" in path.stem else path.parent.name
            name, description = name or str(own.get("name") or by_place), description or own.get("description") or ""
        module = module or files.module_of(path)
        if "{" not in name:
            self._entries.setdefault((module, short_name(name)), Entry(name, module, str(description).strip(), file))

    def _add_agent(self, path: Path, module: str) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        try:
            agent = read_agent(self._files, path)
        except InputError as error:
            self._files.report(path, "This agent is skipped.", error.message)
        else:
            self.agents.setdefault((module or self._files.module_of(path), short_name(agent.name)), agent)

    def _follow(self, path: Path) -> Path:
        """The file with the workflow's text, where `path` is a skill that only points to it."""
        if path.name != "SKILL.md":
            return path
        body, beside = parse_page(self._files.read_optional(path)).body, path.with_name("workflow.md")
        if len(body) > _LONGEST_POINTER:
            return path
        if beside.name in body and self._files.has(beside):
            return beside
        targets = [target for target in map(self._files.locate, _PACK_PATH.findall(body)) if target.stem != "config"]
        return targets[-1] if targets and self._files.has(targets[-1]) else path
