"""Everything that can be known to be wrong before a run starts. It changes nothing."""

from dataclasses import dataclass
from datetime import datetime

from bmad_graph._discovery.sources import check_sources
from bmad_graph._documents.folder import require_writable
from bmad_graph._engine.host import Host
from bmad_graph._engine.inputs import Input, gather_inputs
from bmad_graph._engine.placement import Placement, place
from bmad_graph._errors import InputError
from bmad_graph._models.choice import OUTLINE
from bmad_graph._store.brief import Brief
from bmad_graph._store.run_store import STATE_FOLDER
from bmad_graph._workflow.model import Workflow


@dataclass(frozen=True)
class Survey:
    placement: Placement
    inputs: list[Input]


def survey(host: Host, workflow: Workflow, brief: Brief, model: str, *, overwrite: bool) -> Survey:
    if workflow.obstacle:
        raise InputError("not_runnable", f"{workflow.name} can't run here: {workflow.obstacle}")
    outline = model == OUTLINE
    placement = place(host, workflow, brief, datetime.now().astimezone(), outline=outline, overwrite=overwrite)
    inputs = gather_inputs(host, workflow, brief, placement, outline=outline)
    check_sources(host.settings.catalog, host.settings.repo)
    require_writable(placement.folder.path(placement.document or "any.md").parent, "Choose another --output-dir.")
    require_writable(host.project / STATE_FOLDER, "Runs are saved there, so the project must be writable.")
    return Survey(placement, inputs)
