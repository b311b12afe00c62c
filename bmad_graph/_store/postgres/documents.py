"""Documents across checkouts. The database has the latest text at each path, and knows the texts that it replaced.

A file with a replaced text is a stale copy, and is brought up to date. Any other text is a person's, and stays.
"""

import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from bmad_graph._documents.folder import OutputFolder
from bmad_graph._errors import InputError
from bmad_graph._store.postgres.database import Database
from bmad_graph._store.run_store import content_hash, state_folder

if TYPE_CHECKING:
    from bmad_graph._store.postgres.run_store import PostgresRunStore

_AT_ONCE = 200
_LOCK_FILES = 64
_LOCK_SECONDS = 5
# Putting back a missing file is no news, and must not displace a later run's text.
_PUBLISH = """
    INSERT INTO documents VALUES (%s, %s, %s, %s) ON CONFLICT (path) DO UPDATE
    SET session = excluded.session, data = excluded.data, change = excluded.change,
        known = ARRAY(SELECT DISTINCT unnest(documents.known || excluded.known))
    WHERE %s OR documents.data IS NULL OR NOT documents.known @> excluded.known
"""


@dataclass(frozen=True, kw_only=True)
class SharedFolder(OutputFolder):
    """Tells the database before it changes a file, so a run that was taken over changes none."""

    store: "PostgresRunStore"

    def write(self, name: str, text: str) -> None:
        with _alone_with(self.project, self.path(name)):
            self._announce(name, text)
            super().write(name, text)

    def remove(self, name: str) -> None:
        with _alone_with(self.project, self.path(name)):
            self._announce(name, None)
            super().remove(name)

    def _announce(self, name: str, text: str | None) -> None:
        path, project = self.path(name), self.project.resolve()
        if self.mirror or not path.is_relative_to(project):
            self.store.transact(("SELECT", None))
            return
        replaced = self.read(name)
        known = [content_hash(each) for each in (text, replaced) if each is not None]
        data = None if text is None else zlib.compress(text.encode())
        row = (path.relative_to(project).as_posix(), self.store.session_id, data, known, replaced is not None)
        self.store.transact(self.store.database.in_turn("documents"), (_PUBLISH, row))


class Checkout:
    """Follows all of a project's documents, for a process that starts or advances anybody's runs."""

    def __init__(self, project: Path, database: Database) -> None:
        self._project, self._database = project, database
        self._change = 0
        self._guard = threading.Lock()

    def catch_up(self) -> None:
        query = "SELECT change, path, data, known FROM documents WHERE change > %s ORDER BY change LIMIT %s"
        with self._guard:
            while rows := self._database.rows(query, self._change, _AT_ONCE):
                for change, *document in rows:
                    _update(self._project, *document, if_missing=True)
                    self._change = change
                if len(rows) < _AT_ONCE:
                    return


@cache
def checkout_of(project: Path, database: Database) -> Checkout:
    """One for each process, so that each text is fetched once."""
    return Checkout(project, database)


def refresh_own_documents(store: "PostgresRunStore") -> None:
    """Stale copies of what this run wrote elsewhere."""
    for document in store.database.rows("SELECT path, data, known FROM documents WHERE session = %s", store.session_id):
        _update(store.project, *document, if_missing=False)


def _update(project: Path, path: str, data: bytes | None, known: list[str], *, if_missing: bool) -> None:
    folder, name = OutputFolder(project, project, str(PurePosixPath(path).parent)), PurePosixPath(path).name
    # A path that is unfit in this checkout concerns only the run that uses it, which will say so.
    with suppress(InputError, NotADirectoryError, IsADirectoryError), _alone_with(project, folder.path(name)):
        here, text = folder.read(name), None if data is None else zlib.decompress(data).decode()
        if here != text and (if_missing if here is None else content_hash(here) in known):
            folder.remove(name) if text is None else folder.write(name, text)


@contextmanager
def _alone_with(project: Path, path: Path) -> Iterator[None]:
    """A run and whoever is catching up in its checkout would otherwise write one file at once."""
    lock = state_folder(project) / "writing" / f"{zlib.crc32(os.fsencode(path)) % _LOCK_FILES}.lock"
    with ExitStack() as stack:
        with suppress(Timeout):  # Its holder is frozen.
            stack.enter_context(FileLock(lock).acquire(_LOCK_SECONDS, poll_interval=0.01))
        yield
