"""The work that every contender is given: a brief, a catalog, five questions and the sections' text."""

import json
import random
import re
from pathlib import Path

from support.releases import release_project

SECTION_CHARACTERS = 3000
BRIEF = "Enrich hospital vendor records so that duplicate payments are caught."
TABLES = {
    "dim_vendor": ["vendor_id", "vendor_name", "tax_id"],
    "fact_invoice": ["invoice_id", "vendor_id", "amount"],
    "dim_facility": ["facility_id", "bed_count"],
}
# The step that asks, its question, and a table that the answer must name.
DISCOVERY = [
    ("step-02-discovery", "vendor tables", "main.erp.dim_vendor"),
    ("step-04-journeys", "facility bed count", "main.erp.dim_facility"),
    ("step-05-domain", "tax id columns", "main.erp.dim_vendor"),
    ("step-07-project-type", "vendor name", "main.erp.dim_vendor"),
    ("step-09-functional", "invoice amount", "main.erp.fact_invoice"),
]


def _steps(names: str) -> list[str]:
    return [f"step-{name}" for name in names.split()]


PRD_STEPS = _steps(
    "01-init 02-discovery 02b-vision 02c-executive-summary 03-success 04-journeys 05-domain 06-innovation "
    "07-project-type 08-scoping 09-functional 10-nonfunctional 11-polish 12-complete"
)
ARCHITECTURE_STEPS = _steps(
    "01-init 02-context 03-starter 04-decisions 05-patterns 06-structure 07-validation 08-complete"
)
EPICS_STEPS = _steps("01-validate-prerequisites 02-design-epics 03-create-stories 04-final-validation")

_STORY = "\n### Story 1.{0}: Task {0}\n\nCovers FR{0}.\n\n**Given** a clerk **When** they act **Then** it is done\n"
# What a whole plan needs, by step, to pass the traceability check.
TRACED = {
    "step-09-functional": "\n## Functional Requirements\n\n"
    + "".join(f"- FR{number}: A clerk can do task {number}.\n" for number in range(1, 6)),
    "step-03-create-stories": "\n## Epic 1: Tasks\n" + "".join(map(_STORY.format, range(1, 6))),
}

_EXAMPLE = Path(__file__).parents[2] / "examples/vendor-enrichment/plan/prd.md"
_WORDS = re.findall(r"(?<= )[a-z]+(?= )", _EXAMPLE.read_text(encoding="utf-8"))


def section(document: str, step: str, characters: int) -> str:
    """Words drawn from a real PRD. One repeated sentence would flatter any store that compresses."""
    draw, text = random.Random(f"{document} {step}"), ""
    while len(text) < characters:
        sentences = (" ".join(draw.choices(_WORDS, k=16)).capitalize() + "." for _ in range(6))
        text += " ".join(sentences) + "\n\n"
    return f"## Notes from {step}\n\n{text[: characters - 1].rstrip()}.\n"


def make_project(release: str, folder: Path) -> Path:
    release_project(release, folder)
    (folder / "bmad_input.json").write_text(json.dumps({"problem_statement": BRIEF}))
    with (folder / "catalog.jsonl").open("w") as catalog:
        for name, columns in TABLES.items():
            typed = [{"name": column, "type": "string"} for column in columns]
            print(json.dumps({"catalog": "main", "schema": "erp", "name": name, "columns": typed}), file=catalog)
    return folder
