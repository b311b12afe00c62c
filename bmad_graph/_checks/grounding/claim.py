"""What a lookup made of one name in a document."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["table", "column", "file"]
Standing = Literal["found", "new", "absent", "unverified"]


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    name: str
    """In full and as its source spells it, as far as that is known."""
    standing: Standing
    near: tuple[str, ...] = ()


@dataclass(frozen=True)
class Claim:
    verdict: Verdict
    lines: tuple[int, ...]

    def describe(self) -> str:
        """A sentence for a name that is absent or unverified."""
        kind, name, near = self.verdict.kind, self.verdict.name, self.verdict.near
        if self.verdict.standing == "unverified":
            return f"The {kind} {name} could not be looked up."
        place = "repositories" if kind == "file" else "catalog"
        return f"The {kind} {name} is not in the {place}." + f" Did you mean {' or '.join(near)}?" * bool(near)
