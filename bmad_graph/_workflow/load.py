"""From a workflow's name to its `Workflow` value, through the reader for its dialect."""

import re
from dataclasses import dataclass

from bmad_graph._errors import InputError
from bmad_graph._pack.pack import Pack
from bmad_graph._pack.persona import BmadPersonaLoader
from bmad_graph._pack.routes import WorkflowRoute
from bmad_graph._workflow.model import Dialect, Workflow
from bmad_graph._workflow.source import Source
from bmad_graph._workflow.step_files import compile_step_files
from bmad_graph._workflow.step_graph import starts

_XML_STEP = re.compile(r"<step\s+n=")
_UNREAD_DIALECTS = {"xml-steps": "written as XML steps", "skill": "a prose skill"}


@dataclass(frozen=True)
class Listing:
    name: str
    module: str
    dialect: Dialect
    agent: str | None
    runnable: bool
    reason: str | None
    """Why it is not runnable."""
    description: str


def load_workflow(pack: Pack, name: str, persona_loader: BmadPersonaLoader | None = None) -> Workflow:
    """The compiled workflow. One that compiles but cannot run comes back with its `obstacle` set."""
    route = pack.route(name)
    try:
        workflow = _compile(pack, route, *_classify(pack, route))
    except InputError as error:
        raise InputError(error.code, f"Cannot load `{route.name}`. {error.message}") from error
    if not route.agent_name:
        return workflow
    persona = (persona_loader or BmadPersonaLoader()).load_persona(pack.persona_path(route.agent_name, route.module))
    return workflow.model_copy(update={"persona": pack.files.without_root(persona.full_instruction)})


def list_workflows(pack: Pack) -> list[Listing]:
    """Every workflow, by module and name. A damaged one is listed with its fault as the reason."""
    return [_listing(pack, route) for route in sorted(pack.routes, key=lambda route: (route.module, route.name))]


def _listing(pack: Pack, route: WorkflowRoute) -> Listing:
    dialect: Dialect = "skill"
    try:
        dialect, entry = _classify(pack, route)
        reason = _compile(pack, route, dialect, entry).obstacle
    except InputError as error:
        reason = error.message
    return Listing(route.name, route.module, dialect, route.agent_name, reason is None, reason, route.description)


def _classify(pack: Pack, route: WorkflowRoute) -> tuple[Dialect, Source | None]:
    """The dialect, and the entry file where it is Markdown."""
    if route.workflow_file.suffix != ".md":
        return "xml-steps", None
    entry = Source(pack.files, route.workflow_file)
    if starts(entry):
        return "step-files", entry
    named = {mention.path for mention in (*entry.mentions, *entry.key_mentions()) if mention.exists}
    instructions = [pack.files.read_optional(path) for path in named if path.stem == "instructions"]
    return "xml-steps" if any(map(_XML_STEP.search, [entry.text, *instructions])) else "skill", entry


def _compile(pack: Pack, route: WorkflowRoute, dialect: Dialect, entry: Source | None) -> Workflow:
    if dialect == "step-files" and entry:
        return compile_step_files(pack, route, entry)
    message = f"It is {_UNREAD_DIALECTS[dialect]}, and only step-file workflows can be run. Run it in your IDE."
    raise InputError("not_runnable", message)
