"""One local repository: the text files in it that a model may read."""

import codecs
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from bmad_graph._discovery.access import name_refusal, refusal
from bmad_graph._discovery.gitignore import IgnoreRules
from bmad_graph._errors import InputError
from bmad_graph._text.files import read_text

MAX_FILE_BYTES = 20_000_000
MAX_PATH_CHARACTERS = 1000
ABSENT = "there is no such file"

_UNLISTED_FOLDERS = frozenset({"node_modules", "__pycache__", ".venv"})
_UNSPEAKABLE = re.compile("[\0-\x1f\ud800-\udfff]")


class Repository:
    """Names are relative to the root, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def files(self) -> Iterator[str]:
        """Every readable file, those nearest the root first. Links to folders are not followed."""
        folders = deque([(self.root, IgnoreRules.at(self.root))])
        while folders:
            folder, rules = folders.popleft()
            for entry in _entries(folder):
                path, is_folder = Path(entry), entry.is_dir(follow_symlinks=False)
                name = path.relative_to(self.root)
                if _UNSPEAKABLE.search(entry.name) or name_refusal(name, is_folder) or rules.ignores(path, is_folder):
                    continue
                if is_folder:
                    if entry.name not in _UNLISTED_FOLDERS:
                        folders.append((path, rules.inside(path)))
                elif not (self.obstacle(name.as_posix()) if entry.is_symlink() else _content_obstacle(path)):
                    yield name.as_posix()

    def obstacle(self, name: str) -> str | None:
        """Why `name` cannot be read, or None."""
        if len(name) > MAX_PATH_CHARACTERS or _UNSPEAKABLE.search(name):
            return "it is not a valid path"
        return refusal(self.root, Path(name)) or _content_obstacle(self.root / name)

    def read(self, name: str) -> str:
        """The text of a file that has no `obstacle`."""
        path = self.root / name
        try:
            return read_text(path, MAX_FILE_BYTES)
        except InputError as error:
            # The message goes to a model and into checkpoints, which hold no absolute paths.
            raise InputError(error.code, error.message.replace(str(path), name)) from error


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _content_obstacle(path: Path) -> str | None:
    try:
        if not path.is_file():
            return "it is a folder" if path.is_dir() else ABSENT
        if path.stat().st_size > MAX_FILE_BYTES:
            return f"it is over the limit of {MAX_FILE_BYTES:,} bytes"
        with path.open("rb") as file:
            head = file.read(8000)
    except OSError as error:
        return f"it cannot be opened ({error.strerror})"
    is_wide_text = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "it is not a text file" if (b"\0" in head and not is_wide_text) or head.startswith(b"%PDF-") else None
