"""The trees of `write_adf` as wiki markup. Text is escaped, so it can't become a macro, a mention or an image."""

import re

from bmad_graph._jira.markup.write_adf import Node

_MARKS = {"code": ("{{", "}}"), "strong": ("*", "*"), "em": ("_", "_"), "strike": ("-", "-")}
_BULLETS = {"bulletList": "*", "orderedList": "#"}
_SPECIAL = re.compile(
    r"""
      [{}\[\]|!]
    | (?<![^\W_]) [*_+^~-] | [*_+^~-] (?![^\W_])    # inside a word, these do nothing
    | \? (?=\?) | (?<=\?) \?
    | (?<!\S) \#
    | \( (?= (?:[ynix/?]|on|off|flag(?:off)?) \) ) | [:;] (?=[()PD])    # emoticons
    """,
    re.VERBOSE,
)
_BLOCK_WORD = re.compile(r"^(\s*(?:h[1-6]|bq))\.", re.IGNORECASE)


def adf_as_wiki(document: Node) -> str:
    return "\n\n".join(_block(node) for node in document["content"])


def _block(node: Node, bullets: str = "") -> str:
    children = node.get("content", [])
    match node["type"]:
        case "heading":
            return f"h{node['attrs']['level']}. {_inline(children, ' ')}"
        case "blockquote":
            return f"{{quote}}\n{adf_as_wiki(node)}\n{{quote}}"
        case "rule":
            return "----"
        case "codeBlock":
            code = "".join(child["text"] for child in children)
            # Nothing can be escaped inside a block, so code that could close one is written as text.
            is_safe = not re.search(r"\{(noformat|quote)", code, re.IGNORECASE)
            return f"{{noformat}}\n{code}\n{{noformat}}" if is_safe else "\n".join(map(_escaped, code.split("\n")))
        case "table":
            return "\n".join(_row(row["content"]) for row in children)
        case "bulletList" | "orderedList":
            bullets += _BULLETS[node["type"]]
            items = ("\n".join(_block(block, bullets) for block in item["content"]) for item in children)
            return "\n".join(f"{bullets} {item}" for item in items)
    return _inline(children, "\n")


def _row(cells: list[Node]) -> str:
    bar = "||" if cells[0]["type"] == "tableHeader" else "|"
    return bar + "".join(f"{_inline(cell['content'][0]['content'], ' ') or ' '}{bar}" for cell in cells)


def _inline(nodes: list[Node], line_break: str) -> str:
    return "".join(line_break if node["type"] == "hardBreak" else _marked(node) for node in nodes)


def _marked(node: Node) -> str:
    text = _escaped(node["text"].replace("\n", " ").replace("\r", " "))
    inner = core = text.strip()
    for mark in node.get("marks", []) if core else ():
        opening, closing = _MARKS[mark["type"]]
        inner = f"{opening}{inner}{closing}"
    # A mark that touches a space does not count.
    return text.replace(core, inner, 1)


def _escaped(text: str) -> str:
    parts = (_SPECIAL.sub(r"\\\g<0>", re.sub(r"&(?=#?\w+;)", "&amp;", part)) for part in text.split("\\"))
    # Two backslashes are a line break, so one can only be written as an entity.
    return _BLOCK_WORD.sub(r"\1&#46;", "&#92;".join(parts))
