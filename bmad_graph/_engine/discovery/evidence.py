"""Discovery's results and tables, as text for a model."""

from collections.abc import Collection, Mapping
from typing import Any

MAX_COLUMNS = 60


def describe_table(table: Mapping[str, Any], matching: Collection[str] = ()) -> str:
    """A wide table keeps its matching columns, and says how many others it has."""
    columns = table["columns"]
    kept = sorted(columns, key=lambda column: column["name"] not in matching)[:MAX_COLUMNS]
    listed = [_describe_column(column) for column in columns if column in kept]
    if len(columns) > len(kept):
        listed.append(f"and {len(columns) - len(kept)} more, found by searching for their names")
    comment = f": {_short(table['comment'], 400)}" if table["comment"] else ""
    return f"- {table['full_name']}{comment}\n  Columns: {'; '.join(listed)}"


def describe_evidence(results: Mapping[str, Any], described: set[str] | None = None) -> str:
    """The answer with its sources. Tables in `described` are only named, and the others are added to it."""
    described = set() if described is None else described
    lines = [results["answer"]]
    if results["tables"]:
        lines.append("\nFrom the catalog:")
    for table in results["tables"]:
        name = table["full_name"]
        lines.append(f"- {name} (above)" if name in described else describe_table(table, table.get("matching", ())))
        described.add(name)
    if results["files"]:
        lines.append(f"\nFrom the repositories: {', '.join(results['files'])}")
    return "\n".join(lines)


def _describe_column(column: Mapping[str, str]) -> str:
    comment = f" ({_short(column['comment'], 160)})" if column["comment"] else ""
    return f"{column['name']} {column['type']}".rstrip() + comment


def _short(text: str, limit: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[:limit]}…"
