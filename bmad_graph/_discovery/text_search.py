"""Searching the text of a project's files, within the limits on what a model may read."""

from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from bmad_graph._discovery.repositories.local import Repository
from bmad_graph._errors import InputError

MAX_FILES = 20_000
MAX_SEARCHED_BYTES = 1_000_000
MAX_HITS = 80
MAX_HITS_A_FILE = 5
MAX_LINE_CHARACTERS = 200


def search_text(root: Path, text: str, glob: str, skipped: tuple[str, ...] = ()) -> list[str]:
    """`path:line: text` for lines that hold `text`, or just the paths if it is empty. The last line says what is left.

    `a|b` gives alternatives, and nothing else is syntax. The prefixes in `skipped` are searched only if `glob` has one.
    """
    repository, needles = Repository(root), [part.strip().casefold() for part in text.split("|") if part.strip()]
    glob = glob.strip().replace("\\", "/").removeprefix("./")
    skipped = () if glob != "." and glob.startswith(skipped) else skipped
    listed = list(islice(repository.files(), MAX_FILES + 1))
    names = [name for name in listed[:MAX_FILES] if _fits(name, glob) and not name.startswith(skipped)]
    found = (hit for name in names for hit in _lines(repository, name, needles)) if needles else iter(names)
    hits = list(islice(found, MAX_HITS + 1))
    if len(hits) > MAX_HITS:
        hits[-1] = "[There are more. Narrow the search.]"
    if len(listed) > MAX_FILES:
        hits.append(f"[Only the {MAX_FILES:,} files nearest the project's root were searched.]")
    return hits


def _fits(name: str, glob: str) -> bool:
    name, glob = name.casefold(), glob.casefold().replace("**/", "*").strip("/")
    return glob in ("", ".") or any(fnmatch(name, pattern) for pattern in (glob, f"*/{glob}", f"{glob}/*"))


def _lines(repository: Repository, name: str, needles: list[str]) -> Iterator[str]:
    try:
        if (repository.root / name).stat().st_size > MAX_SEARCHED_BYTES:
            return
        lines = repository.read(name).split("\n")
    except (InputError, OSError):
        return
    hits = [(number, line) for number, line in enumerate(lines, 1) if any(n in line.casefold() for n in needles)]
    for number, line in hits[:MAX_HITS_A_FILE]:
        yield f"{name}:{number}: {line.strip()[:MAX_LINE_CHARACTERS]}"
    if len(hits) > MAX_HITS_A_FILE:
        yield f"{name}: and {len(hits) - MAX_HITS_A_FILE} more lines"
