"""The names that documents take out of the check, by calling them something else or in a comment."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from bmad_graph._checks.grounding.claim import Verdict
from bmad_graph._checks.grounding.mentions import read_lines
from bmad_graph._discovery.search.query import fold

_COMMENT = re.compile(r"^ {0,3}<!-- *bmad-graph:? ignore:?\s([^>]{0,9999})-->", re.MULTILINE)


class Exemptions:
    def __init__(self, texts: Iterable[str]) -> None:
        found = [_exemptions_in(text) for text in texts]
        self.called_otherwise = frozenset(name for names, _ in found for name in names)
        self._ignored = {pattern for _, patterns in found for pattern in patterns}

    def ignores(self, verdict: Verdict) -> bool:
        """A table or a column may be listed in full or by its last parts."""
        name = fold(verdict.name)
        endings = [name] if verdict.kind == "file" else [name.split(".", at)[-1] for at in range(name.count(".") + 1)]
        return any(fnmatchcase(ending, pattern) for pattern in self._ignored for ending in endings)


@lru_cache(maxsize=32)
def _exemptions_in(markdown: str) -> tuple[frozenset[str], frozenset[str]]:
    mentions = (each for line in read_lines(markdown) for each in line.mentions)
    patterns = (word for listed in _COMMENT.findall(markdown) for word in re.findall(r"[^\s,`]+", fold(listed)))
    return frozenset(each.name for each in mentions if each.cue == "other"), frozenset(patterns)
