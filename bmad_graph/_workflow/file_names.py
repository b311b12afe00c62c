"""Finds the names of files in long texts."""

import re
from collections.abc import Callable, Iterator

SUFFIXES = "md|csv|ya?ml|json|txt|html|xml"
SUFFIX = re.compile(rf"\.(?:{SUFFIXES})")


class FileNames:
    """A pattern for a path would be tried at every character, so it is run only on the words that hold a suffix."""

    def __init__(self, character: str, suffixes: str) -> None:
        """Both are patterns: for one character of a path, which is never a space, and for what follows the dot."""
        self.pattern = re.compile(rf"(?<!{character}){character}{{1,300}}\.(?:{suffixes})(?![\w/-])")
        self._end_of_word = re.compile(rf"\.(?:{suffixes})\S*")

    def findall(self, text: str) -> list[str]:
        return [name[0] for name in self._matches(text)]

    def sub(self, replacement: Callable[[str], str], text: str) -> str:
        parts, done = [], 0
        for name in self._matches(text):
            parts += [text[done : name.start()], replacement(name[0])]
            done = name.end()
        return "".join(parts) + text[done:]

    def _matches(self, text: str) -> Iterator[re.Match[str]]:
        done = 0
        for ending in self._end_of_word.finditer(text):
            start = max(done, text.rfind(" ", done, ending.start()))
            done = ending.end()
            yield from self.pattern.finditer(text, start, done)
