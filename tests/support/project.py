"""A project to run things in, by default with a three-step workflow called `plan`."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from bmad_graph import BmadCatalog, BmadPersonaLoader, create_bmad_agent, run_bmad_workflow_sync
from bmad_graph._text.frontmatter import parse_page
from support.packs import write_files

REPOSITORY = Path(__file__).parents[2]
PROBLEM = "Vendors are entered twice, so spend cannot be totalled."
STEPS = FRAME, DESIGN, CLOSE = ["step-01-frame", "step-02-design", "step-03-close"]
CONFIG = "_bmad/mini/config.yaml"
WORKFLOW = "_bmad/mini/workflows/plan"
OUTPUT = "out/planning"
PLAN = f"{OUTPUT}/plan.md"


def step_file(step, text, next_step=None):
    link = f"nextStepFile: './{next_step}.md'\n" if next_step else ""
    keys = f"name: {step}\n{link}outputFile: '{{planning_artifacts}}/plan.md'\n"
    return {f"{WORKFLOW}/steps/{step}.md": f"---\n{keys}---\n\n{text}\n"}


def table(name, *columns):
    listed = [{"name": column, "type": "string", "comment": ""} for column in columns]
    return json.dumps({"catalog": "main", "schema": "erp", "name": name, "comment": "", "columns": listed})


MINI_PACK = {
    CONFIG: (
        "project_name: Mini\noutput_folder: out\nplanning_artifacts: '{project-root}/out/planning'\n"
        "communication_language: English\ndocument_output_language: English\n"
    ),
    f"{WORKFLOW}/workflow.md": f"---\nname: plan\ndescription: Plan a change\n---\n\nFollow `./steps/{FRAME}.md`.\n",
    f"{WORKFLOW}/plan-template.md": "---\nstepsCompleted: []\ninputDocuments: []\n---\n\n# Plan for {{project_name}}\n",
    **step_file(
        FRAME,
        "# Frame the problem\n\nCopy `../plan-template.md` to `{outputFile}`.\n\n"
        "Look for `{planning_artifacts}/*brief*.md`.\n\n- Who suffers from this today?",
        DESIGN,
    ),
    **step_file(DESIGN, "# Design the change\n\n- Which tables must change?", CLOSE),
    **step_file(CLOSE, "# Close the plan\n\n- What could still go wrong?"),
}
SOURCES = {
    "bmad-graph.toml": 'catalog = ["catalog.jsonl"]\nrepo = ["repo"]\n',
    "catalog.jsonl": "\n".join(
        [
            table("dim_vendor", "vendor_id", "tax_number"),
            table("vendor_archive", "vendor_id", "archived_on"),
            table("fact_invoice", "invoice_id", "gross_amount"),
        ]
    ),
    "repo/sql/vendor_load.sql": "select * from staging_suppliers\n",
}


@dataclass
class Project:
    root: Path

    def add(self, files):
        write_files(self.root, files)
        return self

    def add_starter_pack(self):
        shutil.copytree(REPOSITORY / "_bmad", self.root / "_bmad")
        return self

    def run(self, session_id=None, *, workflow="plan", brief=None, **options):
        fields = {"problem_statement": PROBLEM} | (brief or {})
        return run_bmad_workflow_sync(workflow, fields, session_id=session_id, project=self.root, **options)

    def agent(self, **options):
        return create_bmad_agent(BmadCatalog(self.root / "_bmad"), BmadPersonaLoader(), "plan", **options)

    def read(self, name=PLAN):
        return (self.root / name).read_text(encoding="utf-8")

    def frontmatter(self, name=PLAN):
        return parse_page(self.read(name)).values

    def edit(self, old, new, name=PLAN):
        assert old in self.read(name)
        self.add({name: self.read(name).replace(old, new)})

    def has(self, name=PLAN):
        return (self.root / name).exists()

    def contents(self):
        """Every file and folder, to show that nothing has changed."""
        return {path.relative_to(self.root): path.is_file() and path.read_bytes() for path in self.root.rglob("*")}


def finding_codes(result):
    return [finding["code"] for finding in result.findings]
