"""What a rewrite would lose."""

import re

from bmad_graph._documents.requirements import requirement_ids
from bmad_graph._documents.sections import chapters, parse_sections
from bmad_graph._documents.template import is_example

MIN_WORDS = 40


def losses(before: str, after: str) -> list[str]:
    """Dropped requirement ids, and sections whose substance is gone. Text that only moved is no loss."""
    kept_ids = requirement_ids(after)
    dropped = [spelled for normal, spelled in requirement_ids(before).items() if normal not in kept_ids]
    found = [f"requirements {', '.join(dropped)}"] if dropped else []
    now = {chapter.key: len(_words(chapter.render())) for chapter in chapters(parse_sections(after))}
    kept_phrases = _phrases(_words(after))
    for chapter in chapters(parse_sections(before)):
        words = _words(chapter.render())
        if len(words) < MIN_WORDS or is_example(chapter) or now.get(chapter.key, 0) >= len(words) / 2:
            continue
        phrases = _phrases(words)
        if len(phrases & kept_phrases) < len(phrases) / 2:
            found.append(f'most of the section "{chapter.title}"')
    return found


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _phrases(words: list[str]) -> set[tuple[str, str, str]]:
    return set(zip(words, words[1:], words[2:], strict=False))
