"""The values that belong to one run: its date, and the blanks in its document's name."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime

from bmad_graph._documents.sprint import epic_in_question, requested_story, story_statuses
from bmad_graph._errors import InputError
from bmad_graph._text.variables import fill, variable_names
from bmad_graph._workflow.model import Workflow

_SMALL_WORDS = re.compile(r"\b(a|an|and|are|for|in|is|of|on|our|so|that|the|to|we|with)\b")
_STORY = re.compile(r"story_?(key|id|num|number)")
_EPIC = re.compile(r"epic_?(id|num|number)|[nN]")


def run_variables(workflow: Workflow, request: str, now: datetime, read: Callable[[str], str] | None) -> dict[str, str]:
    """`read` gives the text of the project's document that matches a glob. Without it, no story is looked for."""
    variables = {"date": f"{now:%Y-%m-%d}", "time": f"{now:%H%M}", "timestamp": f"{now:%Y-%m-%d-%H%M}"}
    pattern = f"{workflow.output.workspace}/{workflow.output.name}" if workflow.output else ""
    blanks = [name for name in variable_names(pattern) if name not in workflow.variables | variables]
    if read and any(_STORY.fullmatch(name) or _EPIC.fullmatch(name) for name in blanks):
        statuses = story_statuses(read("sprint-status.yaml"), read("*epic*.md"))
        is_story = any(map(_STORY.fullmatch, blanks))
        variables |= _story(workflow, request, statuses) if is_story else _epic(workflow, request, statuses, blanks)
    for name in blanks:
        variables.setdefault(name, "general" if name.endswith("type") else slug(request) or "untitled")
    return variables


def file_name(pattern: str, values: Mapping[str, str]) -> str:
    return fill(pattern, {key: re.sub(r"[^\w.-]+", "-", value).strip("-.") for key, value in values.items()})


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", _SMALL_WORDS.sub(" ", text[:500].lower()))[:6])[:48].strip("-")


def _story(workflow: Workflow, request: str, statuses: dict[str, str]) -> dict[str, str]:
    key = requested_story(request, statuses) or next((k for k, status in statuses.items() if status == "backlog"), None)
    if key is None:
        cause = "no story is in the sprint's backlog" if statuses else "there are no epics and no sprint-status.yaml"
        raise InputError(
            "missing_input",
            f'{workflow.name} needs a story, and {cause}. Plan some, or name one in the brief, as in "story 1.2".',
        )
    epic, story = key.split("-")[:2]
    if statuses and key not in statuses:
        known = [".".join(each.split("-")[:2]) for each in statuses]
        near = [each for each in known if each.startswith(f"{epic}.")] or known
        raise InputError(
            "missing_input",
            f"There is no story {epic}.{story}. Add it to the plan, or name one of {', '.join(near[:20])}.",
        )
    return {"story_key": key, "story_id": f"{epic}.{story}", "epic_num": epic, "story_num": story}


def _epic(workflow: Workflow, request: str, statuses: dict[str, str], blanks: list[str]) -> dict[str, str]:
    number = epic_in_question(request, statuses)
    if number is None:
        raise InputError(
            "missing_input", f'{workflow.name} needs an epic, and found none. Name one in the brief, as in "epic 2".'
        )
    return dict.fromkeys(["epic_num", *filter(_EPIC.fullmatch, blanks)], number)
