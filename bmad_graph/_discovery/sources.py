"""Everything that discovery can look at, behind one object."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from bmad_graph._discovery.cache import open_index
from bmad_graph._discovery.files import MAX_LISTED_FILES, Files, FileText
from bmad_graph._discovery.index import TableIndex
from bmad_graph._discovery.query import parse
from bmad_graph._discovery.snapshot import Snapshot
from bmad_graph._discovery.tables import Table, TableHit
from bmad_graph._errors import InputError, did_you_mean

__all__ = ["FileText", "Sources", "check_sources"]

MAX_DESCRIBED = 12
MAX_RESULTS = 1000


def check_sources(catalogs: Sequence[Path], repos: Sequence[Path]) -> None:
    """Raise InputError for the first source that cannot be used. Nothing is written."""
    for repo in repos:
        _check_repository(repo)
    for catalog in catalogs:
        _open_catalog(catalog).check()


class Sources:
    """Catalogs and repositories, each opened on first use. Safe to share between threads.

    Relative paths start at `project`.
    """

    def __init__(self, project: Path, catalogs: Sequence[Path], repos: Sequence[Path], cache_dir: Path) -> None:
        self._catalogs = [project / catalog for catalog in catalogs]
        self._repos = [project / repo for repo in repos]
        self._cache_dir = project / cache_dir
        self._lock = threading.Lock()

    def describe(self) -> str:
        """What there is to search, in a few lines for a prompt."""
        if not self._catalogs and not self._repos:
            return "No catalog and no repository is configured, so there is nothing to search."
        with self._lock:
            return f"{_describe_catalog(self._index)}\n{_describe_repositories(self._files)}"

    def search_tables(self, keyword: str, limit: int = 10) -> list[TableHit]:
        """The best tables for words, a name, a `%` pattern, or several of those joined by `|`."""
        with self._lock:
            return self._index.search(parse(keyword), _bounded(limit)) if self._index else []

    def table(self, full_name: str) -> Table | None:
        """The table called `catalog.schema.table`, or `schema.table` if only one catalog has it, in any case."""
        name = full_name.strip().replace("`", "").encode(errors="replace").decode()
        with self._lock:
            return self._index.find(name) if self._index else None

    def search_files(self, keyword: str, limit: int = 20) -> list[str]:
        """The best file names for words, a path, a `%` or `*` pattern, or several of those joined by `|`."""
        with self._lock:
            return self._files.search(keyword, _bounded(limit))

    def find_file(self, path: str) -> str | None:
        """The name that searches give this file, if it exists and may be read."""
        with self._lock:
            return self._files.find(path)

    def read_file(self, path: str, start_line: int = 1) -> FileText:
        """About 12 kB of whole lines. Raises InputError, with near names, for a file that is absent or refused."""
        with self._lock:
            return self._files.read(path, start_line)

    @cached_property
    def _index(self) -> TableIndex | None:
        return open_index([_open_catalog(path) for path in self._catalogs], self._cache_dir) if self._catalogs else None

    @cached_property
    def _files(self) -> Files:
        for repo in self._repos:
            _check_repository(repo)
        return Files(self._repos)


def _open_catalog(path: Path) -> Snapshot:
    if path.suffix.lower() not in {".jsonl", ".ndjson"}:
        # A database URL ends up here too, and its password must not be printed.
        shown = str(path).rpartition("@")[2].partition("?")[0]
        raise InputError(
            "unsupported_catalog",
            f"{shown} is not a kind of catalog that can be read. Name a .jsonl snapshot with one table a line.",
        )
    if not os.path.lexists(path):
        raise InputError("catalog_not_found", f"There is no catalog snapshot at {path}.{_advice(path, 'catalog')}")
    return Snapshot(path)


def _check_repository(path: Path) -> None:
    if not os.path.lexists(path):
        raise InputError("repository_not_found", f"There is no repository at {path}.{_advice(path, 'repo')}")
    try:
        os.scandir(path).close()
    except OSError as error:
        raise InputError(
            "unreadable_repository", f"Cannot list {path}: {error.strerror}. Name a folder that you may read."
        ) from error


def _advice(missing: Path, flag: str) -> str:
    try:
        neighbours = [path.name for path in missing.parent.iterdir()]
    except OSError:
        neighbours = []
    return f"{did_you_mean(missing.name, neighbours)} Correct the path given to --{flag} or in the settings."


def _bounded(limit: int) -> int:
    return min(max(limit, 0), MAX_RESULTS)


def _describe_catalog(index: TableIndex | None) -> str:
    if index is None:
        return "Catalog: none is configured, so there are no tables to search."
    schemas = index.schemas()
    tables = _counted(sum(size for _, size in schemas), "table")
    names = _first_few([f"{name} ({size:,})" for name, size in schemas])
    return f"Catalog: {tables} in {_counted(len(schemas), 'schema')}: {names}."


def _describe_repositories(files: Files) -> str:
    if not files.listings:
        return "Repositories: none is configured, so there are no files to search."
    sizes = [
        f"{label} ({'only the first ' if len(names) == MAX_LISTED_FILES else ''}{_counted(len(names), 'file')})"
        for label, names in files.listings.items()
    ]
    naming = " A file's path starts with its repository's name." if len(sizes) > 1 else ""
    return f"Repositories: {_first_few(sizes)}.{naming}"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _first_few(items: list[str]) -> str:
    rest = len(items) - MAX_DESCRIBED
    return ", ".join(items[:MAX_DESCRIBED]) + (f" and {rest:,} more" if rest > 0 else "")
