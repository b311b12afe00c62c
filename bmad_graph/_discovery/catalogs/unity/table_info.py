"""The SDK's description of a table, as ours."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from bmad_graph._discovery.tables import Column, ForeignKey, Table, one_line

if TYPE_CHECKING:
    from databricks.sdk.service.catalog import TableInfo

_ORDINARY = ("", "MANAGED", "EXTERNAL")


def table_from_info(info: "TableInfo") -> Table:
    columns = sorted(info.columns or [], key=lambda column: column.position or 0)
    kind = info.table_type.value if info.table_type else ""
    constraints = info.table_constraints or []
    primary = [each.primary_key_constraint for each in constraints if each.primary_key_constraint]
    foreign = [each.foreign_key_constraint for each in constraints if each.foreign_key_constraint]
    return Table(
        f"{info.catalog_name}.{info.schema_name}.{info.name}",
        one_line(info.comment),
        tuple(
            Column(each.name, one_line(each.type_text), one_line(each.comment), ("masked",) if each.mask else ())
            for each in columns
            if each.name
        ),
        kind="" if kind in _ORDINARY else kind.lower().replace("_", " "),
        owner=one_line(info.owner),
        primary_key=tuple(primary[0].child_columns) if primary else (),
        foreign_keys=tuple(
            ForeignKey(tuple(k.child_columns), k.parent_table, tuple(k.parent_columns)) for k in foreign
        ),
        history=_history(info),
        has_more_columns=not columns,
    )


def _history(info: "TableInfo") -> tuple[str, ...]:
    altered = info.updated_at if info.updated_at != info.created_at else None
    return tuple(
        f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%d} {what}" + (f" by {one_line(who)}" if who else "")
        for milliseconds, what, who in (
            (altered, "altered", info.updated_by),
            (info.created_at, "created", info.created_by),
        )
        if milliseconds
    )
