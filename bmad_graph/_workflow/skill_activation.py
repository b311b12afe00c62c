"""Removes from a workflow's text the activation that code does: resolving settings, loading facts, greeting."""

import re

from bmad_graph._workflow.skill_prose import heading, lines_of, sentences, split_marker, tidy

ACTIVATION = re.compile(r"(on )?activation( sequence| steps)?|initiali[sz]ation( sequence)?", re.IGNORECASE)

# Wherever one of these stands, the rest of its line is about it too.
_HOOK = re.compile(r"workflow\.(?:on_complete|activation_steps_\w+)|resolve_customization\.py --")
_CONVENTION = re.compile(r"\{workflow\.(?:<\w+>|\*)\}|\{(?:project-root|skill-root|skill-name)\}`(?:-prefixed| [→ri])")
_SETTING_UP = re.compile(
    r"resolve_\w+\.py|customize\.toml|custom/\S+\.toml|\bconfig(?:\.user)?\.(?:yaml|toml)|main_config"
    r"|activation_steps_|persistent_facts|external_sources|`file:`|facts verbatim|\bgreet|merged JSON"
    r"|activation (?:is complete|steps have)|script fails|missing (?:file is skipped|keys)|scalars override"
    r"|neutral defaults|named tool is unavailable|in order before|^\W*resolve `\{|^use `\{\w+\}` for"
    r"|^(?:`\w+`,? ?)+(?:as .{0,40}date\w*|\(system.{0,20})?$"
    r"|^\*\*(?:resolve|load (?:config|persistent)|run \w+ steps)[^*]*\*\*$",
    re.IGNORECASE,
)
_SETTING_UP_TITLE = re.compile(r"\bgreet|workflow block|(?:pre|ap)pend steps|persistent facts", re.IGNORECASE)


def without_activation(text: str) -> str:
    """What is about the work itself stays, even where it stands among the activation steps."""
    kept = []
    activation = skipped = 0  # The levels of the headings that opened them.
    for line, fenced in lines_of(text):
        if not fenced and (found := heading(line)):
            level, title = found
            activation, skipped = (opened if level > opened else 0 for opened in (activation, skipped))
            if activation and not skipped and _SETTING_UP_TITLE.search(title):
                skipped = level
            elif ACTIVATION.fullmatch(title):
                activation = level
        if skipped:
            continue
        remainder = line if fenced or heading(line) else _remainder(line, activating=bool(activation))
        if remainder or not line:
            kept.append(remainder)
    shorter = "\n".join(kept)
    return text if shorter == text else tidy(shorter)


def without_conventions(text: str) -> str:
    """Without the list items that explain how paths and settings resolve, since they all have been."""
    kept = [line for line in text.split("\n") if not (split_marker(line)[0].strip() and _CONVENTION.search(line))]
    return "\n".join(kept)


def _remainder(line: str, *, activating: bool) -> str:
    marker, rest = split_marker(line)
    if not activating and not _HOOK.search(rest):
        return line
    if rest.startswith("<"):  # Half a tag would be worse than none.
        return "" if _HOOK.search(rest) else line
    kept = []
    for sentence in sentences(rest):
        if _HOOK.search(sentence) and not activating:
            break
        if not (activating and _SETTING_UP.search(sentence)):
            kept.append(sentence)
    return marker + " ".join(kept) if kept else ""
