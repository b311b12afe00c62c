"""Looking up every name in a document."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

from bmad_graph._checks.grounding.claim import Claim, Verdict
from bmad_graph._checks.grounding.file_names import FileNames
from bmad_graph._checks.grounding.listed_columns import listed_columns
from bmad_graph._checks.grounding.mentions import Line, Mention, is_dotted, read_lines
from bmad_graph._checks.grounding.new_names import NewNames, marked_new
from bmad_graph._checks.grounding.table_names import TableNames
from bmad_graph._discovery.search.query import fold
from bmad_graph._discovery.sources import Sources


class Grounding:
    """`earlier` holds the texts whose `(new)` marks carry over. A kind of source that is missing checks nothing."""

    def __init__(
        self, sources: Sources, earlier: Iterable[str] = (), is_elsewhere: Callable[[str], bool] = lambda _: False
    ) -> None:
        self._tables = TableNames(sources.catalogs) if sources.has_catalogs else None
        self._files = FileNames(sources.files, is_elsewhere) if sources.has_repositories else None
        self._earlier = frozenset(mark for text in earlier for mark in marked_new(text))
        self._judge = cache(self._judge_anywhere)

    def claims(self, markdown: str) -> list[Claim]:
        """Each name once, in the order of its first line."""
        lines = list(read_lines(markdown))
        new = NewNames(self._earlier | {fold(each.name) for line in lines for each in line.mentions if each.is_new})
        in_use = frozenset(self._tables_in_use(lines))
        places: dict[Verdict, dict[int, None]] = {}
        header = ""
        for line in lines:
            header = (header or line.text) if line.text.lstrip().startswith("|") else ""
            for mention, verdict in self._verdicts(line, header, in_use, new):
                if verdict.standing == "found" or not mention.is_denied:
                    places.setdefault(verdict, {})[line.number] = None
        return [Claim(verdict, tuple(numbers)) for verdict, numbers in places.items()]

    def listed(self, tables: Iterable[str], files: Iterable[str]) -> Iterator[Verdict]:
        """Names that are known to be meant as tables or columns, and as files."""
        for name in tables if self._tables else ():
            assert self._tables
            yield from () if marked_new(name) else self._tables.look_up(name.strip().replace("`", ""))
        for path in files if self._files else ():
            assert self._files
            yield from () if marked_new(path) else filter(None, [self._files.look_up(path.strip().strip("`"))])

    def _tables_in_use(self, lines: list[Line]) -> Iterator[str]:
        names = {each.name for line in lines for each in line.mentions if is_dotted(each.name)}
        for parts in (name.split(".") for name in names if self._tables):
            assert self._tables
            tables = self._tables.tables_called(".".join(parts[:3])) or self._tables.tables_called(".".join(parts[:2]))
            yield from (table.full_name for table in tables)

    def _verdicts(
        self, line: Line, header: str, in_use: frozenset[str], new: NewNames
    ) -> Iterator[tuple[Mention, Verdict]]:
        tables: dict[Mention, Verdict] = {}
        for mention in line.mentions:
            name = _without_alias(mention, line)
            verdict = self._judge(replace(mention, name=name, line=0, start=0, end=0), in_use) if name else None
            if verdict:
                tables |= {mention: verdict} if verdict.kind == "table" else {}
                yield mention, _unless_new(verdict, name, new)
        for word, table in listed_columns(line, list(tables), header) if tables else ():
            assert self._tables
            known = self._tables.tables_called(tables[table].name)
            verdict = self._tables.judge_column(known, word.name) if known else None
            if verdict and (verdict.standing == "found" or not self._tables.is_a_place(word.name)):
                yield word, _unless_new(verdict, verdict.name, new)

    def _judge_anywhere(self, mention: Mention, in_use: frozenset[str]) -> Verdict | None:
        verdict = self._tables.judge(mention, in_use) if self._tables and is_dotted(mention.name) else None
        return verdict or (self._files.judge(mention) if self._files else None)


def _without_alias(mention: Mention, line: Line) -> str:
    first, dot, rest = mention.name.partition(".")
    if mention.is_called_a_table or first.lower() not in line.aliases:
        return mention.name
    table = line.aliases[first.lower()]
    return f"{table}{dot}{rest}" if "." in table else ""


def _unless_new(verdict: Verdict, written: str, new: NewNames) -> Verdict:
    if verdict.standing == "found":
        return verdict
    if verdict.kind == "file":
        is_new = new.covers_path(written)
    else:
        is_new = new.covers_name(verdict.name, is_column=verdict.kind == "column")
    return Verdict(verdict.kind, verdict.name, "new") if is_new else verdict
