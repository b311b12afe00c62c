"""What a lookup made of one name in a document."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from bmad_graph._checks.grounding.mentions import Mention

Kind = Literal["table", "column", "file", "name"]
"""The last is a word that may be a table or a column."""
Standing = Literal["found", "new", "absent", "unverified", "doubtful"]
"""A doubtful name is absent, but may be meant as something else, or as something to be built."""


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    name: str
    """In full and as its source spells it, as far as that is known."""
    standing: Standing
    near: tuple[str, ...] = ()


Judged = Mapping[int, Mapping[Mention, Verdict]]
"""The verdicts on each line's dotted names and paths."""


@dataclass(frozen=True)
class Claim:
    verdict: Verdict
    lines: tuple[int, ...]

    def describe(self) -> str:
        """A sentence for a name that is neither found nor new."""
        kind, name, near = self.verdict.kind, self.verdict.name, self.verdict.near
        if self.verdict.standing == "unverified":
            return f"The {kind} {name} could not be looked up."
        suggestion = f" Did you mean {' or '.join(near)}?" * bool(near)
        place = "repositories" if kind == "file" else "catalog"
        if self.verdict.standing != "doubtful":
            return f"The {kind} {name} is not in the {place}.{suggestion}"
        if kind == "name":
            return (
                f"{name} is not a table or a column in these documents' schemas, and they don't define it.{suggestion}"
            )
        if kind == "column":
            table, _, word = name.rpartition(".")
            return f"{word} looks like a column, but {table} has none of that name.{suggestion}"
        return f"{name} looks like a {'path' if kind == 'file' else kind}, but is not in the {place}.{suggestion}"
