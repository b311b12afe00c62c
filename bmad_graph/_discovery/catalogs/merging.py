"""One description of each table that several sources hold."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from bmad_graph._discovery.catalogs.snapshot import Snapshot
from bmad_graph._discovery.catalogs.source import Catalog, LocalData, RemoteCatalog
from bmad_graph._discovery.search.query import fold
from bmad_graph._discovery.tables import Column, Table


def merged_tables(sources: Sequence[Catalog]) -> Iterator[Table]:
    """The source that is likely the largest is read a table at a time. The others are held in memory."""
    largest = next((at for at, each in enumerate(sources) if isinstance(each, RemoteCatalog | Snapshot)), 0)
    live = {at for at, each in enumerate(sources) if isinstance(each, RemoteCatalog | LocalData)}
    held: dict[str, dict[int, Table]] = {}
    namesakes: list[Table] = []
    for at, source in enumerate(sources):
        for table in source.tables() if at != largest else ():
            # Within one source, names that differ in letter case are different tables.
            if held.setdefault(fold(table.full_name), {}).setdefault(at, table) is not table:
                namesakes.append(table)
    for table in sources[largest].tables() if sources else ():
        others = held.pop(fold(table.full_name), None) if held else None
        yield _merged({**others, largest: table}, live) if others else table
    yield from (_merged(versions, live) for versions in held.values())
    yield from namesakes


def _merged(versions: Mapping[int, Table], live: set[int]) -> Table:
    """A source that lists every column says which exist, and a database does so before a description of it."""
    named = [versions[at] for at in sorted(versions)]
    if len(named) == 1:
        return named[0]
    whole = [at for at, table in versions.items() if table.columns and not table.has_more_columns]
    base = versions[min(whole, key=lambda at: (at not in live, at))] if whole else named[0]
    described: dict[str, list[Column]] = {}
    for column in chain.from_iterable(table.columns for table in named):
        described.setdefault(fold(column.name), []).append(column)
    columns = base.columns if whole else [each[0] for each in described.values()]
    return replace(
        base,
        comment=_first(table.comment for table in named),
        columns=tuple(_merged_column(column, described[fold(column.name)]) for column in columns),
        owner=_first(table.owner for table in named),
        tags=_union(table.tags for table in named),
        primary_key=next((table.primary_key for table in named if table.primary_key), ()),
        foreign_keys=tuple(dict.fromkeys(key for table in named for key in table.foreign_keys)),
        upstream=_union(table.upstream for table in named),
        downstream=_union(table.downstream for table in named),
        history=next((table.history for table in named if table.history), ()),
    )


def _merged_column(column: Column, versions: list[Column]) -> Column:
    kind = column.type or _first(each.type for each in versions)
    return Column(column.name, kind, _first(each.comment for each in versions), _union(each.tags for each in versions))


def _first(texts: Iterable[str]) -> str:
    return next(filter(None, texts), "")


def _union(lists: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(lists)))
