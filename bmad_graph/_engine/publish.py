"""The node that puts a run's documents in the output folder. It is safe to repeat, and people's text wins."""

from bmad_graph._checks.finding import Finding, warning
from bmad_graph._documents.hand_edits import Merged, merge_hand_edit
from bmad_graph._documents.marks import is_for_other_work
from bmad_graph._documents.progress import read_progress
from bmad_graph._engine.holding import step_aside
from bmad_graph._engine.result import result_of
from bmad_graph._engine.run import Run
from bmad_graph._engine.state import Document, Update
from bmad_graph._errors import SourceError
from bmad_graph._store.events import DocumentPublished, Notice
from bmad_graph._store.run_store import content_hash
from bmad_graph._text.frontmatter import parse_page


def publish(run: Run) -> Update:
    _step_aside_for_other_work(run)
    documents, findings = dict(run.state["documents"]), list(run.state["findings"])
    for name in run.published:
        try:
            documents[name] = _publish_one(run, name, findings)
        except SourceError as error:
            if error.code != "exists":
                raise
            # Someone made the file in a Volume between the look and the write.
            _step_aside_for_other_work(run)
            documents[name] = _publish_one(run, name, findings)
    run.state.update({"documents": documents, "findings": findings})
    result = result_of(run, "running")
    texts = {name: documents[name]["text"] for name in run.published}
    placed = {"folder": run.state["folder"], "document": run.setup["document"], "documents": texts}
    run.store.update(result=result, stages=run.store.load().with_stage(run.setup["position"], **placed))
    return {"documents": documents, "findings": findings, "artifacts": result.artifacts}


def _step_aside_for_other_work(run: Run) -> None:
    """While this run was stopped, another ticket's may have taken its path, or another writer its document."""
    name = run.setup["document"]
    on_disk = run.folder.read(name) if name else None
    if name is None or on_disk is None or run.edits_a_document:
        return
    document = run.state["documents"][name]
    if document["replaces"] == name or content_hash(on_disk) in document["seen"]:
        return
    if is_for_other_work(parse_page(on_disk), run.brief.jira_ticket, run.brief.problem_statement):
        step_aside(run, name, run.brief.jira_ticket)
    elif name.endswith(".md") and _was_carried_on(run, document, on_disk):
        step_aside(run, name, None)


def _was_carried_on(run: Run, document: Document, on_disk: str) -> bool:
    """Whether another run or an IDE has done further steps. Merging would mix two versions of each."""
    output = run.workflow.output
    if not output or run.is_outline:
        return False
    base, ours = run.store.get(document["published"]) if document["published"] else "", run.store.get(document["text"])
    was, own, now = (read_progress(parse_page(text), run.workflow, output) for text in (base, ours, on_disk))
    if set(now.done) <= set(was.done) and (now.state != "finished" or was.state == "finished"):
        return False
    # The same progress as ours may be our own, if a kill came between publishing and its checkpoint.
    return now != own or bool(merge_hand_edit(base, ours, on_disk).conflicts)


def _publish_one(run: Run, name: str, findings: list[Finding]) -> Document:
    document, on_disk = run.state["documents"][name], run.folder.read(name)
    text, shown = run.store.get(document["text"]), run.host.shown(run.folder.directory / name)
    if on_disk not in (None, text) and document["replaces"] == name:
        _back_up(run, name)
    elif on_disk is not None and on_disk != text and content_hash(on_disk) not in document["seen"]:
        base = run.store.get(document["published"]) if document["published"] else ""
        merged = merge_hand_edit(base, text, on_disk) if name.endswith(".md") else _whole_file(base, text, on_disk)
        run.emit(Notice(message=f"{shown} was edited by hand, and those edits are kept."))
        if merged.conflicts:
            findings.append(edit_conflict(run, name, merged, text))
        text = merged.text
    if on_disk != text:
        run.folder.write(name, text)
        run.emit(DocumentPublished(path=shown))
    if (working := document["replaces"]) and working != name and run.folder.has(working):
        if content_hash(run.folder.read(working) or "") not in document["seen"] or name == run.setup["document"]:
            _back_up(run, working)
        run.folder.remove(working)
    key = run.store.put(text)
    return Document(text=key, published=key, seen=list(dict.fromkeys([*document["seen"], key])), replaces=None)


def edit_conflict(run: Run, name: str, merged: Merged, ours: str) -> Finding:
    return warning(
        "edit_conflict",
        f"A hand edit of {run.host.shown(run.folder.directory / name)} met this run's change to "
        f"{', '.join(merged.conflicts)}. The hand edit stands, and the run's text is in {run.store.keep(name, ours)}.",
    )


def _whole_file(base: str, ours: str, theirs: str) -> Merged:
    return Merged(theirs, [] if ours == base else ["the file"])


def _back_up(run: Run, name: str) -> None:
    copy = run.folder.back_up(name, run.store.session_id)
    run.emit(Notice(message=f"The earlier {name} is kept beside it as {copy.name}."))
