"""Which story cites which requirement, in the documents that a run wrote or read."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from bmad_graph._checks.trace.coverage import Trace, trace_pair
from bmad_graph._checks.trace.document import documents_of
from bmad_graph._checks.trace.pairing import pair_up
from bmad_graph._report.stored import StoredRun


def traces_of(run: StoredRun, written: Mapping[str, str]) -> list[Trace]:
    """One for each PRD that has requirements. `written` holds the run's own plans by path."""
    own_names = {PurePosixPath(path).name for path in written}
    read = {each["path"]: each["text"] for state in run.states for each in state["setup"]["inputs"]}
    # A sharded input was frozen as one text, under its folder's name.
    named = {path if PurePosixPath(path).suffix else f"{path}.md": key for path, key in read.items()}
    texts = {
        path: run.text(key) or ""
        for path, key in named.items()
        if path.endswith(".md") and PurePosixPath(path).name not in own_names
    }
    traces = [trace_pair(prd, backlog) for prd, backlog in pair_up(documents_of({**texts, **written})).pairs]
    # A PRD that was only read, with no stories to set against it, says nothing of this run.
    return [trace for trace in traces if trace.requirements and (trace.backlog or trace.prd in written)]
