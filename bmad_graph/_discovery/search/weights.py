"""The BM25 weight of each term in each family, before the term's rarity is counted."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bmad_graph._discovery.search.arrays import Keys, run_starts, stable_order
from bmad_graph._discovery.search.families import Outline
from bmad_graph._discovery.search.lexicon import Terms
from bmad_graph._discovery.search.query import split_words

# Each field is a BM25 document of its own, or a table's width would be held against its name.
FIELD_WEIGHTS = {"name": 1.5, "columns": 1.0, "place": 0.5, "remarks": 0.5}
ECHO = 0.5
"""What a term's other fields add to its best one. Comments often only repeat a name."""
K1, B = 1.2, 0.5
_POSTING = np.dtype([("family", np.uint32), ("weight", np.float32)])
"""The layout of `stored.POSTING`."""


def field_lengths(tables: Sequence[Outline]) -> NDArray[np.int64]:
    """A row for each table, in the order of `FIELD_WEIGHTS`."""
    rows = []
    for table in tables:
        place, _, name = table.full_name.rpartition(".")
        rows.append((len(split_words(name)), len(table.columns), len(place), len(table.remarks)))
    return np.array(rows, np.int64)


def weigh(first: int, fields: Mapping[str, Terms], lengths: NDArray[np.float64]) -> tuple[Keys, NDArray[np.uint64]]:
    """A key and a posting for each term of each family, from family `first` on. The usual length is 1."""
    width = len(FIELD_WEIGHTS)
    keys = np.concatenate([fields[field].keys for field in FIELD_WEIGHTS])
    cells = np.concatenate([fields[field].owners * width + column for column, field in enumerate(FIELD_WEIGHTS)])
    order = np.argsort(cells, kind="stable")  # Quick, since each field is nearly in order.
    order = order[stable_order(keys[order])]
    keys, cells = keys[order], cells[order]
    firsts = run_starts(keys, cells)
    keys, counts = keys[firsts], np.diff(firsts, append=len(keys))
    families, columns = np.divmod(cells[firsts], width)

    scales = np.array(list(FIELD_WEIGHTS.values())) * (K1 + 1)
    weights = scales[columns] * counts / (counts + K1 * (1 - B + B * lengths[families, columns]))
    starts = run_starts(keys, families)
    postings = np.empty(len(starts), _POSTING)
    postings["family"] = first + families[starts]
    postings["weight"] = (1 - ECHO) * np.maximum.reduceat(weights, starts) + ECHO * np.add.reduceat(weights, starts)
    return keys[starts], postings.view(np.uint64)  # NumPy moves plain numbers faster than records.
