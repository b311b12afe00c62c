"""Which issue is which story's. Numbers alone won't do: removing one story renumbers those after it."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from bmad_graph._jira.export.issues import Exported, title_digest
from bmad_graph._jira.export.source import Item

LEAST_LIKENESS = 0.7
SAME_NUMBER_BONUS = 0.3

_WORD = re.compile(r"[^\W\u2e80-\uffff]+|\w")  # Chinese and Japanese have no spaces, so each sign counts as a word.

_Phrases = set[tuple[str, str]]


def match(items: Sequence[Item], issues: Sequence[Exported], text_of: Callable[[Item], str]) -> dict[Item, Exported]:
    """By number and title, then by title, then by wording. Of equally good issues, the earlier wins."""
    theirs = {issue: _phrases(f"{issue.summary} {issue.text}") for issue in issues}
    ranked = []
    for item in items:
        title, ours = title_digest(item), _phrases(f"{item.summary} {text_of(item)}")
        for issue in (issue for issue in issues if issue.kind == item.kind):
            same_number, same_title = issue.id == item.id, issue.title_digest == title
            likeness = 2 * len(ours & theirs[issue]) / (len(ours) + len(theirs[issue]) or 1)
            likeness += SAME_NUMBER_BONUS * same_number
            # An epic has too few words to go by, and an issue that was rewritten in Jira has other people's.
            goes_by_number = issue.current is not None and (item.kind == "epic" or issue.current != issue.written)
            if same_title or likeness >= LEAST_LIKENESS or (same_number and goes_by_number):
                is_exact = same_number and same_title
                ranked.append(
                    ((not is_exact, not same_title, issue.current is None, 0 if is_exact else -likeness), item, issue)
                )
    pairs: dict[Item, Exported] = {}
    taken: set[Exported] = set()
    for _, item, issue in sorted(ranked, key=lambda each: each[0]):
        if item not in pairs and issue not in taken:
            pairs[item] = issue
            taken.add(issue)
    return pairs


def _phrases(text: str) -> _Phrases:
    return set(pairwise(_WORD.findall(text.casefold())))
