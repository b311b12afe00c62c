"""Workflows that give no telltale order, yet whose work is on the pack or on a change to source code."""

import re

from bmad_graph._workflow.model import Workflow
from bmad_graph._workflow.needs import beyond_documents

_MAKING = re.compile(r"\b(?:creat|build|edit|modif|convert|maintain|scaffold|generat)(?:e?s?|ing|y|ies)\b")
_QUALIFIER = r"(?!(?:for|of|to|in|on|with|from|that|about|by|using|before|after|agent|workflow|module)\b)[\w-]+,? "
# The part must be the verb's own object: "a module brief" and "a plan for agents" are documents.
_A_PART = re.compile(
    rf",? (?:{_QUALIFIER}){{0,8}}\(?(?:agent|workflow|module)s?"
    r"(?=[.,;:)]|$| (?:with|using|while|through|for|from|that|and|or)\b| \()"
)
# Teams also plan agents and workflows of their own, which have nothing to do with the pack.
_OF_BMAD = re.compile(r"bmad (?:core |v\d )?(?:compliant|agent|workflow|module|standard|convention)")
_CHANGED_FILES = re.compile(r"(?:search|each|every|review(?: the| all)?) changed files?\b")
_LONGEST_DESCRIPTION = 600


def foreign_purpose(workflow: Workflow) -> str | None:
    """Why the workflow cannot run, if it builds BMAD's own parts, or goes through a diff and has no document."""
    description = " ".join(workflow.description[:_LONGEST_DESCRIPTION].lower().split())
    if (verb := _MAKING.search(description)) and _A_PART.match(description, verb.end()):
        texts = (description, workflow.entry_text, *(step.text for step in workflow.steps))
        if any(_OF_BMAD.search(text.lower()) for text in texts):
            return beyond_documents("builds or changes parts of a pack")
    for step in () if workflow.output else workflow.steps:
        if workflow.dialect != "skill" and _CHANGED_FILES.search(step.text.lower()):
            return beyond_documents(f"works on a change to source code (step {step.id.removeprefix('step-')})")
    return None
