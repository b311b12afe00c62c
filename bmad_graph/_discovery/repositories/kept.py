"""What servers have answered, kept so that a resumed run reads the same and asks nothing twice."""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from bmad_graph._store.run_store import content_hash
from bmad_graph._text.files import write_atomically

Value = TypeVar("Value")


class Kept:
    """Without a folder, answers last as long as this object. Files are named by hash, so no name reaches the disk."""

    def __init__(self, folder: Path | None, source: str) -> None:
        self._folder = folder
        self._source = source
        self._in_memory: dict[str, bytes] = {}

    def has(self, key: str) -> bool:
        return self._stored(key) is not None

    def get(self, key: str, shape: TypeAdapter[Value], fetch: Callable[[], Value]) -> Value:
        if stored := self._stored(key):
            try:
                return shape.validate_json(zlib.decompress(stored))
            except (zlib.error, ValueError):
                pass  # Damaged, so it is fetched again.
        value = fetch()
        data = zlib.compress(shape.dump_json(value))
        if self._folder:
            write_atomically(self._folder / self._name(key), data)
        else:
            self._in_memory[key] = data
        return value

    def _stored(self, key: str) -> bytes | None:
        try:
            return (self._folder / self._name(key)).read_bytes() if self._folder else self._in_memory.get(key)
        except OSError:
            return None

    def _name(self, key: str) -> str:
        return content_hash(json.dumps([self._source, key]))
