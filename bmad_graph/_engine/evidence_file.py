"""The file beside a document that says what its facts rest on."""

from pathlib import PurePosixPath

from bmad_graph._checks.grounding.document import Grounding
from bmad_graph._documents.marks import EVIDENCE_SUFFIX
from bmad_graph._engine.grounding import checked_documents
from bmad_graph._engine.prompting import render
from bmad_graph._engine.run import Run
from bmad_graph._engine.state import Document
from bmad_graph._store.run_store import content_hash

_ORDER = ("absent", "doubtful", "unverified", "new", "found")


def evidence_document(run: Run, grounding: Grounding) -> dict[str, Document]:
    """Nothing for a run that had nothing to look at."""
    main = run.setup["document"]
    if not main or run.is_outline or not (run.surroundings["can_discover"] or run.state["web_sources"]):
        return {}
    claims = {name: grounding.claims(text) for name, text in checked_documents(run).items()}
    text = render(
        "evidence",
        document=PurePosixPath(main).name,
        session_id=run.store.session_id,
        date=run.variables["date"],
        sources=run.surroundings["sources"].split("\n"),
        synced={each.label: last.at for each in run.host.sources.catalogs.remote if (last := each.synced())},
        troubles=[finding["message"] for finding in run.state["findings"] if finding["code"] == "source_unavailable"],
        claims={
            name: sorted(each, key=lambda c: _ORDER.index(c.verdict.standing)) for name, each in claims.items() if each
        },
        rounds=run.evidence(),
        web_sources=run.state["web_sources"],
    )
    name = PurePosixPath(main).with_suffix(EVIDENCE_SUFFIX).as_posix()
    # Another run's evidence is kept as a backup.
    ours = [stage.documents[name] for stage in run.store.load().stages if name in stage.documents]
    replaces = None if content_hash(run.folder.read(name) or "") in ours else name
    return {name: Document(text=run.store.put(f"{text}\n"), published=None, seen=ours, replaces=replaces)}
