"""Every check that needs nothing but the documents' text."""

from collections.abc import Mapping
from dataclasses import dataclass

from bmad_graph._checks.finding import PlacedFinding
from bmad_graph._checks.form import repeated_sections, unfilled_slots, unlinked_shards
from bmad_graph._checks.trace.coverage import Trace, repeated_requirements, trace_pair
from bmad_graph._checks.trace.document import Document, documents_of
from bmad_graph._checks.trace.pairing import pair_up


@dataclass(frozen=True)
class Report:
    traces: list[Trace]
    """One for each PRD and its epics."""
    findings: list[PlacedFinding]
    """The traces' findings, and those about single files."""


def trace_documents(texts: Mapping[str, str]) -> Report:
    """`texts` holds each file by its POSIX path, with shards in reading order. Their content tells their kinds."""
    documents = documents_of(texts)
    pairing = pair_up(documents)
    traces = [trace_pair(prd, backlog) for prd, backlog in pairing.pairs]
    findings = [*pairing.findings, *(finding for trace in traces for finding in trace.findings)]
    findings += [finding for prd, _ in pairing.pairs if prd for finding in repeated_requirements(prd)]
    for name, text in texts.items():
        findings += [*repeated_sections(name, text), *unfilled_slots(name, text)]
    findings += [finding for document in documents for finding in unlinked_shards(document.name, document.parts)]
    return Report(traces, sorted(dict.fromkeys(findings), key=lambda finding: (finding.file, finding.line)))


def trace_texts(prd: Mapping[str, str], epics: Mapping[str, str]) -> Trace:
    """For a caller that knows which is which. Each holds one file, or a document's shards."""
    return trace_pair(*(Document(next(iter(parts)), parts) if parts else None for parts in (prd, epics)))
