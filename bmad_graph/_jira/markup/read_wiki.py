"""Wiki markup as Markdown, for a model to read. What is not recognised stays as it was typed."""

import html
import re

from bmad_graph._jira.markup.read_adf import fenced, quoted, table_row
from bmad_graph._text.files import with_unix_line_ends

_BLOCK = re.compile(
    r"(?<![\\{])\{(?:quote\}|(?P<macro>code|noformat)(?::(?P<options>[^}\n]{0,200}))?\}"
    r"(?P<code>.*?)(?:\{(?P=macro)\}|\Z))",
    re.DOTALL,
)
_CELL = re.compile(r"(?:\\.|\[[^\[\]]{0,500}\]|[^|])+")
_INLINE = re.compile(
    r"""
      (?P<newline> \\\\ )
    | \\ (?P<escaped> [{}\[\]|!*_+^~?\#(:;-] )
    | (?P<entity> &(?:\#\d{1,7}|\w{2,8}); )
    | \{\{ (?P<code> (?:\\.|[^\\]){1,500}? ) \}\}
    | \{ (?:color|anchor|panel) (?: :title= (?P<title> [^|}]{0,200} ) )? [^}]{0,200} \}
    | \[~ (?P<user> [^\]]{1,200} ) \]
    | \[ (?P<label> [^\[\]|]{1,500} ) \| (?P<address> [^\[\]\s]{1,2000} ) \]
    | (?: !(?=[^\s!]) | \[\^ ) (?P<file> [^!|\]]{1,200} \.\w{2,5} ) (?: \|[^!]{0,200} )? [!\]]
    | (?P<url> https?://[^\s\\]+ )
    | (?<!\w) (?P<sign> [*_-] ) (?![\s*-]) (?P<marked> .{1,500}? ) (?<![\s\\]) (?P=sign) (?!\w)
    """,
    re.VERBOSE,
)
_SIGNS = {"*": "**", "_": "*", "-": "~~"}


def wiki_as_markdown(wiki: str) -> str:
    wiki, position, is_quoted = with_unix_line_ends(wiki), 0, False
    blocks: list[tuple[str, bool]] = []
    for found in _BLOCK.finditer(wiki):
        blocks.append((_lines(wiki[position : found.start()].strip("\n")), is_quoted))
        if found["macro"]:
            language = found["options"] if (found["options"] or "").isalnum() else ""
            blocks.append((fenced(found["code"].strip("\n"), language), is_quoted))
        else:
            is_quoted = not is_quoted
        position = found.end()
    blocks.append((_lines(wiki[position:].strip("\n")), is_quoted))
    return "\n\n".join(quoted(text) if inside else text for text, inside in blocks if text)


def _lines(wiki: str) -> str:
    lines = [line.strip() for line in wiki.split("\n")]
    return "\n".join(_line(line, before) for line, before in zip(lines, ["", *lines], strict=False))


def _line(line: str, before: str) -> str:
    if heading := re.match(r"h([1-6])\.\s+(.*)", line):
        return f"{'#' * int(heading[1])} {_inline(heading[2])}"
    if item := re.match(r"([*#]{1,9}|-)\s+(.*)", line):
        indent = "".join("   " if bullet == "#" else "  " for bullet in item[1][:-1])
        return f"{indent}{'1.' if item[1][-1] == '#' else '-'} {_inline(item[2])}"
    if line.startswith("bq. "):
        return quoted(_inline(line[4:]))
    if line.startswith("|"):
        return table_row([_inline(cell) for cell in _CELL.findall(line)], is_first=not before.startswith("|"))
    return "\n---" if line == "----" else _inline(line)


def _inline(text: str) -> str:
    return _INLINE.sub(_converted, text)


def _converted(match: re.Match[str]) -> str:
    if match["code"]:
        return "`" + html.unescape(re.sub(r"\\(\W|_)", r"\1", match["code"])) + "`"
    if match["marked"]:
        return f"{_SIGNS[match['sign']]}{_inline(match['marked'])}{_SIGNS[match['sign']]}"
    if match["label"]:
        return f"[{match['label']}]({match['address']})"
    forms = {"newline": "\n", "user": "@{}", "file": "[attached: {}]", "title": "**{}** ", "escaped": "{}", "url": "{}"}
    written = (form.format(match[name]) for name, form in forms.items() if match[name])
    return next(written, html.unescape(match["entity"] or ""))
