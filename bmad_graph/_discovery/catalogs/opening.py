"""Which kind of catalog a location names."""

import os
from pathlib import Path

from bmad_graph._discovery.catalogs.snapshot import Snapshot
from bmad_graph._discovery.catalogs.source import Catalog
from bmad_graph._errors import InputError, did_you_mean
from bmad_graph._locations import DATABRICKS, Location, without_password


def open_catalog(location: Location, cache: Path) -> Catalog:
    """`cache` is where a catalog on a server keeps its copy."""
    if isinstance(location, str) and (match := DATABRICKS.fullmatch(location)):
        from bmad_graph._discovery.catalogs.unity.catalog import UnityCatalog

        return UnityCatalog(match[1] or "", cache)
    if isinstance(location, str) or location.suffix.lower() not in {".jsonl", ".ndjson"}:
        raise InputError(
            "unsupported_catalog",
            f"{without_password(str(location))} is not a kind of catalog that can be read. "
            "Name a .jsonl snapshot with one table a line.",
        )
    if not os.path.lexists(location):
        advice = path_advice(location, "catalog")
        raise InputError("catalog_not_found", f"There is no catalog snapshot at {location}.{advice}")
    return Snapshot(location)


def path_advice(missing: Path, flag: str) -> str:
    try:
        neighbours = [path.name for path in missing.parent.iterdir()]
    except OSError:
        neighbours = []
    return f"{did_you_mean(missing.name, neighbours)} Correct the path given to --{flag} or in the settings."
