"""The messages that open a step. Stable text comes first, so that providers can cache it."""

import json
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from bmad_graph._documents.marks import OWNED_KEYS
from bmad_graph._documents.sections import parse_sections
from bmad_graph._documents.template import is_example
from bmad_graph._engine.discovery.evidence import describe_evidence, describe_table
from bmad_graph._engine.planner.fitting import fit
from bmad_graph._engine.prompting import render
from bmad_graph._engine.run import Run
from bmad_graph._text.frontmatter import parse_page
from bmad_graph._text.safe_yaml import dump_yaml
from bmad_graph._text.variables import fill

MAX_ATTACHMENT_CHARACTERS = 12_000


def opening_messages(run: Run) -> list[BaseMessage]:
    surroundings = json.loads(run.store.get(run.setup["surroundings"]))
    return [
        SystemMessage(_system(run, surroundings)),
        HumanMessage(_context(run, surroundings)),
        HumanMessage(_step(run)),
    ]


def _system(run: Run, surroundings: dict[str, Any]) -> str:
    return render(
        "planner",
        persona=fill(run.workflow.persona, run.variables),
        entry_text=fill(run.workflow.entry_text, run.variables),
        workflow=run.workflow.name,
        variables=run.variables,
        sources=surroundings["sources"],
        can_discover=surroundings["can_discover"],
        facts=surroundings["facts"],
    )


def _context(run: Run, surroundings: dict[str, Any]) -> str:
    fitted, brief = fit(run), run.brief.model_dump(exclude_defaults=True, exclude={"goal", "problem_statement"})
    page = parse_page(run.text(run.setup["document"] or "") or "")
    frontmatter = {key: value for key, value in page.values.items() if key not in OWNED_KEYS and value}
    described = {table["full_name"] for table in surroundings["tables"]}
    return render(
        "context",
        problem_statement=run.brief.problem_statement,
        brief_details=dump_yaml(brief) if brief else "",
        brief_tables=[describe_table(table) for table in surroundings["tables"]],
        brief_files=surroundings["files"],
        unknown_names=surroundings["unknown"],
        inputs=fitted.inputs,
        document_name=run.setup["document"],
        document=fitted.document,
        has_examples=any(map(is_example, parse_sections(page.body).walk())),
        evidence=[
            (each["question"], describe_evidence(each, described))
            for each in run.evidence()[: run.turn["rounds_before"]]
        ],
        frontmatter=dump_yaml(frontmatter) if frontmatter else "",
        decisions=run.state["decisions"],
        open_items=[item for item in (*run.state["assumptions"], *run.state["open_questions"]) if not item["settled"]],
    )


def _step(run: Run) -> str:
    output = run.workflow.output
    files = {path: fill(run.workflow.files[path], run.variables) for path in run.step.attachments}
    if output and output.template in files and not run.state["has_content"]:
        # The document is still the template, so it would be shown twice.
        del files[output.template]
    return render(
        "step",
        step=run.step.id,
        document=run.setup["document"] or "none",
        next_steps=run.next_steps,
        text=fill(run.step.text, run.variables),
        attached={path: text for path, text in files.items() if len(text) <= MAX_ATTACHMENT_CHARACTERS},
        too_large=[path for path, text in files.items() if len(text) > MAX_ATTACHMENT_CHARACTERS],
    )
