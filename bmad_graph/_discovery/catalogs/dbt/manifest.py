"""Models, seeds, snapshots and sources, under the names that they have in the warehouse."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from bmad_graph._discovery.catalogs.dbt.artifacts import (
    Built,
    BuiltCatalog,
    Documented,
    Manifest,
    Node,
    NodeColumn,
    read_artifact,
)
from bmad_graph._discovery.catalogs.dbt.keys import Keys
from bmad_graph._discovery.catalogs.source import Catalog
from bmad_graph._discovery.catalogs.stamps import stamp
from bmad_graph._discovery.tables import Column, Table, one_line
from bmad_graph._errors import InputError

_RELATIONS = ("model", "seed", "snapshot", "source")
_ORDINARY = ("table", "incremental")


class DbtManifest(Catalog):
    def __init__(self, path: Path) -> None:
        self._path, self._built = path, path.with_name("catalog.json")

    def check(self) -> None:
        next(self.tables())

    def fingerprint(self) -> str:
        return stamp([self._path, self._built])

    def tables(self) -> Iterator[Table]:
        manifest = read_artifact(self._path, Manifest)
        has_built = self._built != self._path and self._built.exists()
        catalog = read_artifact(self._built, BuiltCatalog) if has_built else BuiltCatalog()
        nodes, built = manifest.nodes | manifest.sources, catalog.nodes | catalog.sources
        names = {key: _full_name(node, manifest) for key, node in nodes.items() if _is_relation(node)}
        if not names:
            raise InputError("invalid_catalog", f"{self._path} holds no models, seeds, snapshots or sources. Add one.")
        keys, upstream = Keys(nodes, names), {key: _parents(key, nodes, names) for key in names}
        downstream = defaultdict(list)
        for key, parents in upstream.items():
            for parent in parents:
                downstream[parent].append(names[key])
        for key, name in names.items():
            node, real = nodes[key], built.get(key) or Built()
            kind = node.config.materialized if node.resource_type == "model" else node.resource_type
            yield Table(
                name,
                one_line(node.description or real.metadata.comment),
                _columns(node, real),
                kind="" if kind in _ORDINARY else one_line(kind).replace("_", " "),
                owner=one_line(str((node.meta | node.config.meta).get("owner") or node.group or real.metadata.owner)),
                tags=tuple(tag for tag in _tags(node) if not tag.startswith("owner=")),
                primary_key=keys.primary(key),
                foreign_keys=keys.foreign(key),
                upstream=upstream[key],
                downstream=tuple(sorted(downstream[name])),
                has_more_columns=not real.columns and not node.config.contract.get("enforced"),
            )


def _is_relation(node: Node) -> bool:
    return node.resource_type in _RELATIONS and node.config.materialized != "ephemeral"


def _full_name(node: Node, manifest: Manifest) -> str:
    # Some adapters, such as Spark's, have no databases.
    parts = (
        node.database or manifest.metadata.project_name,
        node.schema_name,
        node.alias or node.identifier or node.name,
    )
    return ".".join(one_line(part).strip('"`') or "default" for part in parts)


def _parents(key: str, nodes: Mapping[str, Node], names: Mapping[str, str]) -> tuple[str, ...]:
    """An ephemeral model is no table, so its parents stand in for it."""
    seen, waiting = set(), list(nodes[key].depends_on.nodes)
    while waiting:
        if (parent := waiting.pop()) not in seen and parent in nodes:
            seen.add(parent)
            waiting += [] if parent in names else nodes[parent].depends_on.nodes
    return tuple(sorted({names[parent] for parent in seen if parent in names}))


def _columns(node: Node, real: Built) -> tuple[Column, ...]:
    """Where the warehouse's own columns are known, one that is only documented does not exist."""
    documented = {name.lower(): (name, each) for each in node.columns.values() if (name := each.name.strip('"`'))}
    built = sorted(real.columns.values(), key=lambda column: column.index)
    listed = [(c.name, c.type, c.comment) for c in built] or [(name, "", "") for name, _ in documented.values()]
    columns = []
    for name, type_, comment in listed:
        _, said = documented.get(name.lower()) or (name, NodeColumn(name=name))
        columns.append(
            Column(name, one_line(type_ or said.data_type), one_line(said.description or comment), _tags(said))
        )
    return tuple(columns)


def _tags(each: Documented) -> tuple[str, ...]:
    """Projects mark sensitive columns in `meta` as often as in `tags`."""
    configured = [each.config.tags] if isinstance(each.config.tags, str) else each.config.tags
    meta = (
        key if value is True else f"{key}={value}"
        for key, value in (each.meta | each.config.meta).items()
        if value and isinstance(value, str | int | float)
    )
    return tuple(dict.fromkeys(map(one_line, (*each.tags, *configured, *meta))))
