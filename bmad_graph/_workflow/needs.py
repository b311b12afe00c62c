"""What a workflow expects of its host, judged by the wording of its instructions."""

import re
from collections.abc import Mapping
from typing import Literal

# Texts are searched in lower case for patterns that open with plain letters, which is many times quicker.
_ORDER = re.compile(r"(?:^|<action[^<>]{0,200}>)[ \t]*+(?:[-*]|\d+\.)?[ \t*]*+$")
_COMMAND = re.compile(r"(?:`|^[ \t]*+)$")
_EDITING = ("write", "edit", "modify", "change")
_OUT_OF_SCOPE = [
    ("edits source code", _ORDER, r"implement (?:the|each|all|this) (?:tasks?|changes?|fix\w*|story|intent|spec)\b"),
    *(("edits source code", _ORDER, rf"{verb} (?:the )?(?:source )?code\b(?! of)") for verb in _EDITING),
    ("needs a shell", _COMMAND, r"git (?:diff|add|commit|rev-parse|checkout|push|stash)\b"),
    ("needs a shell", _ORDER, r"run (?:the |all )*tests\b"),
]
_WEB = re.compile(r"web[ -]?(?:search|research|brows)\w*|search(?:es|ing)? the web|internet access")
_REQUIRED_AFTER = re.compile(r"\W{1,4}(?:is |are )?(?:required|mandatory|essential)\b")
_REQUIRED_BEFORE = re.compile(r"\b(?:requires|cannot \w+ without) $")
_SUBAGENT = re.compile(r"sub-?(?:agent|process)(?:e?s)?\b")
_LOOK_BACK = 300


def out_of_scope(texts: Mapping[str, str]) -> str | None:
    """Why a workflow that edits source or needs a shell cannot run. `texts` are its steps, by id."""
    lowered = {name: text.lower() for name, text in texts.items()}
    for what, opening, wording in _OUT_OF_SCOPE:
        for name, text in lowered.items():
            if any(opening.search(_lead(match)) for match in re.finditer(wording, text)):
                return beyond_documents(f"{what} ({name})")
    return None


def beyond_documents(what: str) -> str:
    return f"It {what}, and bmad-graph only writes documents. Run it in your IDE."


def web_need(lowered: str) -> Literal["unused", "useful", "essential"]:
    uses = list(_WEB.finditer(lowered)) if "web" in lowered or "internet" in lowered else []
    if any(_REQUIRED_AFTER.match(use.string, use.end()) or _REQUIRED_BEFORE.search(_lead(use)) for use in uses):
        return "essential"
    return "useful" if uses else "unused"


def uses_subagents(lowered: str) -> bool:
    return bool(_SUBAGENT.search(lowered))


def _lead(match: re.Match[str]) -> str:
    """What precedes the match on its line."""
    return match.string[max(0, match.start() - _LOOK_BACK) : match.start()].rpartition("\n")[2]
