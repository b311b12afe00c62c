"""The dotted names and paths in a Markdown text, with what the text around each says of it. No lookups."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from bmad_graph._documents.sections import fenced_blocks
from bmad_graph._text.frontmatter import parse_page

MAX_NAME_CHARACTERS = 400

Setting = Literal["prose", "span", "sql", "code"]

_TOKEN = re.compile(r"[\w./@$%{}~+-]+(?:(?<=[_.])[*<][\w./<>*-]*)?")
_DOTTED = re.compile(r"[^\W\d][\w-]*(?:\.\w[\w-]*)+")
_PATH = re.compile(r"(?:\./)?\.?\w[\w.+-]*(?:/[\w.+-]+)*/?")
_SKIPPED = re.compile(r"\b[a-z][a-z\d+]{1,15}:(?://|/)[^\s`)|]+|(?<=\]\()[^\s)]+(?=\))")
_QUOTED_PART = re.compile(r"(?<=\w)(?:[`\"]\.[`\"]|\]\.\[)(?=\w)")
_NEW = re.compile(r"(?::[\d-]+)?[`*_\"'\]]{0,4} ?[*_]{0,2}\(new\b[^()]{0,60}\)", re.IGNORECASE)
_CREATED = re.compile(r"\bcreate\b[a-z ]{0,30}\b(?:table|view|schema)(?: if not exists)? +[`\"]?$", re.IGNORECASE)
_DENIED_AFTER = re.compile(
    r"[`*\"]{0,3},? (?:which )?(?:does not (?:yet )?exist|doesn.t exist|no longer exists"
    r"|(?:is|was) not (?:found|in the catalog)|(?:was|has been) dropped)"
)
_DENIED_BEFORE = re.compile(r"\b(?:there is|found|has) no (?:\w+ )?[`*\"]{0,3}$", re.IGNORECASE)
_READ_IN_SQL = re.compile(r"(?<!distinct )\b(?:from|join|into|update) +[`\"]?$", re.IGNORECASE)
_FROM_IN_A_CALL = re.compile(r"\b(?:extract|trim|substring|overlay) ?\([^()]*$", re.IGNORECASE)
_TABLE_BEFORE = re.compile(r"\b(?:[Tt]ables?:?|FROM|JOIN|table\() ?[`*\"']{0,3}$")
_TABLE_AFTER = re.compile(r"[`*]{0,3} table\b")
_NOT_AN_ALIAS = (
    "as|on|using|where|join|left|right|inner|outer|full|cross|natural|group|order|having|limit|union|set|values|select"
)
_ALIAS = re.compile(rf"(?:\b(?:from|join)\s+([\w.`\"]+)\s|\))\s*(?:as\s+)?(?!(?:{_NOT_AN_ALIAS})\b)(\w+)", re.I)
_NEARBY = 80


@dataclass(frozen=True)
class Mention:
    name: str
    line: int
    start: int
    end: int
    setting: Setting
    is_new: bool = False
    is_denied: bool = False
    """The text says that it does not exist."""
    is_call: bool = False
    is_quoted: bool = False
    is_called_a_table: bool = False


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    mentions: list[Mention]
    """Dotted names, paths, and the single words that stand in code spans or are marked as new."""
    aliases: dict[str, str] = field(default_factory=dict)
    """In SQL, the table that each alias stands for. A subquery's has none."""


def read_lines(markdown: str) -> Iterator[Line]:
    """Lines are numbered as in the file, frontmatter included."""
    body = parse_page(markdown).body
    offset = markdown.count("\n", 0, markdown.rfind(body)) if body else 0
    lines = _without_comments(body).split("\n")
    fences: dict[int, tuple[Setting, dict[str, str]]] = {}
    for span, language in fenced_blocks(body):
        code = "\n".join(lines[span.start : span.stop])
        is_sql = "sql" in language or (not language and bool(re.search(r"^\s*(SELECT|WITH|CREATE)\b", code, re.M)))
        aliases = {alias.lower(): re.sub('[`"]', "", table) for table, alias in _ALIAS.findall(code)} if is_sql else {}
        fences |= dict.fromkeys(span, ("sql" if is_sql else "code", aliases))
    for index, written in enumerate(lines):
        setting, aliases = fences.get(index, ("prose", {}))
        text = _SKIPPED.sub(" ", _QUOTED_PART.sub(".", written.replace("\\_", "_").replace("\xa0", " ")))
        yield Line(index + offset + 1, text, list(_mentions(text, index + offset + 1, setting)), aliases)


def is_dotted(name: str) -> bool:
    return bool(_DOTTED.fullmatch(name))


def _without_comments(body: str) -> str:
    first, *pieces = body.split("<!--")
    ends = (piece.partition("-->") for piece in pieces)
    return first + "".join("\n" * inside.count("\n") + rest if end else inside for inside, end, rest in ends)


def _mentions(text: str, number: int, setting: Setting) -> Iterator[Mention]:
    in_span, position = False, 0
    if setting == "prose":
        text = re.sub(r"(?<=\w)\\(?=\w)", "/", text)
    for token in _TOKEN.finditer(text):
        in_span ^= len(re.findall("`+", text[position : token.start()])) % 2 == 1
        position = token.end()
        here: Setting = "span" if in_span and setting == "prose" else setting
        name = _trimmed(token[0], is_prose=here == "prose")
        if len(name) > MAX_NAME_CHARACTERS or not _PATH.fullmatch(name):
            continue
        start = token.start() + token[0].index(name)
        end = start + len(name)
        before, after = text[max(start - _NEARBY, 0) : start], text[end : end + _NEARBY]
        is_new = bool(_NEW.match(after)) or ("." in name and bool(_CREATED.search(before)))
        if "." in name or "/" in name or is_new or (here == "span" and before[-1:] == after[:1] == "`"):
            yield Mention(
                name,
                number,
                start,
                end,
                here,
                is_new=is_new,
                is_denied=bool(_DENIED_AFTER.match(after) or _DENIED_BEFORE.search(before)),
                is_call=after.startswith("("),
                is_quoted=before[-1:] in ("'", '"') or before.endswith(": "),
                is_called_a_table=_is_called_a_table(before, after, here),
            )


def _trimmed(token: str, *, is_prose: bool) -> str:
    name = token.rstrip(".-+")
    if is_prose and name.startswith("_") and name.endswith("_"):
        return name.strip("_").rstrip(".")
    return name.lstrip("-")


def _is_called_a_table(before: str, after: str, setting: Setting) -> bool:
    if setting == "sql":
        return bool(_READ_IN_SQL.search(before)) and not _FROM_IN_A_CALL.search(before)
    return bool(_TABLE_BEFORE.search(before) or (setting != "code" and _TABLE_AFTER.match(after)))
