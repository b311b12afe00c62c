"""The closing section that lists a document's assumptions and open questions."""

import re
from collections.abc import Sequence

from bmad_graph._documents.sections import Section, chapters, parse_sections, without_code

TITLE = "Assumptions and Open Questions"

_TAG = re.compile(r"[*_]{0,3}\[ASSUMPTION(?::([^\[\]]*))?\](?!\()[*_]{0,3}:?", re.IGNORECASE)
_LIST_MARK = re.compile(r"^\s*(?:[-*+>]|\d+[.)])\s+(?:\[.\]\s+)?")
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+(?=[^a-z])")


def tagged_assumptions(body: str) -> list[str]:
    """Each statement tagged `[ASSUMPTION]`, with the section that it stands in."""
    found = []
    document = parse_sections(body)
    for section in (document, *document.walk()):
        title = _untagged(section.title)
        if _TAG.search(section.title):
            found.append(title)
        if _TAG.search(section.text):
            lines = zip(section.text.split("\n"), without_code(section.text).split("\n"), strict=True)
            statements = [each for line, prose in lines if _TAG.search(prose) for each in _statements(line)]
            found += [": ".join(filter(None, (title, statement))) for statement in statements]
    return list(dict.fromkeys(filter(None, found)))


def with_open_items(body: str, assumptions: Sequence[str], questions: Sequence[str]) -> str:
    """`body` with every item listed. What the section already holds is kept."""
    if not assumptions and not questions:
        return body
    document = parse_sections(body)
    closing = _child(chapters(document), 2, TITLE)
    listed = {_untagged(_LIST_MARK.sub("", line)) for line in closing.render().split("\n")}
    for title, items in (("Open Questions", questions), ("Assumptions", assumptions)):
        if unlisted := [item for item in dict.fromkeys(map(_untagged, items)) if item not in listed]:
            section = _child(closing.children, 3, title)
            section.text = section.text.rstrip() + "".join(f"\n- {item}" for item in unlisted)
    return document.render()


def _statements(line: str) -> list[str]:
    line = _LIST_MARK.sub("", line).strip()
    if line.startswith("|"):
        pieces = [" · ".join(cell.strip() for cell in line.strip("|").split("|") if cell.strip())]
    elif len(line) <= 240:
        pieces = [line]
    else:
        sentences = _SENTENCE_END.split(line)
        # A tag that follows a full stop may belong to the sentence before it.
        pieces = [
            " ".join(sentences[max(i - 1, 0) : i + 1]) if _TAG.match(sentence) else sentence
            for i, sentence in enumerate(sentences)
            if _TAG.search(sentence)
        ]
    return [_untagged(piece) for piece in pieces]


def _untagged(text: str) -> str:
    """On one line, so that it stays one item of a list."""
    return re.sub(r" (?=[.,;](?: |$))", "", " ".join(_TAG.sub(lambda tag: tag[1] or "", text).split()))


def _child(siblings: list[Section], level: int, title: str) -> Section:
    wanted = Section(level, title)
    if known := [section for section in siblings if section.key == wanted.key]:
        return known[0]
    siblings.append(wanted)
    return wanted
