"""A document's Markdown on a terminal. Nothing in it is hidden, cut, linked or taken as a control code."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich import box, markdown
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Column, Table
from rich.text import Text

from bmad_graph._cli.diffs import without_controls

_GAP = 2
_READABLE_WIDTH = 14
# Links, images, HTML and entities stay as they are written. Rendered, each could hide text from a reviewer.
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["table", "strikethrough"])
    .disable(["link", "image", "reference", "autolink", "entity"])
)


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar = {}


class _Table(markdown.TableElement):
    """Rich cuts the words of a table that is too wide. Here its rows become blocks of labelled lines."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        titles = [cell.content for cell in self.header.row.cells] if self.header and self.header.row else []
        rows = [[cell.content for cell in row.cells] for row in self.body.rows] if self.body else []
        widths = _widths([titles, *rows], options.max_width - _GAP * (len(titles) - 1))
        if widths or not rows:
            columns = (
                Column(title, width=widths[n] if widths else None, overflow="fold") for n, title in enumerate(titles)
            )
            table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
            table.header_style, table.border_style = "cyan", "dim"
            for row in rows:
                table.add_row(*row)
        else:
            label = Column(style="cyan", max_width=options.max_width // 3, overflow="fold")
            table = Table.grid(label, Column(overflow="fold"), padding=(0, _GAP))
            for row in rows:
                if table.rows:
                    table.add_row()
                for title, cell in zip(titles, row, strict=False):
                    table.add_row(title, cell)
        yield table


def _widths(rows: list[list[Text]], room: int) -> list[int] | None:
    """Widths that break no word and leave each column readable, if there is room for them."""
    columns = [[cell.plain for cell in column] for column in zip(*rows, strict=False)]
    wanted = [max(1, *map(cell_len, column)) for column in columns]
    longest_words = [max(map(cell_len, " ".join(column).split()), default=1) for column in columns]
    widths = [max(word, min(whole, _READABLE_WIDTH)) for word, whole in zip(longest_words, wanted, strict=True)]
    if sum(widths) > room:
        return None
    for _ in range(min(room, sum(wanted)) - sum(widths)):
        widths[max(range(len(widths)), key=lambda n: wanted[n] / widths[n])] += 1
    return widths


class PlainMarkdown(markdown.Markdown):
    elements: ClassVar = markdown.Markdown.elements | {"heading_open": _Heading, "table_open": _Table}

    def __init__(self, text: str) -> None:
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        self.parsed = _PARSER.parse(without_controls(text))
