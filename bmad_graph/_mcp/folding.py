"""Leaving out of a prompt what the assistant has read in the one before."""

import re
from itertools import groupby

from bmad_graph._mcp.wording import say

MIN_FOLDED_CHARACTERS = 80

# The engine escapes these tags inside data, so each match is one of its own blocks.
_BLOCK = re.compile(r"^(<(brief|input|document|evidence|notes)\b[^\n]*>)\n(.*?)\n(</\2>)$", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(r"^(?=#{1,6} )", re.MULTILINE)


def fold(text: str, before: str) -> str:
    """`text`, with a mark for each block, and each section of a document, that `before` holds unchanged."""
    known = {(block[1], part.strip()) for block in _BLOCK.finditer(before) for part in _parts(block)}

    def folded(block: re.Match[str]) -> str:
        start, mark, end = block[1], say("as_before"), block[4]
        if block[2] != "document":
            return f"{start}{mark}{end}" if (start, block[3].strip()) in known else block[0]
        sections = []
        for part in filter(None, map(str.strip, _parts(block))):
            heading, _, body = part.partition("\n")
            is_known = (start, part) in known and len(body) >= MIN_FOLDED_CHARACTERS
            sections.append(f"{heading}\n{mark}" if is_known else part)
        return "\n".join([start, "\n\n".join(sections), end])

    paragraphs = _BLOCK.sub(folded, text).split("\n\n")
    runs = ((each, list(repeats)) for each, repeats in groupby(paragraphs))
    return "\n\n".join(kept for each, all_ in runs for kept in ([each] if each.startswith("<evidence>[") else all_))


def _parts(block: re.Match[str]) -> list[str]:
    return _HEADING.split(block[3]) if block[2] == "document" else [block[3]]
