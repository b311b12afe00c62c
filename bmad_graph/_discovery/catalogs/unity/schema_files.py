"""What a crawl keeps of each schema, so that the next one can go on from it or skip what is unchanged."""

import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bmad_graph._discovery.catalogs.snapshot import Snapshot, write_snapshot
from bmad_graph._discovery.catalogs.stamps import digest
from bmad_graph._discovery.tables import Table
from bmad_graph._text.files import write_atomically

RESUMED_WITHIN = timedelta(hours=6)
REREAD_AFTER = timedelta(days=7)
"""In case some change to a column leaves its table's time of update alone."""


@dataclass(frozen=True)
class KeptSchema:
    signature: str
    """Of the listing without columns."""
    tables: int
    checksum: str
    read_at: datetime
    checked_at: datetime


_KEPT = TypeAdapter(KeptSchema)
_MOMENT = TypeAdapter(datetime)


class SchemaFiles:
    """Making one begins a crawl, or takes up one that did not end. Threads may use it, each for its own schema."""

    def __init__(self, folder: Path, full: bool) -> None:
        self._folder, self._unfinished = folder, folder / "unfinished"
        self._lock, self._is_closed = threading.Lock(), False
        if full and folder.exists():
            shutil.rmtree(folder)
        self.began = now = datetime.now(UTC)
        with suppress(OSError, ValidationError):
            if timedelta() <= now - (began := _MOMENT.validate_json(self._unfinished.read_bytes())) < RESUMED_WITHIN:
                self.began = began
        write_atomically(self._unfinished, _MOMENT.dump_json(self.began))

    def kept(self, schema: str) -> KeptSchema | None:
        with suppress(OSError, ValidationError):
            kept = _KEPT.validate_json(self._file(schema).with_suffix(".json").read_bytes())
            if kept.checksum == digest(self._file(schema).read_bytes()):
                return kept
        return None

    def tables(self, schema: str) -> Iterator[Table]:
        if self._file(schema).stat().st_size:
            yield from Snapshot(self._file(schema)).tables()

    def keep(self, schema: str, signature: str, tables: Iterable[Table]) -> int:
        with self._lock:
            if self._is_closed:
                return 0
            count, now = write_snapshot(self._file(schema), tables), datetime.now(UTC)
            self._record(schema, KeptSchema(signature, count, digest(self._file(schema).read_bytes()), now, now))
        return count

    def mark_unchanged(self, schema: str, kept: KeptSchema) -> None:
        with self._lock:
            if not self._is_closed:
                self._record(schema, KeptSchema(**{**vars(kept), "checked_at": datetime.now(UTC)}))

    def close(self) -> None:
        """A request that is still in flight must not write once another process may be syncing."""
        with self._lock:
            self._is_closed = True

    def finish(self, schemas: Iterable[str]) -> None:
        """End the crawl, and forget all other schemas."""
        wanted = {self._file(schema).stem for schema in schemas}
        for path in self._folder.iterdir():
            if path.stem not in wanted:
                path.unlink()

    def _record(self, schema: str, kept: KeptSchema) -> None:
        write_atomically(self._file(schema).with_suffix(".json"), _KEPT.dump_json(kept))

    def _file(self, schema: str) -> Path:
        return self._folder / f"{digest(schema)}.jsonl"
