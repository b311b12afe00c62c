"""Step files without the orders that the engine carries out itself: menus, progress, and loading the next file.

A line goes only if it speaks of those and of next to nothing else, so an unfamiliar word keeps it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from bmad_graph._workflow.model import END, Step, Workflow
from bmad_graph._workflow.prose import heading, joined, lines_of, tidy

_SIDE_TRIP = re.compile(r"advanced.elicitation|party.mode|\bA/P/C\b", re.IGNORECASE)
_MENU = re.compile(
    r"""\bA/P/C\b|\bmenus?\b|['"\[][APC]['"\]]|\bC \(Continue\)|\bC (is )?selected|(selects|chooses|IF) C\b""",
    re.IGNORECASE,
)
_MECHANICS = re.compile(
    r"steps?Completed|step.?files?|(next|future|this|any|skip) steps?|user (input|selection)|facilitat|collaborat"
    r"|communication.style|\bSTEP_FILE\b|frontmatter|\bprogress\b|numbered sections|your analysis"
    r"|entire file|sequence|persona\b",
    re.IGNORECASE,
)
_SIDE_TRIP_CHOSEN = re.compile(r"""[\s*-]*(IF|When) ['"]?[AP]\b""", re.IGNORECASE)
_MENU_TITLE = re.compile(r"(present|display|handle)\b.*\bmenu\b|menu handling|A/P/C", re.IGNORECASE)
_WRITES = re.compile(r"(?<!to )(?<!not )\b(append|write|save)\b.*\b(content|sections?|document)\b", re.IGNORECASE)
_OTHER_CHOICE = re.compile(r"""\[(?![APC]\])[A-Z\d]\]|\bIF ['"]?(?![APC]\b)[A-Z\d]\b""")
_DECORATION = re.compile(r"^(\s*(?:[-*]|\d+\.|#+) )(?:[\U0001f300-\U0001faff⚠⏸]\ufe0f? ?)+")
_WORD = re.compile(r"[^\W\d_]{3,}")


def lean(workflow: Workflow) -> Workflow:
    """A planner that wants a file whole can still read it."""
    if workflow.dialect != "step-files" or _SIDE_TRIP.search(workflow.name):
        return workflow
    steps = tuple(step.model_copy(update={"text": _lean_step(workflow, step)}) for step in workflow.steps)
    entry = _Trimmer(workflow, [workflow.first], "").trimmed(workflow.entry_text)
    return workflow.model_copy(update={"steps": steps, "entry_text": entry})


def _lean_step(workflow: Workflow, step: Step) -> str:
    ways = [way for way in step.successors if way == END or not workflow.step(way).continuation]
    titles = " ".join(workflow.step(way).title for way in (step.id, *ways) if way != END)
    text = _Trimmer(workflow, ways, titles).trimmed(step.text)
    # The one order to write may have stood in the menu.
    orders = [line for line in step.text.split("\n") if _WRITES.search(line)]
    return joined(text, *(orders[:1] if not _WRITES.search(text) else [])) or step.title


class _Trimmer:
    def __init__(self, workflow: Workflow, ways: Sequence[str], titles: str) -> None:
        self._steps = [step for step in workflow.steps if step.path]
        self._has_choice = len(ways) > 1
        # Where there is a choice of ways on, every mention of one matters.
        self._taken = {step.id for step in workflow.steps if step.continuation} | set(() if self._has_choice else ways)
        document = workflow.output.name if workflow.output else ""
        self._names = set(_WORD.findall(f"{titles} {workflow.name} {document}".lower()))
        roles = " ".join(line for line in workflow.entry_text.split("\n") if "role" in line.lower())
        self._role = set(_WORD.findall(roles.lower())) if titles else set()

    def trimmed(self, text: str) -> str:
        kept = []
        for title, lines in _parts(text):
            is_menu = self._is_plain_menu(title, lines)
            for line, is_fenced in lines:
                if is_fenced or (heading(line) and not is_menu):
                    kept.append(line if is_fenced else _DECORATION.sub(r"\1", line))
                elif line.strip() != "---" and not self._is_bookkeeping(line) and (not is_menu or _says_more(line)):
                    kept.append(_DECORATION.sub(r"\1", line))
        return tidy("\n".join(kept))

    def _is_plain_menu(self, title: str, lines: list[tuple[str, bool]]) -> bool:
        """A section that shows the work and offers only to continue, elicit or hold a party."""
        if self._has_choice or any(is_fenced or _OTHER_CHOICE.search(line) for line, is_fenced in lines):
            return False
        return bool(_MENU_TITLE.search(title) or (_SIDE_TRIP_CHOSEN.match(title) and _SIDE_TRIP.search(title)))

    def _is_bookkeeping(self, line: str) -> bool:
        if line.lstrip().startswith("|") or line.rstrip('*" ').endswith(":") or _OTHER_CHOICE.search(line):
            return False
        for step in self._steps if ".md" in line else ():
            if (name := PurePosixPath(step.path).name) in line:
                if step.id not in self._taken:
                    return False
                line = line.replace(step.path, " STEP_FILE ").replace(name, " STEP_FILE ")
        if _SIDE_TRIP_CHOSEN.match(line) and _SIDE_TRIP.search(line):
            return True
        is_menu = _MENU.search(line)
        if (is_menu and self._has_choice) or not (is_menu or _MECHANICS.search(line)):
            return False
        words = _WORD.findall(re.sub(r"\S*\{[\w-]+\}\S*|STEP_FILE|step-\d\S*", " ", line).lower())
        # Elsewhere a step's title is content, as in "write no summary yet: that is the next step".
        is_a_signpost = is_menu or "STEP_FILE" in line or "progress" in words or "stepscompleted" in words
        unfamiliar = set(words) - _vocabulary() - (self._names if is_a_signpost else set())
        unfamiliar -= self._role if "facilitator" in words or "facilitation" in words else set()
        # What is to be saved in frontmatter may be said in one word.
        sets_a_key = "frontmatter" in words and "stepscompleted" not in words
        return len(unfamiliar) <= (2 if is_menu and not sets_a_key else 0)


def _says_more(line: str) -> bool:
    """In a menu: a question of substance, or something to be saved."""
    is_closing_question = re.search(r"would you like to do|ready to|proceed|continue", line, re.IGNORECASE)
    return not _SIDE_TRIP.search(line) and ("frontmatter" in line or ("?" in line and not is_closing_question))


def _parts(text: str) -> Iterator[tuple[str, list[tuple[str, bool]]]]:
    """Each heading's title, and its own lines with whether they are code."""
    title = ""
    lines: list[tuple[str, bool]] = []
    for line, is_fenced in lines_of(text):
        if not is_fenced and (found := heading(line)):
            yield title, lines
            title, lines = found[1] if found[0] > 1 else "", []
        lines.append((line, is_fenced))
    yield title, lines


@cache
def _vocabulary() -> set[str]:
    return set(Path(__file__).with_name("bookkeeping-words.txt").read_text(encoding="utf-8").split())
