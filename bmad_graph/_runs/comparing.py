"""The difference between two runs' documents."""

from difflib import unified_diff
from pathlib import Path

from bmad_graph._documents.decision_log import is_decision_log
from bmad_graph._documents.marks import EVIDENCE_SUFFIX
from bmad_graph._errors import InputError
from bmad_graph._store.run_store import RunStore


def compare_runs(project: Path, first_id: str, second_id: str | None) -> tuple[str, str, dict[str, str]]:
    """The two ids, and a unified diff by document. With one id, it is a fork, set against the run that it came from.

    These are the texts as each run last published them, so they survive the files' removal.
    """
    if second_id is None:
        fork = RunStore(project, first_id).load().fork
        if fork is None:
            raise InputError("bad_usage", f"Run {first_id} is no fork. Name a second run to compare it with.")
        first_id, second_id = fork.of, first_id
    first, second = (_documents(RunStore(project, each)) for each in (first_id, second_id))
    diffs = {
        name: "\n".join(
            unified_diff(
                first.get(name, []), second.get(name, []), f"{first_id}/{name}", f"{second_id}/{name}", lineterm=""
            )
        )
        for name in first | second
    }
    return first_id, second_id, {name: diff for name, diff in diffs.items() if diff}


def _documents(store: RunStore) -> dict[str, list[str]]:
    documents = {name: key for stage in store.load().stages for name, key in stage.documents.items()}
    own = (name for name in documents if not is_decision_log(name) and not name.endswith(EVIDENCE_SUFFIX))
    return {name: store.get(documents[name]).splitlines() for name in own}
