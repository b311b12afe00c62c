"""What a workflow expects of its host, judged by the wording of its instructions."""

import re
from collections.abc import Mapping
from typing import Literal


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


_ORDER = r"(?:^|<action[^<>\n]{0,200}>)[ \t]*+(?:[-*]|\d+\.)?[ \t*]*+"
_OUT_OF_SCOPE = {
    "edits source code": _words(
        _ORDER + r"(?:implement (?:the|each|all|this) (?:tasks?|changes?|fix\w*|story|intent|spec)\b"
        r"|(?:write|edit|modify|change) (?:the )?(?:source )?code\b(?! of))"
    ),
    "needs a shell": _words(
        rf"(?:`|^[ \t]*)git (?:diff|add|commit|rev-parse|checkout|push|stash)\b|{_ORDER}run (?:the |all )*tests\b"
    ),
}
_WEB = r"(?:web[ -]?(?:search|research|brows)\w*|search(?:es|ing)? the web|internet access)"
_WEB_USED = _words(rf"\b{_WEB}")
_WEB_ESSENTIAL = _words(
    rf"\b{_WEB}\W{{1,4}}(?:is |are )?(?:required|mandatory|essential)\b|\b(?:requires|cannot \w+ without) {_WEB}"
)
_SUBAGENT = _words(r"\bsub-?(?:agent|process)(?:e?s)?\b")


def out_of_scope(texts: Mapping[str, str]) -> str | None:
    """Why a workflow that edits source or needs a shell cannot run. `texts` are its steps, by id."""
    for what, wording in _OUT_OF_SCOPE.items():
        for name, text in texts.items():
            if wording.search(text):
                return f"It {what} ({name}), and bmad-graph only writes documents. Run it in your IDE."
    return None


def web_need(text: str) -> Literal["unused", "useful", "essential"]:
    if _WEB_ESSENTIAL.search(text):
        return "essential"
    return "useful" if _WEB_USED.search(text) else "unused"


def uses_subagents(text: str) -> bool:
    return bool(_SUBAGENT.search(text))
