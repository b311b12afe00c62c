"""The YAML block that opens a Markdown file. Real ones are often invalid, so keys are recovered one by one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bmad_graph._text.safe_yaml import dump_yaml, load_yaml

_BLOCK = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""^["']?(\w[\w .-]*?)["']?:(?=\s|$)""", re.MULTILINE)


@dataclass(frozen=True)
class Page:
    """A Markdown file in its two parts. `problem` says why the frontmatter is not valid YAML, if it is not."""

    values: dict[str, Any]
    body: str
    raw: str = ""
    problem: str | None = None

    def render(self, values: Mapping[str, Any] | None = None, body: str | None = None) -> str:
        """The file with `values` set and `body` replaced. Other keys keep their spelling and comments."""
        changed = {key: value for key, value in (values or {}).items() if self.values.get(key, ...) != value}
        blocks = []
        for key, block in _key_blocks(self.raw):
            if key in changed:
                comments = [line for line in block.splitlines(keepends=True) if line.startswith("#")]
                block = dump_yaml({key: changed[key]}) + "".join(comments)
            blocks.append(block)
        present = {key for key, _ in _key_blocks(self.raw)}
        blocks += [dump_yaml({key: value}) for key, value in changed.items() if key not in present]
        raw, text = "".join(blocks), (self.body if body is None else body).strip("\n") + "\n"
        return f"---\n{raw}---\n\n{text}" if raw else text


def parse_page(text: str) -> Page:
    match = _BLOCK.match(text)
    if not match or not _is_frontmatter(match[1]):
        return Page({}, text)
    raw, body = match[1], text[match.end() :]
    try:
        values = load_yaml(raw) or {}
        if not isinstance(values, dict):
            raise ValueError("it is not a list of keys and values")
    except ValueError as error:
        return Page(recover_keys(raw), body, raw, str(error))
    blocks = dict(_key_blocks(raw))
    for key in values:
        # YAML reads `key: {name}` as a mapping, but its author meant a variable.
        if re.fullmatch(r"\{[\w-]+\}", scalar := _scalar(blocks.get(key, ":"))):
            values[key] = scalar
    return Page({str(key): value for key, value in values.items()}, body, raw)


def recover_keys(raw: str) -> dict[str, Any]:
    """The top-level keys of invalid YAML. A value that does not load is taken as text."""
    values: dict[str, Any] = {}
    for key, block in _key_blocks(raw):
        if not key:
            continue
        try:
            values[key] = _scalar(block) if _scalar(block).startswith("{") else load_yaml(block)[key]
        except (ValueError, KeyError, TypeError):
            values[key] = _scalar(block)
    return values


def _is_frontmatter(raw: str) -> bool:
    """Tells frontmatter from prose that stands between two horizontal rules."""
    lines = [line for line in raw.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    return not lines or bool(_KEY.match(lines[0]))


def _key_blocks(raw: str) -> list[tuple[str, str]]:
    """Each top-level key with its lines. What precedes the first has an empty key."""
    starts = [("", 0), *((match[1], match.start()) for match in _KEY.finditer(raw))]
    ends = [start for _, start in starts[1:]] + [len(raw)]
    return [(key, raw[start:end]) for (key, start), end in zip(starts, ends, strict=True)]


def _scalar(block: str) -> str:
    value = block.split("\n", 1)[0].split(":", 1)[1].strip()
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1].replace("\\'", "'") if quoted else value
