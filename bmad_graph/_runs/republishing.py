"""Putting back the missing documents of a run that has nothing to do."""

from bmad_graph._documents.decision_log import is_decision_log
from bmad_graph._documents.folder import OutputFolder
from bmad_graph._documents.marks import is_for_other_work
from bmad_graph._engine.host import Host
from bmad_graph._store.record import BmadResult, RunRecord
from bmad_graph._store.run_store import RunStore
from bmad_graph._text.frontmatter import parse_page


def with_documents_restored(host: Host, store: RunStore, record: RunRecord) -> BmadResult:
    with host.looking_at_output():
        folder = host.output_folder(record.folder)
        if _holds_other_work(folder, record, store):
            folder = folder.subfolder(record.brief.jira_ticket or store.session_id)
        for name, key in record.documents.items():
            if not folder.has(name):
                folder.require_writable(name, "Choose another --output-dir.")
                folder.write(name, store.get(key))
    artifacts = [host.shown(folder.directory / name) for name in record.documents if not is_decision_log(name)]
    result = record.result.model_copy(update={"artifacts": artifacts})
    store.update(result=result, folder=folder.relative)
    return result


def _holds_other_work(folder: OutputFolder, record: RunRecord, store: RunStore) -> bool:
    """Since the run finished, its document may have gone and another ticket's taken the path."""

    def is_others(text: str | None) -> bool:
        return is_for_other_work(parse_page(text or ""), record.brief.jira_ticket, record.brief.problem_statement)

    # An edited document was another brief's all along.
    return any(is_others(folder.read(name)) and not is_others(store.get(key)) for name, key in record.documents.items())
