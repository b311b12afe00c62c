"""The names in a run's documents, looked up."""

import re
from functools import partial

from bmad_graph._checks.finding import Finding, error, warning
from bmad_graph._checks.grounding.claim import Claim, Standing, Verdict
from bmad_graph._checks.grounding.document import Grounding
from bmad_graph._documents.decision_log import is_decision_log
from bmad_graph._documents.inputs import is_by_product
from bmad_graph._engine.run import Run
from bmad_graph._engine.surroundings import brief_findings, with_source_findings
from bmad_graph._text.files import is_there

_CODES = ("unknown_name", "unverified_name")
# A review quotes what is wrong.
_REVIEW = re.compile(r"(^|/)(review|reconcile)-|(validation|readiness)[-_]report")


def checked_documents(run: Run) -> dict[str, str]:
    """The documents that make claims, as drafted so far."""
    drafts = run.state["turn"]["drafts"] if run.state["turn"] else {}
    keys = {name: document["text"] for name, document in run.state["documents"].items()} | drafts
    names = (n for n in keys if n.endswith(".md") and not (is_decision_log(n) or is_by_product(n) or _REVIEW.search(n)))
    return {name: run.store.get(keys[name]) for name in names} if run.host.has_sources and not run.is_outline else {}


def grounding_of(run: Run) -> Grounding:
    named = run.brief.discovered_context
    earlier = [run.brief.problem_statement, *named.tables, *named.files, *checked_documents(run).values()]
    earlier += [run.store.get(each["text"]) for each in run.setup["inputs"]]
    return Grounding(run.host.sources, earlier, partial(_is_elsewhere, run))


def newly_absent(run: Run, grounding: Grounding) -> dict[str, list[Claim]]:
    """What this step has written that is not there, by document."""
    absent = {}
    for name, text in checked_documents(run).items():
        if name in run.turn["drafts"] and (claims := _standing(grounding.claims(text), "absent", "doubtful")):
            earlier = {_subject(claim) for claim in grounding.claims(run.text(name) or "")}
            absent[name] = [claim for claim in claims if _subject(claim) not in earlier]
    return {name: claims for name, claims in absent.items() if claims}


def with_name_findings(run: Run, grounding: Grounding, findings: list[Finding]) -> list[Finding]:
    """They are made afresh, so a name that a later step or a person mends is no longer one."""
    findings = [*(finding for finding in findings if finding["code"] not in _CODES), *brief_findings(run)]
    for name, text in checked_documents(run).items():
        claims = grounding.claims(text)
        findings += [error("unknown_name", f"In {name}: {claim.describe()}") for claim in _standing(claims, "absent")]
        if unverified := [claim.verdict.name for claim in _standing(claims, "unverified")]:
            findings.append(warning("unverified_name", f"In {name}, {', '.join(unverified)} could not be looked up."))
    return with_source_findings(run, findings)


def _subject(claim: Claim) -> Verdict | str:
    """The table that a doubtful word is put down to, and the names like it, change as a document grows."""
    verdict = claim.verdict
    if verdict.standing != "doubtful":
        return verdict
    return verdict.name.rpartition(".")[2] if verdict.kind == "column" else verdict.name


def _standing(claims: list[Claim], *standings: Standing) -> list[Claim]:
    return [claim for claim in claims if claim.verdict.standing in standings]


def _is_elsewhere(run: Run, path: str) -> bool:
    drafts = run.state["turn"]["drafts"] if run.state["turn"] else {}
    own = (run.host.portable(run.folder.directory / name) for name in (*run.state["documents"], *drafts))
    on_disk = any(is_there(folder / path) for folder in (run.host.project, run.folder.directory))
    return on_disk or any(f"/{name}".endswith(f"/{path}") for name in own)
