"""Short texts that change when content does."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path


def digest(content: str | bytes) -> str:
    return hashlib.sha256(content if isinstance(content, bytes) else content.encode(errors="replace")).hexdigest()[:20]


def stamp(paths: Iterable[Path]) -> str:
    """Goes by sizes and times, so it reads none of the files."""
    found = ((path.name, path.stat()) for path in paths if os.path.exists(path))  # noqa: PTH110 - It never raises.
    return digest(repr([(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for name, status in found]))
