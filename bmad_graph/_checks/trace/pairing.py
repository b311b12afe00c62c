"""Which documents are PRDs, which are epics, and which belong together."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from bmad_graph._checks.finding import PlacedFinding
from bmad_graph._checks.trace.document import Document
from bmad_graph._documents.marks import INPUTS_KEY, TICKET_KEY

_EPICS_HEADING = re.compile(r"requirements inventory|coverage map|epic breakdown", re.IGNORECASE)
_TICKET = re.compile(r"[A-Z][A-Z0-9_]+-\d+")


@dataclass
class Pairing:
    pairs: list[tuple[Document | None, Document | None]] = field(default_factory=list)
    """A PRD and its epics, either of which may be missing. In v4 they are the same document."""
    findings: list[PlacedFinding] = field(default_factory=list)


def pair_up(documents: Sequence[Document]) -> Pairing:
    prds = _whole_first(_prds(documents))
    backlogs = _whole_first(_backlogs([each for each in documents if each not in prds]))
    pairing, groups = Pairing(), dict[Document | None, list[Document]]()
    for backlog in backlogs:
        possible = [each for each in prds if not _is_for_another_ticket(each, backlog)]
        prd = _prd_of(backlog, possible)
        groups.setdefault(prd, []).append(backlog)
        if prds and not possible:
            message = (
                f"These epics are for {_ticket(backlog)}, and {prds[0].name} is for {_ticket(prds[0])}, so nothing was"
                f" traced. Check them with their own PRD, or correct its {TICKET_KEY}."
            )
            pairing.findings.append(backlog.finding("untraceable", "warning", message))
        elif possible and not prd:
            message = (
                f"These epics could be for any of {', '.join(each.name for each in possible)}, so nothing was traced."
                f" Check them with one PRD, or name it under {INPUTS_KEY} in their frontmatter."
            )
            pairing.findings.append(backlog.finding("several_prds", "error", message))
    for prd in (*prds, None):
        embedded = [prd] if prd and prd.stories else [None] if prd else []
        pairing.pairs += [(prd, backlog) for backlog in _joined(groups.get(prd, [])) or embedded]
    return pairing


def _prds(documents: Sequence[Document]) -> list[Document]:
    """What is called a PRD comes first, since other documents list requirements too."""
    likely = [each for each in documents if each.called != "other" and not _is_surely_epics(each)]
    defining = [each for each in likely if any(requirement.functional for requirement in each.requirements)]
    unnamed = [each for each in defining if not each.stories and not (each.called == "epics" and each.epics)]
    v4 = [each for each in defining if not each.called and not any(story.cites for story in each.stories)]
    named = [each for each in likely if each.called == "prd"]
    return [each for each in named if each in defining] or unnamed or named or (v4 if len(documents) == 1 else [])


def _is_surely_epics(document: Document) -> bool:
    headings = (line.title for line in document.lines if line.level)
    if document.stories and document.called == "prd":
        is_map = any(map(_EPICS_HEADING.search, headings))
        return not document.requirements or (is_map and document.frontmatter.get("workflowType") != "prd")
    return document.called != "prd" and any(map(_EPICS_HEADING.search, headings))


def _backlogs(documents: Sequence[Document]) -> list[Document]:
    """Architecture documents name epics too, and a story's own file repeats a story of the epics."""
    likely = [each for each in documents if each.called != "other"]
    headed = [each for each in likely if any(epic.title for epic in each.epics)]
    with_stories = [each for each in headed if each.stories]
    unfinished = [each for each in likely if not each.stories and _is_called_epics(each)]
    found = with_stories or [each for each in likely if each.stories]
    found = [*found, *unfinished] or [each for each in headed if each.called != "prd"]
    return [each for each in documents if each in found]


def _is_called_epics(document: Document) -> bool:
    name = PurePosixPath(document.name).name.lower()
    is_named = "epics" in name or (name.startswith("epic") and "context" not in name)
    return name.startswith(("epics.", "epics-and")) or (is_named and bool(document.epics)) or _is_surely_epics(document)


def _whole_first(documents: list[Document]) -> list[Document]:
    """Sharding leaves the original behind, and BMAD then reads the original."""
    names = {each.name.lower() for each in documents}
    return [each for each in documents if f"{each.name.lower()}.md" not in names]


def _ticket(document: Document) -> str:
    folders = reversed(PurePosixPath(document.name).parent.parts)
    return document.ticket or next(filter(_TICKET.fullmatch, folders), "")


def _is_for_another_ticket(prd: Document, backlog: Document) -> bool:
    """A folder such as PRD-1 only looks like a ticket's, so a folder's name counts within one Jira project."""
    one, other = _ticket(prd), _ticket(backlog)
    return one != other and (bool(prd.ticket and backlog.ticket) or one.partition("-")[0] == other.partition("-")[0])


def _prd_of(backlog: Document, prds: Sequence[Document]) -> Document | None:
    inputs, folder = backlog.inputs, posixpath.dirname(backlog.name)
    clues: list[Callable[[Document], int]] = [
        lambda prd: max((_shared_ending(each, name) for each in inputs for name in (prd.name, *prd.parts)), default=0),
        lambda prd: _ticket(prd) == _ticket(backlog),
        lambda prd: posixpath.dirname(prd.name) == folder,
        lambda prd: _subject(prd.name) == _subject(backlog.name),
    ]
    for clue in clues:
        best = max(map(clue, prds), default=0)
        prds = [prd for prd in prds if clue(prd) == best]
    return prds[0] if len(prds) == 1 else None


def _shared_ending(one: str, other: str) -> int:
    return len(posixpath.commonprefix([PurePosixPath(path.lower()).parts[::-1] for path in (one, other)]))


def _subject(name: str) -> set[str]:
    """`billing`, for both prd-billing.md and billing-epics.md."""
    words = re.findall(r"[^\W_]+", PurePosixPath(name).name.lower())
    return set(words) - {"prd", "epic", "epics", "and", "stories", "md"}


def _joined(backlogs: Sequence[Document]) -> list[Document]:
    """Files that go on from each other are one backlog. Those that reuse story numbers are rivals."""
    joined: list[tuple[set[tuple[str, str]], list[Document]]] = []
    for backlog in backlogs:
        ids = {(epic.id, story.id) for epic in backlog.epics for story in epic.stories}
        group = next((group for group in joined if not ids & group[0]), None)
        if group is None:
            joined.append(group := (set(), []))
        group[0].update(ids)
        group[1].append(backlog)
    return [
        Document(group[0].name, {name: text for each in group for name, text in each.parts.items()})
        for _, group in joined
    ]
