"""Wiki markup as Markdown, for a model to read. What is not recognised stays as it was typed."""

import html
import re

from bmad_graph._jira.markup.read_adf import fenced, quoted, table_row
from bmad_graph._text.files import with_unix_line_ends

_CODE = re.compile(r"(?<![\\{])\{(code|noformat)(?::([^}\n]{0,200}))?\}(.*?)(?:\{\1\}|\Z)", re.DOTALL)
_QUOTE = re.compile(r"(?<![\\{])\{quote\}(.*?)(?:(?<!\\)\{quote\}|\Z)", re.DOTALL)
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
    parts = _CODE.split(with_unix_line_ends(wiki))
    blocks = [_prose(parts[0])]
    for options, code, after in zip(parts[2::4], parts[3::4], parts[4::4], strict=True):
        language = options if options and options.isalnum() else ""
        blocks += [fenced(code.strip("\n"), language), _prose(after)]
    return "\n\n".join(filter(None, blocks))


def _prose(wiki: str) -> str:
    parts = (_lines(part.strip("\n")) for part in _QUOTE.split(wiki))
    return "\n\n".join(quoted(part) if number % 2 else part for number, part in enumerate(parts) if part)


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
