"""Finding what earlier exports made, although a search misses the newest issues."""

from collections.abc import Iterable, Sequence
from itertools import islice

from bmad_graph._errors import InputError
from bmad_graph._jira.client import Jira
from bmad_graph._jira.export.issues import COMMON_LABEL, Exported, Form, missing, title_digest
from bmad_graph._jira.export.ledger import Entries, Ledger
from bmad_graph._jira.export.source import Item

LONGEST_GAP = 50
"""Deleted and hidden issues leave gaps among a project's keys."""
MAX_KEYS_TRIED = 300
MAX_EPICS_COMPARED = 1_000


def earlier_issues(jira: Jira, form: Form, ledger: Ledger, entries: Entries) -> list[Exported]:
    """Those of the ledger first, then oldest first, so that an original wins over its clone."""
    found: dict[str, Exported] = {}

    def look_at(key: str) -> bool:
        ledger.hold()
        issue, entry = jira.issue(key, form.fields_to_read), entries.issues.get(key)
        if exported := form.read(issue, entry) if issue else missing(key, entry):
            found.setdefault(exported.key, exported)
        return issue is not None

    labelled = [str(each.get("key")) for each in jira.search({"project": form.project, "labels": form.label}, ["key"])]
    keys = dict.fromkeys([*entries.issues, *reversed(labelled)])
    for key in keys:
        look_at(key)
    if entries.creating_above is not None:
        # An export was cut off while creating. Jira hands out keys in order, so its issues are among the next ones.
        gap = 0
        for number in range(entries.creating_above + 1, entries.creating_above + 1 + MAX_KEYS_TRIED):
            key = f"{form.project}-{number}"
            gap = 0 if key in keys or look_at(key) else gap + 1
            if gap == LONGEST_GAP:
                break
    return list(found.values())


def highest_number(jira: Jira, project: str, known: Iterable[str]) -> int:
    newest = [str(each.get("key")) for each in islice(jira.search({"project": project}, ["key"]), 1)]
    parts = (key.rpartition("-") for key in (*newest, *known))
    return max((int(number) for prefix, _, number in parts if prefix == project and number.isdigit()), default=0)


def require_new_backlog(jira: Jira, form: Form, items: Sequence[Item]) -> None:
    """A document that gains a ticket or a new title gets another label, and would be exported all over again."""
    kind = "epic" if any(item.kind == "epic" for item in items) else "story"
    summaries = {item.summary for item in items if item.kind == kind}
    where = {"project": form.project, "labels": COMMON_LABEL, "issuetype": form.type_ids[kind]}
    alike: dict[str, set[str]] = {}
    for issue in islice(jira.search(where, ["summary", "labels"]), MAX_EPICS_COMPARED):
        fields = issue.get("fields") or {}
        for label in set(fields.get("labels") or []) - {COMMON_LABEL, form.label}:
            alike.setdefault(label, set()).update({str(fields.get("summary"))} & summaries)
    # People add labels of their own, and ours mostly begin in one way.
    for label in sorted(alike, key=lambda label: (not label.startswith("bmad-"), label)):
        if len(alike[label]) * 2 > len(summaries):
            raise InputError(
                "exported_before",
                f"{form.project} has this backlog already, labelled {label}. Pass --label {label} to update those "
                f"issues, or --label {form.label} to create new ones.",
            )


def require_own_backlog(form: Form, items: Sequence[Item], earlier: Sequence[Exported]) -> None:
    """A label that comes from a title such as "Epics" may be another team's too."""
    ours, theirs = {title_digest(item) for item in items}, {issue.title_digest for issue in earlier}
    if len(ours & theirs) * 2 < min(len(ours), len(theirs)):
        raise InputError(
            "label_taken",
            f"The issues labelled {form.label} in {form.project} look like another backlog's. Give this one a --label "
            f"of its own, or pass --label {form.label} to update them.",
        )
