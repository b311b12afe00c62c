"""Fingerprints that a document keeps of what it was made from, so that a later change shows."""

import re
import unicodedata

from bmad_graph._documents.lines import LIST_MARK, blank_frontmatter
from bmad_graph._documents.marks import digest_of
from bmad_graph._documents.requirements import Requirement, read_requirements

# Words, figures, and the signs that change what a figure means.
_MEANING = re.compile(r"(?:(?<![\w-])-)?\d+(?:[.,]\d+)*|[^\W\d_]+|[<>≤≥=≠%$€£¥+]")


def requirement_digests(prd: str) -> dict[str, str]:
    """By id, as the PRD spells it. Layout, emphasis, punctuation and letter case don't count."""
    return {requirement.id: requirement_digest(requirement) for requirement in read_requirements(prd)}


def requirement_digest(requirement: Requirement) -> str:
    details = [
        LIST_MARK.sub(" ", line, count=1) if LIST_MARK.match(line) else line for line in requirement.details.split("\n")
    ]
    wording = " ".join([requirement.text, *details])
    return digest_of(" ".join([requirement.standing, *_MEANING.findall(wording.casefold())]))


def body_digest(text: str) -> str:
    """Frontmatter and white space don't count."""
    return digest_of("".join(unicodedata.normalize("NFC", blank_frontmatter(text)).split()))
