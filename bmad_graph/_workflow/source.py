"""One Markdown file of a workflow, with its own keys resolved and the files that it names located."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bmad_graph._errors import InputError
from bmad_graph._pack.config import expand
from bmad_graph._pack.files import Fault, PackFiles
from bmad_graph._pack.layout import PACK_NAMES
from bmad_graph._text.frontmatter import parse_page
from bmad_graph._text.variables import fill, variable_names

MAX_SOURCE_BYTES = 200_000
MAX_MENTIONS = 500
_LONGEST_KEY = 400

_PATH = r"[\w{}./\\-]"
_TOKEN = re.compile(rf"(?<!{_PATH})(?:{_PATH}{{1,300}}\.[a-z]{{2,4}}(?![\w/-])|\{{\{{?[\w-]+\}}\}}?(?![\w{{}}/]))")
_FILE_NAME = re.compile(r"\.(md|csv|ya?ml|json|txt|html|xml)$")
_DEFINITION = re.compile(r"^[ \t]*[-*] +`(\w+)` *= *`([^`\n/]*/[^`\n]*)`", re.MULTILINE)
_OWN_FOLDER_KEY = re.compile(r"(workflow|installed)_?(path|root|folder)", re.IGNORECASE)
_SNAPSHOT = re.compile(r"\[\[bmad-snapshot:([^\]\s]{1,300})\]\]")
_CONFIG_TOKEN = re.compile(r"\{\{(?:config(?:\.\w+)*)?\.(\w+)\}\}")
# In a body these are blanks for the model or the engine, whatever the frontmatter says.
_LABELS = ("name", "description", "title", "date")


@dataclass(frozen=True)
class Mention:
    """A file that a body or a frontmatter key names."""

    path: Path
    exists: bool
    key: str = ""
    """The key that holds the path, if one does."""
    line: int = 0
    """The index of its line in the body."""
    column: int = 0


class Source:
    def __init__(self, files: PackFiles, path: Path, entry: "Source | None" = None) -> None:
        """`entry` is the workflow's entry file, whose keys its steps inherit. The entry itself has none."""
        self.path = path
        self.faults: list[Fault] = []
        self.root: Path = entry.root if entry else path.parent
        self._files = files
        page = parse_page(files.read(path, MAX_SOURCE_BYTES))
        if page.problem:
            self.report(f"Its frontmatter is not valid YAML ({page.problem}), so it is read loosely.", "Correct it.")
        self.values = page.values
        body = _CONFIG_TOKEN.sub(r"{\1}", _SNAPSHOT.sub(r"./\1", page.body))
        self.lines = body.strip("\n").split("\n")

        own = {key: value for key, value in _flatten(page.values) if key not in _LABELS}
        own |= {} if entry else dict(_DEFINITION.findall(body))
        root = files.relative(self.root)
        inherited = entry.keys if entry else {"installed_path": root, "skill-root": root, "skill-name": self.root.name}
        self.keys: dict[str, str] = self._resolve_keys(own, inherited)
        self.own_keys = [key for key in own if key in self.keys]
        self.mentions: list[Mention] = []
        self.text = "\n".join(self._resolve_line(index) for index in range(len(self.lines)))

    def key_mentions(self) -> list[Mention]:
        """The files that this file's own keys name, whether or not the body uses them."""
        found = ((key, self._locate(self.keys[key])) for key in self.own_keys)
        return [Mention(path, self._files.has(path), key) for key, path in found if path]

    def defines(self, mention: Mention) -> bool:
        """Whether the mention's line only gives a path a name."""
        return bool(_DEFINITION.match(self.lines[mention.line]))

    def report(self, problem: str, remedy: str) -> None:
        self.faults.append(Fault(self._files.relative(self.path), problem, remedy))

    def _resolve_keys(self, own: dict[str, str], inherited: dict[str, str]) -> dict[str, str]:
        usable = {
            key: self._files.without_root(value)
            for key, value in own.items()
            if 0 < len(value) <= _LONGEST_KEY and key not in variable_names(value) and "{config_source}:" not in value
        }
        for key in filter(_OWN_FOLDER_KEY.fullmatch, usable):
            if usable[key] in (".", "./"):
                usable[key] = self._files.relative(self.root)
            elif "{" not in usable[key] and not os.path.isdir(self._files.locate(usable[key])):  # noqa: PTH112
                self.report(f"`{key}` names a missing folder, so the workflow's own is used.", "Correct it.")
                usable[key] = self._files.relative(self.root)
        keys = expand(inherited | usable, self._files.relative(self.path))
        for key in usable:
            if (path := self._locate(keys[key])) and self._files.has(path):
                keys[key] = self._files.relative(path)
        return keys

    def _resolve_line(self, index: int) -> str:
        def resolve(token: re.Match[str]) -> str:
            written = self._files.without_root(fill(token[0], self.keys))
            if not (path := self._locate(written)):
                return token[0]
            if len(self.mentions) == MAX_MENTIONS:
                message = f"{self._files.relative(self.path)} names files more than {MAX_MENTIONS} times. Split it."
                raise InputError("file_too_large", message)
            key = token[0].strip("{}")
            exists = self._files.has(path)
            self.mentions.append(Mention(path, exists, key if key in self.keys else "", index, token.start()))
            return self._files.relative(path) if exists and "/" in written else token[0]

        line = self.lines[index]
        if "{" not in line and "." not in line:
            return line
        return self._files.without_root(fill(_TOKEN.sub(resolve, line), self.keys))

    def _locate(self, written: str) -> Path | None:
        """Packs write paths from the file, from the workflow's folder and from the project."""
        written = written.replace("\\", "/")
        if "{" in written or "*" in written or not _FILE_NAME.search(written):
            return None
        from_project = self._files.locate(written)
        first = written.partition("/")[0]
        if first in (*PACK_NAMES, self._files.relative(self.root).partition("/")[0]):
            return from_project
        near = [Path(os.path.normpath(base / written)) for base in (self.path.parent, self.root)]
        return next(filter(self._files.has, near), near[0])


def _flatten(values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Text values, and those one level down, as in a table of next steps."""
    for key, value in values.items():
        inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        pairs = [(key, value), *((f"{key}.{name}", item) for name, item in inner)]
        yield from ((name, item.strip()) for name, item in pairs if isinstance(item, str))
