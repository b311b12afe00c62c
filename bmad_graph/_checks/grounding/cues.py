"""What the English around a name says of it."""

import re
from typing import Literal

from bmad_graph._checks.grounding.ordinary import HAPPENING

Cue = Literal["table", "data", "other", ""]
"""It is called a table, is read or written like one, or is called something else, such as a topic."""

_OPENING = r"[`*\"']{0,3}$"
_CLOSING = r"[`*\"']{0,3}"

_BUILT = r"(?:table|view|column|field|schema|catalog|file|folder|directory|module|model|job|script|notebook|package)s?"
_NEW = re.compile(
    rf"(?::[\d-]+)?[`*_\"'\]]{{0,4}} ?[*_]{{0,2}}\((?:new(?:(?: \w+){{0,2}} {_BUILT})?|proposed|planned|to be created)"
    r"(?:(?:[,;:]| ?[\u2013\u2014]| - | (?:in|for|as of) )[^()]{0,60})?\)",
    re.IGNORECASE,
)
_CREATED = re.compile(
    r"\bcreate\b[a-z ]{0,30}\b(?:table|view|schema|function|volume)(?: if not exists)? +[`\"]?$", re.IGNORECASE
)
_ADDED_BEFORE = re.compile(
    r"(?:\b(?:add(?:s|ing)?|gains?|introduces?|will (?:also )?(?:have|get|hold|contain))"
    r"(?: (?:an?|the|two|three|new|nullable))*(?: (?:column|field)s?:?)?|\bnew(?: (?:column|field)s?:?)?"
    rf"|\brenam\w+ (?:column )?\S+ to) {_OPENING}",
    re.IGNORECASE,
)
_ADDED_AFTER = re.compile(
    rf"{_CLOSING}(?: column| field)?,? (?:\w+ )?(?:(?:will|to|must|should) be|is) (?:added|new)\b"
)
_DENIED_AFTER = re.compile(
    rf"{_CLOSING},? (?:which )?(?:does not (?:yet )?exist|doesn.t exist|no longer exists|(?:was|has been) dropped"
    r"|(?:is|was) not (?:in the catalog|found(?! (?:in|for|on) (?!the (?:catalog|warehouse|workspace|repo)))))"
)
_DENIED_BEFORE = re.compile(rf"\b(?:there is|found|has) no (?:\w+ )?{_OPENING}", re.IGNORECASE)

_READ_IN_SQL = re.compile(r"(?<!distinct )\b(?:from|join|into|update) +[`\"]?$", re.IGNORECASE)
_OTHER_IN_SQL = re.compile(r"\b(?:function|procedure|volume|mask|row filter) +[`\"]?$", re.IGNORECASE)
_FROM_IN_A_CALL = re.compile(r"\b(?:extract|trim|substring|overlay) ?\([^()]*$", re.IGNORECASE)
_TABLE_BEFORE = re.compile(rf"\b(?:[Tt]ables?:?\**|FROM|JOIN|table\() ?{_OPENING}")
_TABLE_AFTER = re.compile(r"[`*]{0,3} (?:\w+ )??(?<!the )(?<!a )(?<![^ ]s )table\b")
_DATA_BEFORE = re.compile(
    r"\b(?:reads?|quer(?:y|ies)|join(?:s|ed)?(?: \S+)?(?: to| with)?|ingests?|scans?|populates?|sources?:\**"
    r"|(?:data|rows|records|comes?|reads?|load(?:s|ed)?|pull(?:s|ed)?|sourced|extracted|selects?)(?: \S+){0,2} from"
    r"|(?:rows|records|events|data) (?:is|are) (?:appended to|inserted into)"
    r"|(?:writes?|written|lands?|load(?:s|ed)?|stored|merged?|rows|records) (?:to|into|in|of)) " + _OPENING,
    re.IGNORECASE,
)
_OTHER = (
    r"(?:topic|event|metric|queue|setting|flag|option|function|method|module|package|class|property|permission"
    r"|logger|variable|parameter|span|archive|file)s?"
)
_OTHER_BEFORE = re.compile(
    rf"\b(?:{_OTHER}(?:[:,]| called| named)?|calls?|calling|imports?|emits?|subscribes? to|(?:config|cache|i18n) key"
    r"|(?:[Tt]he|Airflow|Databricks) (?:job|task|DAG)|DAG|(?:job|task|workflow|role|group) (?:called|named)"
    rf"|(?:OAuth|API) scopes?) {_OPENING}",
    re.IGNORECASE,
)
# "`erp.log` events" are as likely a table's rows.
_OTHER_AFTER = re.compile(
    rf"{_CLOSING} (?:(?:Kafka )?{_OTHER.removesuffix('s?')}|(?:OAuth |API )?scope|DAG|in Airflow"
    r"|(?:from|on) (?:the )?(?:\w+ )?(?:classpath|disk|payload))\b(?! (?:data|rows|log|column|count))"
)
_EVENTS = re.compile(r"`?(?:(?:,|,? and|,? or) `[\w.]+`)* (?:events|topics)\b")


def cue(before: str, after: str, setting: str) -> Cue:
    if setting == "sql" and _OTHER_IN_SQL.search(before):
        return "other"
    if setting == "sql":
        return "table" if _READ_IN_SQL.search(before) and not _FROM_IN_A_CALL.search(before) else ""
    if _TABLE_BEFORE.search(before) or (setting != "code" and _TABLE_AFTER.match(after)):
        return "table"
    if setting == "code":
        return "other" if _OTHER_BEFORE.search(before) else ""
    if _OTHER_AFTER.match(after):
        return "other"
    return "data" if _DATA_BEFORE.search(before) else "other" if _OTHER_BEFORE.search(before) else ""


def cue_of_an_event(name: str, after: str) -> Cue:
    """`orders.created` is no column where the sentence goes on to speak of events."""
    return "other" if HAPPENING.fullmatch(name.rpartition(".")[2]) and _EVENTS.match(after) else ""


def cue_of_heading(title: str) -> Cue:
    """For the cells under `title` in a Markdown table."""
    if re.fullmatch(r"(?:\w+ )?tables?(?: name)?", title):
        return "table"
    return "other" if re.fullmatch(rf"(?:\w+ )?{_OTHER}(?: name)?", title) else ""


def is_new(name: str, before: str, after: str) -> bool:
    return bool(_NEW.match(after) or ("." in name and _CREATED.search(before)))


def is_added(before: str, after: str) -> bool:
    return bool(_ADDED_BEFORE.search(before) or _ADDED_AFTER.match(after))


def is_denied(before: str, after: str) -> bool:
    return bool(_DENIED_AFTER.match(after) or _DENIED_BEFORE.search(before))
