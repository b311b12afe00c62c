"""Markdown that a model or a ticket wrote, as HTML that runs nothing, loads nothing and leads nowhere."""

from collections.abc import Sequence
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

MAX_ADDRESS_CHARACTERS = 200
HEADINGS_ABOVE = 3
"""The page's own levels, beneath which a text's headings go."""

_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])


@dataclass(frozen=True)
class Rendered:
    html: Markup
    contents: list[tuple[str, str]]
    """The id and the title of each second-level heading."""


def render_markdown(text: str, anchor: str = "") -> Rendered:
    """With `anchor`, headings get ids that start with it."""
    tokens, contents = _PARSER.parse(text), list[tuple[str, str]]()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            token.attrSet("class", f"level-{token.tag[1]}")
            if anchor and token.tag == "h2":
                title = "".join(child.content for child in tokens[index + 1].children or ())
                contents.append((f"{anchor}-{len(contents) + 1}", title))
                token.attrSet("id", contents[-1][0])
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + HEADINGS_ABOVE, 6)}"
        elif style := token.attrs.pop("style", None):
            # The page's policy allows no style attribute.
            token.attrSet("class", str(style).removeprefix("text-align:"))
    html = _html(tokens).replace("<pre>", '<pre tabindex="0">')
    html = html.replace("<table>", '<div class="scroll" tabindex="0"><table>').replace("</table>", "</table></div>")
    return Rendered(Markup(html), contents)


def render_line(text: str) -> Markup:
    return Markup(_html(_PARSER.parseInline(text)))


def _html(tokens: Sequence[Token]) -> str:
    for token in tokens:
        token.children = token.children and _without_links(token.children)
    return str(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def _without_links(tokens: Sequence[Token]) -> list[Token]:
    """A link becomes its words and its address, so that no label can hide where it leads."""
    kept, address = [], ""
    for token in tokens:
        if token.type == "link_open":
            address = str(token.attrs["href"]) if token.markup != "autolink" else ""
        elif token.type == "link_close":
            kept += _address(address)
        elif token.type == "image":
            kept += [_text(f"[Image: {token.content}]" if token.content else "[Image]"), *_address(token.attrs["src"])]
        else:
            kept.append(token)
    return kept


def _address(value: object) -> list[Token]:
    address = str(value)
    if not address or address.startswith("#"):
        return []
    shown = address[:MAX_ADDRESS_CHARACTERS] + "…" * (len(address) > MAX_ADDRESS_CHARACTERS)
    return [Token("address_open", "span", 1, {"class": "address"}), _text(f" ({shown})"), Token("address", "span", -1)]


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)
