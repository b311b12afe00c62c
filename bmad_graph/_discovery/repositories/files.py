"""The files of all repositories under one set of names: finding them and reading them a part at a time."""

import posixpath
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, count, islice
from pathlib import Path

from bmad_graph._discovery.repositories.local import ABSENT, Repository
from bmad_graph._discovery.repositories.opening import check_repository
from bmad_graph._discovery.search.names import NameIndex
from bmad_graph._discovery.search.query import parse, split_words
from bmad_graph._errors import InputError
from bmad_graph._locations import Location

MAX_LISTED_FILES = 200_000
MAX_READ_BYTES = 12_000

_PACK_FILE = re.compile(r"^([._]?bmad(-output)?|\.[^/]+/(skills|commands|workflows|rules)/bmad[^/]*)(/|\.md$)")


@dataclass(frozen=True)
class FileText:
    """Lines `first_line` to `last_line` of a file, counted from 1. An empty file's `last_line` is 0."""

    path: str
    text: str
    first_line: int
    last_line: int
    total_lines: int


class Files:
    """A name starts with its repository's label only when there are several. Safe to share between threads."""

    def __init__(self, locations: Sequence[Location], cache: Path, fetched: Path) -> None:
        self._locations = locations
        self._lock = threading.RLock()
        self.troubles: dict[str, str] = {}
        """What is wrong with a repository that failed, by its label."""

    @cached_property
    def _repositories(self) -> dict[str, Repository]:
        repositories: dict[str, Repository] = {}
        for root in dict.fromkeys(check_repository(location).resolve() for location in self._locations):
            labels = (root.name if number == 1 else f"{root.name}-{number}" for number in count(1))
            repositories[next(label for label in labels if label not in repositories)] = Repository(root)
        return repositories

    def describe(self) -> list[str]:
        """Each repository, with its size."""
        return [
            f"{label} ({'only the first ' * (len(names) == MAX_LISTED_FILES)}"
            f"{len(names):,} file{'s' * (len(names) != 1)})"
            for label, names in self.listings.items()
        ]

    @cached_property
    def listings(self) -> dict[str, list[str]]:
        """The files of each repository, by its label."""
        return {
            label: [self._full_name(label, name) for name in islice(_own_files(repository), MAX_LISTED_FILES)]
            for label, repository in self._repositories.items()
        }

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex((name, posixpath.dirname(name)) for names in self.listings.values() for name in names)

    def search(self, keyword: str, limit: int = 20) -> list[str]:
        """The best file names for words, a path, a `%` or `*` pattern, or several of those joined by `|`."""
        with self._lock:
            return self._index.search(parse(keyword))[: max(limit, 0)]

    def find(self, path: str) -> str | None:
        """The name that searches give this file, if it exists and may be read."""
        found = self._readable(path)
        return self._full_name(*found[0]) if len(found) == 1 else None

    def read(self, path: str, start_line: int = 1) -> FileText:
        """About 12 kB of whole lines. Raises InputError, with near names, for a file that is absent or refused."""
        found = self._readable(path)
        if len(found) != 1:
            raise self._explain(path)
        label, name = found[0]
        return _excerpt(self._full_name(label, name), self._repositories[label].read(name), max(start_line, 1))

    def _full_name(self, label: str, name: str) -> str:
        return f"{label}/{name}" if len(self._repositories) > 1 else name

    def _meanings(self, path: str) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
        """The labels and names that `path` may stand for: as we spell names, and with the label added or left out."""
        name = posixpath.normpath(path.strip().strip("`").replace("\\", "/"))
        label, _, rest = name.partition("/")
        labelled = [(label, rest)] if label in self._repositories else []
        bare = [(label, _within(repository.root, name)) for label, repository in self._repositories.items()]
        return (labelled, bare) if len(self._repositories) > 1 else (bare, labelled)

    def _readable(self, path: str) -> list[tuple[str, str]]:
        for meanings in self._meanings(path):
            if found := [(label, name) for label, name in meanings if not self._repositories[label].obstacle(name)]:
                return found
        return []

    def _explain(self, path: str) -> InputError:
        shown = path[:200]
        if not self._repositories:
            return InputError("file_not_found", f"Cannot read {shown}: no repository is configured.")
        if found := self._readable(path):
            choices = " or ".join(self._full_name(*meaning) for meaning in found)
            return InputError("ambiguous_file", f"{shown} is in several repositories. Ask for {choices}.")
        obstacles = (self._repositories[label].obstacle(name) for label, name in chain(*self._meanings(path)))
        reason = next((obstacle for obstacle in obstacles if obstacle != ABSENT), ABSENT)
        near = self.near(shown)
        advice = f"Did you mean {' or '.join(near)}?" if near else "Search the file names for another."
        code = "file_not_found" if reason == ABSENT else "file_refused"
        return InputError(code, f"Cannot read {shown}: {reason}. {advice}")

    def near(self, path: str) -> list[str]:
        # Comparing spellings is slow, so only the names that share a word with `path` are compared.
        candidates = self.search(" ".join(split_words(path)), 300)
        namesakes = [name for name in candidates if posixpath.basename(name) == posixpath.basename(path)]
        return namesakes[:3] or get_close_matches(path, candidates, cutoff=0.5)


def _own_files(repository: Repository) -> Iterator[str]:
    """A pack's instructions and its output are full of planning words, and are no part of what exists."""
    return (name for name in repository.files() if not _PACK_FILE.search(name))


def _within(root: Path, name: str) -> str:
    return Path(name).relative_to(root).as_posix() if Path(name).is_relative_to(root) else name


def _excerpt(name: str, text: str, first_line: int) -> FileText:
    lines = text.removesuffix("\n").split("\n") if text else []
    if first_line > max(len(lines), 1):
        raise InputError("line_out_of_range", f"{name} ends at line {len(lines)}. Start at or before that line.")
    taken: list[str] = []
    size = 0
    for line in islice(lines, first_line - 1, None):
        size += len(line.encode()) + 1
        if size > MAX_READ_BYTES:
            taken = taken or [_shortened(line)]
            break
        taken.append(line)
    return FileText(name, "\n".join(taken), first_line, first_line + len(taken) - 1, len(lines))


def _shortened(line: str) -> str:
    kept = line.encode()[:MAX_READ_BYTES].decode(errors="ignore")
    return f"{kept} [{len(line) - len(kept):,} more characters on this line]" if kept != line else line
