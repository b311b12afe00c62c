"""The first node: it freezes what the run starts from, so that later changes to the project can't disturb it."""

import json
from dataclasses import asdict
from typing import Any

from langgraph.runtime import Runtime

from bmad_graph._checks.finding import Finding, warning
from bmad_graph._documents.marks import BRIEF_KEY, INPUTS_KEY, TICKET_KEY, digest_of
from bmad_graph._documents.template import from_template
from bmad_graph._engine.host import Host
from bmad_graph._engine.placement import Placement
from bmad_graph._engine.run import Run, guarded, model_override
from bmad_graph._engine.state import Document, InputDocument, RunState, Setup, Update, WorkflowInput
from bmad_graph._engine.survey import Survey, survey
from bmad_graph._store.brief import Brief, parse_brief
from bmad_graph._store.events import Notice
from bmad_graph._store.record import BmadResult, RunRecord
from bmad_graph._store.run_store import RunStore, new_session_id
from bmad_graph._text.frontmatter import parse_page
from bmad_graph._workflow.model import Workflow


def prepare(host: Host, workflow: Workflow, form: WorkflowInput, runtime: Runtime[Any]) -> Update:
    store = RunStore(host.project, host.session_id or new_session_id())
    if host.session_id:
        record = store.load()
        brief, overwrite = record.brief, record.overwrite
    else:
        brief = parse_brief({key: value for key, value in form.items() if key != "overwrite"}, "the graph's input")
        overwrite = form.get("overwrite") is True
    model = host.choose_model(model_override(runtime))
    found = survey(host, workflow, brief, model, overwrite=overwrite)
    if not host.session_id:
        result = BmadResult(session_id=store.session_id, workflow=workflow.name, status="running")
        frozen = [store.put(workflow.model_dump_json())]
        store.save(RunRecord(workflows=frozen, brief=brief, overwrite=overwrite, embedded=True, result=result))
    surroundings = _surroundings(host, brief)
    setup = Setup(
        session_id=store.session_id,
        workflow=store.put(workflow.model_dump_json()),
        brief=store.put(brief.model_dump_json()),
        model=model,
        overwrite=overwrite,
        document=found.placement.document,
        variables=found.placement.variables,
        inputs=_frozen_inputs(host, store, found),
        surroundings=store.put(json.dumps(surroundings)),
    )
    # Every key is set, because a thread that has run before still holds the last run's values.
    state = RunState(
        setup=setup,
        folder=found.placement.folder.relative,
        documents={},
        has_content=False,
        done_before=[],
        turn=None,
        next_step=workflow.first,
        steps_completed=[],
        discovery_query=None,
        discovery_results=None,
        evidence=[],
        decisions=[],
        assumptions=[],
        open_questions=[],
        findings=_unknown_names(surroundings),
        artifacts=[],
        bmad_result={},
    )
    return {**state, **guarded(Run(host, state, runtime), lambda run: _open_document(run, found.placement))}


def _frozen_inputs(host: Host, store: RunStore, found: Survey) -> list[InputDocument]:
    return [
        InputDocument(path=host.portable(each.path), parts=[*map(host.portable, each.parts)], text=store.put(each.text))
        for each in found.inputs
    ]


def _surroundings(host: Host, brief: Brief) -> dict[str, Any]:
    """What discovery can see, and what it makes of the names in the brief."""
    named = brief.discovered_context
    tables = {name: host.sources.table(name) for name in named.tables} if host.settings.catalog else {}
    files = {name: host.sources.find_file(name) for name in named.files} if host.settings.repo else {}
    return {
        "sources": host.sources.describe() if host.has_sources else "",
        "can_discover": host.has_sources or host.has_own_discovery,
        "facts": list(host.settings.facts),
        "tables": [asdict(table) for table in tables.values() if table],
        "files": [path for path in files.values() if path],
        "unknown": [name for name, found in (tables | files).items() if not found],
    }


def _unknown_names(surroundings: dict[str, Any]) -> list[Finding]:
    return [
        warning("unknown_name", f"The brief names {name}, which is in neither the catalog nor the repositories.")
        for name in surroundings["unknown"]
        if not name.endswith("(new)")
    ]


def _open_document(run: Run, placement: Placement) -> Update:
    for message in run.workflow.warnings:
        run.emit(Notice(message=message))
    if placement.document is None:
        return {}
    progress, existing = placement.progress, placement.existing
    on_disk = run.store.put(existing) if existing is not None else None
    text = existing if progress and existing else from_template("" if run.is_outline else run.template, run.variables)
    document = Document(
        text=run.store.put(_with_marks(run, text)),
        published=on_disk,
        seen=[on_disk] if on_disk else [],
        replaces=placement.replaces,
    )
    done = list(progress.done) if progress else []
    if progress and done:
        source = run.host.shown(run.folder.directory / (placement.replaces or placement.document))
        run.emit(Notice(message=f"Continuing {source} after {done[-1]}. To start afresh instead, pass --overwrite."))
        if progress.guessed:
            run.emit(Notice(message=f"These are no steps of the pack, and were matched by number: {progress.guessed}"))
    return {"documents": {placement.document: document}, "done_before": done, "has_content": bool(done)}


def _with_marks(run: Run, text: str) -> str:
    if not (run.setup["document"] or "").endswith(".md"):
        return text
    page = parse_page(text)
    marks: dict[str, Any] = {TICKET_KEY: run.brief.jira_ticket} if run.brief.jira_ticket else {}
    if run.is_outline:
        return page.render({"status": "outline", **marks})
    listed = page.values.get(INPUTS_KEY)
    listed = listed if isinstance(listed, list) else []
    parts = [part for each in run.setup["inputs"] for part in each["parts"] if part not in listed]
    return page.render({INPUTS_KEY: [*listed, *parts], **marks, BRIEF_KEY: digest_of(run.brief.problem_statement)})
