"""How many planted names grounding catches, and how many real names and ordinary dotted words it flags."""

import argparse
import random
import tempfile
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

from bmad_graph._checks.grounding.document import Grounding
from bmad_graph._checks.grounding.mentions import is_dotted, read_lines
from bmad_graph._discovery.search.query import split_words
from bmad_graph._discovery.sources import Sources
from bmad_graph._discovery.tables import Table

SAMPLE = 400
SETTINGS = (
    "The job reads `{}` nightly.",
    "The job reads {}, nightly.",
    "- Source: **{}**.",
    "| `{}` | daily |",
    "Joined on the key (see {}).",
)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("bench grounding", description=__doc__)
    parser.add_argument("snapshots", nargs="+", type=Path, help=".jsonl catalog snapshots")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    options = parser.parse_args(arguments)
    # Real technical prose and code, which nobody wrote with these catalogs in mind.
    readmes = [text for each in distributions() if (text := each.metadata.get("Description"))]
    words = [{m.name for line in read_lines(text) for m in line.mentions if is_dotted(m.name)} for text in readmes]
    print("| Catalog | Invented names caught | Real names flagged | Ordinary dotted words flagged |\n|---|---|---|---|")
    for snapshot in options.snapshots:
        with tempfile.TemporaryDirectory() as cache:
            sources = Sources(Path.cwd(), [snapshot], [], Path(cache))
            grounding, planted = Grounding(sources), list(_planted(list(sources.catalogs.each[0].tables())))
            missed = [text for text, is_real in planted if not is_real and not _flagged(grounding, text)]
            real = [text for text, is_real in planted if is_real and _flagged(grounding, text)]
            ordinary = [name for text in readmes for name in _flagged(grounding, text)]
        fakes = sum(not is_real for _, is_real in planted)
        cells = (fakes - len(missed), fakes), (len(real), len(planted) - fakes), (len(ordinary), sum(map(len, words)))
        print(f"| {snapshot.parent.name} | {' | '.join(f'{part:,} of {whole:,}' for part, whole in cells)} |")
        if options.show:
            print(*missed, *real, *ordinary, sep="\n")
    return 0


def _flagged(grounding: Grounding, text: str) -> list[str]:
    return [claim.verdict.name for claim in grounding.claims(text) if claim.verdict.standing == "absent"]


def _planted(tables: list[Table]) -> Iterator[tuple[str, bool]]:
    """Sentences with one name each. An invented name is a real one with a word of the catalog added."""
    chance = random.Random(1)
    plain = [t for t in tables if t.columns and all(column.name.isidentifier() for column in t.columns)]
    vocabulary = sorted({word for t in plain for c in t.columns for word in split_words(c.name) if word.isalpha()})
    names = {name.lower() for t in tables for name in (t.full_name, *(f"{t.full_name}.{c.name}" for c in t.columns))}
    for table in chance.choices(plain, k=SAMPLE):
        for real in (table.full_name, f"{table.full_name}.{chance.choice(table.columns).name}"):
            for name in (real, f"{real}_{chance.choice(vocabulary)}"):
                for spelled in (name, name.partition(".")[2]):
                    yield chance.choice(SETTINGS).format(spelled), name.lower() in names
