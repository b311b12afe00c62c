"""Markdown as an Atlassian Document Format tree. Links, images and HTML stay text: nothing loads or notifies."""

from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

Node = dict[str, Any]

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_MARKS = {"strong": "strong", "em": "em", "s": "strike"}


def markdown_as_adf(markdown: str) -> Node:
    try:
        blocks = _blocks(SyntaxTreeNode(_PARSER.parse(markdown)), is_nested=False)
    except RecursionError:  # A model that repeats one sign can nest emphasis a thousand deep.
        blocks = [{"type": "codeBlock", "content": list(_text(markdown, ()))}]
    return {"type": "doc", "version": 1, "content": blocks}


def paragraph(text: str = "") -> Node:
    return {"type": "paragraph", "content": list(_text(text, ()))}


def _blocks(parent: SyntaxTreeNode, *, is_nested: bool) -> list[Node]:
    """Jira refuses headings, quotes, rules and tables inside a list or a quote, so there they become paragraphs."""
    return [block for node in parent.children for block in (_plain_block(node) if is_nested else _top_block(node))]


def _top_block(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "heading":
            return [{"type": "heading", "attrs": {"level": int(node.tag[1])}, "content": list(_inline(node))}]
        case "blockquote":
            return [{"type": "blockquote", "content": _blocks(node, is_nested=True) or [paragraph()]}]
        case "hr":
            return [{"type": "rule"}]
        case "table":
            rows = [row for part in node.children for row in part.children]
            return [{"type": "table", "content": [_row(row) for row in rows]}]
    return _plain_block(node)


def _plain_block(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "paragraph" | "heading" | "th" | "td":
            return [{"type": "paragraph", "content": list(_inline(node))}]
        case "fence" | "code_block":
            return [{"type": "codeBlock", "content": list(_text(node.content.rstrip("\n"), ()))}]
        case "bullet_list":
            return [{"type": "bulletList", "content": [_item(item) for item in node.children]}]
        case "ordered_list":
            items = [_item(item) for item in node.children]
            return [{"type": "orderedList", "attrs": {"order": int(node.attrs.get("start", 1))}, "content": items}]
    return _blocks(node, is_nested=True)


def _item(item: SyntaxTreeNode) -> Node:
    blocks = _blocks(item, is_nested=True)
    opening = [] if blocks and blocks[0]["type"] == "paragraph" else [paragraph()]
    return {"type": "listItem", "content": [*opening, *blocks]}


def _row(row: SyntaxTreeNode) -> Node:
    kinds = {"th": "tableHeader", "td": "tableCell"}
    return {"type": "tableRow", "content": [{"type": kinds[c.type], "content": _plain_block(c)} for c in row.children]}


def _inline(parent: SyntaxTreeNode, marks: tuple[str, ...] = ()) -> Iterator[Node]:
    for node in parent.children:
        if node.type in ("softbreak", "hardbreak"):
            # Given, When and Then stand on lines of their own, with no blank line between them.
            yield {"type": "hardBreak"}
        elif node.type == "code_inline":
            yield from _text(node.content, ("code",))  # Jira allows no other mark beside it.
        elif node.type == "text":
            yield from _text(node.content, marks)
        else:
            yield from _inline(node, (*marks, _MARKS[node.type]) if node.type in _MARKS else marks)
            if node.type in ("link", "image") and node.markup != "autolink":
                yield from _text(f" ({node.attrs.get('href') or node.attrs.get('src') or ''})", marks)


def _text(text: str, marks: tuple[str, ...]) -> Iterator[Node]:
    if text:
        marked = {"marks": [{"type": mark} for mark in sorted(set(marks))]} if marks else {}
        yield {"type": "text", "text": text, **marked}
