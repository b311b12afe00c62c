"""An Atlassian Document Format tree as Markdown, for a model to read. An unknown node keeps its text."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from bmad_graph._jira.markup.write_adf import Node

_MARKS = {"code": "`", "em": "*", "strong": "**", "strike": "~~"}
_INLINE = ("text", "hardBreak", "mention", "emoji", "date", "status", "inlineCard", "mediaInline")


def adf_as_markdown(tree: Any) -> str:
    return _block(tree) if isinstance(tree, dict) else ""


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, max(map(len, re.findall("`+", code)), default=0) + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))


def table_row(cells: list[str], *, is_first: bool) -> str:
    row = "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"
    return f"{row}\n|{'---|' * len(cells)}" if is_first else row


def _block(node: Node) -> str:
    attributes, children = node.get("attrs") or {}, _children(node)
    match node.get("type"):
        case "heading":
            level = attributes.get("level")
            return f"{'#' * (min(level, 6) if isinstance(level, int) else 2)} {_content(children)}"
        case "codeBlock":
            return fenced("".join(str(child.get("text", "")) for child in children), attributes.get("language") or "")
        case "blockquote" | "panel":
            return quoted(_content(children))
        case "rule":
            return "---"
        case "bulletList" | "orderedList" | "taskList" | "decisionList":
            return "\n".join(_item(node, child, number) for number, child in enumerate(children))
        case "table":
            rows = ([_block(cell) for cell in _children(row)] for row in children)
            return "\n".join(table_row(row, is_first=not number) for number, row in enumerate(rows))
    return "\n\n".join(filter(None, [_own_text(node), _content(children)]))


def _item(parent: Node, item: Node, number: int) -> str:
    bullet, first = "- ", (parent.get("attrs") or {}).get("order")
    if parent["type"] == "orderedList":
        bullet = f"{(first if isinstance(first, int) else 1) + number}. "
    elif item.get("type") == "taskList":
        bullet = "  "
    box = {"TODO": "[ ] ", "DONE": "[x] "}.get(str((item.get("attrs") or {}).get("state")), "")
    return bullet + box + re.sub(r"\n(?=.)", "\n" + " " * len(bullet), _block(item))


def _content(nodes: list[Node]) -> str:
    runs = groupby(nodes, key=lambda node: node.get("type") in _INLINE or "text" in node)
    parts = (part for is_inline, run in runs for part in ([_inline(list(run))] if is_inline else map(_block, run)))
    return "\n\n".join(filter(None, parts))


def _inline(nodes: list[Node]) -> str:
    # Jira may join or split neighbours that look alike, which must not change the result.
    return "".join(_marked("".join(map(_own_text, run)), *look) for look, run in groupby(nodes, key=_look))


def _look(node: Node) -> tuple[list[str], str]:
    marks = {mark.get("type"): mark.get("attrs") or {} for mark in node.get("marks") or []}
    return [sign for name, sign in _MARKS.items() if name in marks], str(marks.get("link", {}).get("href", ""))


def _marked(text: str, signs: list[str], address: str) -> str:
    inner = core = text.strip()
    for sign in signs if core else ():
        inner = f"{sign}{inner}{sign}"
    return text.replace(core, f"[{inner}]({address})" if address not in ("", core) else inner, 1)


def _own_text(node: Node) -> str:
    attributes = node.get("attrs") or {}
    if node.get("type") == "hardBreak":
        return "\n"
    if node.get("type") in ("media", "mediaInline"):
        return f"[attached: {attributes.get('alt') or 'a file'}]"
    with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
        return f"{datetime.fromtimestamp(int(attributes['timestamp']) / 1000, UTC):%Y-%m-%d}"
    labels = (attributes.get(name) for name in ("text", "title", "url", "shortName"))
    return str(node.get("text") or next(filter(None, labels), "@someone" if node.get("type") == "mention" else ""))


def _children(node: Node) -> list[Node]:
    return [child for child in node.get("content") or [] if isinstance(child, dict)]
