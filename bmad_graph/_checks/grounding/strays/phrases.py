"""The English that says a word is no existing table or column. What it leaves out is warned of, so it stays narrow."""

import re

from bmad_graph._checks.grounding import cues

_THING = (
    r"job|task|DAG|test|script|notebook|model|macro|secret|scope|role|group|principal|user|mode|state|status|tag|label"
    r"|rule|check|expectation|constraint|index|step|stage|service|cluster|warehouse|branch|widget|pipeline|workflow"
    r"|endpoint|alert|metric|KPI|gauge|counter|dashboard|CTE|alias|topic|queue|setting|option|function|method|module"
    r"|package|library|class|permission|privilege|logger|variable|var|parameter|param|argument|fixture|helper"
    r"|decorator|entry point|target|environment|volume|folder|directory|channel|UDF|command|policy|strategy|repo"
    r"|repository|bundle|feature flag|config key|catalog|schema|profile|experiment|app|engine|format|header"
)
_MAKES = r"output|emit|return|produce|compute|derive|calculate|expose|define|implement|raise|deploy|(?:re)?run|pass"
_CALLED_BEFORE = re.compile(
    rf"\b(?:(?:{_THING}|value|reason|type|outcome|output)(?:e?s)?(?: are| is|:|,|(?<!s) of| such as)?"
    rf"|(?:{_MAKES})(?:e?s)?|called|named|tagged|(?:[a-z]+(?:ed|ing)|known|it|runs?) as(?! an? )|accepts|one of"
    r"|temp(?:orary)? view|calls?|calling|imports?|defaults? (?:to|is)|set to|becomes?"
    r"|(?:marks? (?:it|them)|(?:is|are|be) marked)|(?:grant(?:s|ed)?|access)\b[^.;|]{0,60} to|owned by|pages?|to give"
    r"|extends? \S+ with|new (?:column|field)s?,|(?<=` )lacks?|table lacks)\**(?: (?:an?|the|either))? \**$"
    # After most nouns, as in "the policy (`policy_id`)", a bracket holds their column.
    r"|\b(?:(?:job|task|DAG|test|function|parameter|setting|CTE|topic|metric|helper|macro)s?|values) \(\**$",
    re.IGNORECASE,
)
_NO_NOUN = re.compile(
    r"(?:^|[.:,\]*-] |\b(?:should|must|to|we|will|can|then|and|also|it|that|which) )"
    r"(?:check|test|group|index|tag|label|format|profile|target|stage)s? (?:the )?\**$",
    re.IGNORECASE,
)
_A_VALUE = re.compile(
    r"(?:`(?: column| field)?(?:,? which)? (?:is|are|be|in \()(?: not| still| now)?(?: either)? ?"
    r"|\ban? `\w+` of |`\w+`(?: \(|: ))\**$"
)
_CALLED_AFTER = re.compile(
    r"\** (?:(?!(?:and|or|in|of|for|to|the|an?|is|are|per|by|on|at|from|with|as|[a-z]+s)\b)[A-Za-z]+ )?"
    rf"(?:{_THING}|event(?! (?:time|date))|cookie|trigger|resource|claim|JSON key)\b(?!-)"
    rf"|\** (?:(?:{_THING})s|rows|records)\b"
    r"| (?:in|from) `?[\w./-]+\.(?:py|scala|ya?ml|toml|json)\b| \((?:default|optional|(?:both|all) new)\b"
)
_ACTS = re.compile(
    r"\** (?:runs|reads|writes|returns|calls|fails|finishes|succeeds|completes|starts|loads|builds|raises|sends"
    r"|can (?:read|query|write))\b"
)
_A_VERB = re.compile(r"\** (?:are|were|must|should|can|will|[a-z]+s(?<! as)(?<!less)|[=<>]+) ")
_NO_SUBJECT = re.compile(r"\b(?:in|from|of|on|with|by|null|missing|empty) \**$")
# "The new `status`" is as likely a new value, and "a new `status` mapping" a new mapping.
_THE_NEW = re.compile(r"\bthe new \**$", re.IGNORECASE)
_QUALIFIES_A_NOUN = re.compile(r"\** (?!(?:in|on|to|for|and)\b)[a-z]")
_A_COLUMN = re.compile(r"\** (?:column|field)")
_IS_NULL = re.compile(r"(?<!`)(?<!table) has no (?:\w+ )?\**$")
_ADDED_TO_A_RESULT = re.compile(
    r"\** to the (?:\w+ )?(?:total|sum|join|key|filter|query|select|group|report|export)", re.I
)
_MADE_UNDER = re.compile(
    rf"(?:\w+ )?(?:{_THING}|value|default|writer|written by)s?(?: name| key| id)?|(?:target|output|new)(?! table).*"
)


def is_not_there(before: str, after: str) -> bool:
    """The text says to add it, or that it does not exist."""
    if cues.is_denied(before, after):
        return not _IS_NULL.search(before)
    if not _A_COLUMN.match(after) and (
        _THE_NEW.search(before) or (before.endswith("new ") and _QUALIFIES_A_NOUN.match(after))
    ):
        return False
    return cues.is_added(before, after) and not _ADDED_TO_A_RESULT.match(after) and not before.endswith(" not add ")


def starts_a_clause(before: str, after: str) -> bool:
    """Of a list's last word, as in "`job` is `load` and `status` is `ok`"."""
    return bool(_A_VALUE.search(before) and _A_VERB.match(after))


def is_something_else(before: str, after: str, title: str) -> bool:
    """`title` is that of its cell, in a row."""
    if _fills_a_cell(before, after):
        return bool(_MADE_UNDER.fullmatch(title))
    is_called = _CALLED_BEFORE.search(before) and not _NO_NOUN.search(before)
    acts = _ACTS.match(after) and not _NO_SUBJECT.search(before)
    return bool(acts or _CALLED_AFTER.match(after) or is_called or _A_VALUE.search(before))


def _fills_a_cell(before: str, after: str) -> bool:
    return before.rstrip(" *").endswith("|") and after.lstrip(" *").startswith("|")
