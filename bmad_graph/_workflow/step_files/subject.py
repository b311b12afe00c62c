"""Step-file workflows that work on an existing document: they edit it, or write a report on it."""

import posixpath
import re

from bmad_graph._text.variables import VARIABLE
from bmad_graph._workflow.model import Output
from bmad_graph._workflow.step_files.modes import EDIT, VALIDATE

REPORT_NAME = "validation-report-{date}.md"

_PURPOSE = re.compile(
    r"(?:(?P<edit>edit|update|revise|modify)|validate)s?(?: (?:and|or) \w+)? "
    r"(?:an? existing|the existing|existing|an?) "
    r"(?P<noun>[\w-]+(?: [\w-]+){0,2}?)(?= (?:against|through|for|to|in|with|by|and|document)\b|[.,;:]|$)",
    re.IGNORECASE,
)
_NO_DOCUMENT = re.compile(r"\b(agent|workflow|module|skill|code)s?\b", re.IGNORECASE)


def stated_purpose(description: str) -> tuple[str, Output] | None:
    """The mode and the document of a description such as "Edit an existing PRD"."""
    if not (match := _PURPOSE.match(description.strip())):
        return None
    name = re.sub(r"(?<=[A-Z])s$|(?<=[^s]{3})s$", "", match["noun"]).lower().replace(" ", "-")
    return EDIT if match["edit"] else VALIDATE, Output(folder="planning_artifacts", name=f"{name}.md")


def work_on(document: Output, mode: str, progress_key: str | None) -> Output | None:
    """The output of editing or validating `document`. None where the subject is part of a pack, not a document."""
    stem, suffix = posixpath.splitext(posixpath.basename(document.name))
    words = re.findall(r"[^\W_]+", VARIABLE.sub(" ", stem))
    if not words or _NO_DOCUMENT.fullmatch(words[-1]):
        return None
    subject = f"*{'*'.join(words)}*{suffix}"
    if mode == EDIT:
        # The document's list of steps tells how it was created, and an edit leaves that alone.
        return Output(folder=document.folder, name=document.name, kind="edit", subject=subject, progress_key=None)
    return Output(folder=document.folder, name=REPORT_NAME, kind="report", subject=subject, progress_key=progress_key)
