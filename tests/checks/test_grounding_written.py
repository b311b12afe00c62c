"""The benchmark's freely written documents. It plants every name, which takes minutes; this takes a sample."""

import random
import sys

import pytest
from support.project import REPOSITORY

from bmad_graph._checks.grounding.document import Grounding

sys.path.append(str(REPOSITORY / "benchmarks"))

from written_names import LEVELS, MARK, SETS, as_written, sources_of


@pytest.mark.parametrize("name", sorted(path.parent.name for path in SETS.glob("*/catalog.txt")))
def test_a_written_plan_has_no_error_and_names_planted_in_it_are_caught(name, tmp_path):
    documents = [path.read_text("utf-8") for path in sorted((SETS / name).glob("*.md"))]
    grounding = Grounding(sources_of(SETS / name, tmp_path), map(as_written, documents))
    for marked in documents:
        clean = {claim.verdict for claim in grounding.claims(as_written(marked))}
        assert [verdict for verdict in clean if verdict.standing == "absent"] == []
        for mark in random.Random(1).sample(list(MARK.finditer(marked)), 3):
            planted = grounding.claims(as_written(marked, [mark.start()]))
            flagged = [each for each in planted if each.verdict.standing in LEVELS and each.verdict not in clean]
            assert any(marked.count("\n", 0, mark.start()) + 1 in each.lines for each in flagged), mark[0]
