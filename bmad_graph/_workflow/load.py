"""From a workflow's name to its `Workflow` value, through the reader for its dialect."""

from dataclasses import dataclass

from bmad_graph._errors import InputError
from bmad_graph._pack.files import Fault
from bmad_graph._pack.pack import Pack
from bmad_graph._pack.persona import BmadPersonaLoader
from bmad_graph._pack.routes import WorkflowRoute
from bmad_graph._workflow.customisation import Customisation
from bmad_graph._workflow.model import Dialect, Workflow
from bmad_graph._workflow.skill_hooks import customise
from bmad_graph._workflow.skill_intents import choose_intent
from bmad_graph._workflow.skill_prose import joined
from bmad_graph._workflow.skill_source import Skill, skill_text
from bmad_graph._workflow.skill_steps import compile_skill
from bmad_graph._workflow.source import Source
from bmad_graph._workflow.step_files import compile_step_files
from bmad_graph._workflow.step_graph import starts
from bmad_graph._workflow.xml_steps import compile_xml_steps, is_xml_workflow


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


def load_workflow(
    pack: Pack, name: str, persona_loader: BmadPersonaLoader | None = None, intent: str | None = None
) -> Workflow:
    """The compiled workflow. One that compiles but cannot run comes back with its `obstacle` set.

    `intent` wins over the one that an old name, such as `edit-prd`, implies.
    """
    route = pack.route(name)
    try:
        workflow = _compile(pack, route, intent or route.intent)
    except InputError as error:
        if error.code == "unknown_intent":
            raise
        raise InputError(error.code, f"Cannot load `{route.name}`. {error.message}") from error
    return _with_persona(pack, route, workflow, persona_loader or BmadPersonaLoader())


def list_workflows(pack: Pack) -> list[Listing]:
    """Every workflow, by module and name. A damaged one is listed with its fault as the reason."""
    return [_listing(pack, route) for route in sorted(pack.routes, key=lambda route: (route.module, route.name))]


def read_skill(pack: Pack, name: str) -> str:
    """Another skill's or workflow's instructions, for a planner that is told to invoke it."""
    route = pack.route(name.removeprefix("skill:").strip().partition(" ")[0])
    settings = Customisation(pack, route)
    dialect = _dialect(pack, route)
    if dialect == "skill":
        workflow = Workflow(name=route.name, module=route.module, dialect=dialect, first="", steps=())
        workflow = customise(pack, workflow.model_copy(update={"entry_text": skill_text(pack, name)[1]}), settings)
        parts = [workflow.entry_text]
    else:
        workflow = _compile(pack, route, route.intent)
        if dialect == "xml-steps":
            parts = [workflow.entry_text, *(f"## {step.title}\n\n{step.text}" for step in workflow.steps)]
        else:
            parts = [workflow.entry_text, "Its steps:", "\n".join(f"- `{step.path}`" for step in workflow.steps)]
    mode = f"The intent is **{route.intent}**." if route.intent else ""
    return joined(mode, *parts, *workflow.facts)


def _listing(pack: Pack, own: WorkflowRoute) -> Listing:
    """A forwarding skill is listed under its own name, as its target would run."""
    route = own
    dialect: Dialect = "skill"
    try:
        route = pack.route(f"{own.module}/{own.name}")
        dialect = _dialect(pack, route)
        reason = _compile(pack, route, route.intent).obstacle
    except InputError as error:
        reason = error.message
    return Listing(own.name, own.module, dialect, route.agent_name, reason is None, reason, own.description)


def _dialect(pack: Pack, route: WorkflowRoute) -> Dialect:
    if route.workflow_file.suffix == ".md" and starts(Source(pack.files, route.workflow_file)):
        return "step-files"
    return "xml-steps" if is_xml_workflow(pack, route) else "skill"


def _compile(pack: Pack, route: WorkflowRoute, wanted: str | None) -> Workflow:
    dialect, settings = _dialect(pack, route), Customisation(pack, route)

    def read(intent: str | None) -> Workflow:
        if dialect == "skill":
            return compile_skill(pack, Skill(pack, route, settings), intent)
        if dialect == "step-files":
            return compile_step_files(pack, route, Source(pack.files, route.workflow_file), intent)
        return compile_xml_steps(pack, route)

    workflow = read(None)
    if wanted and (intent := choose_intent(route.name, wanted, workflow.intents)) != workflow.intent:
        workflow = read(intent)
    return customise(pack, workflow, settings)


def _with_persona(pack: Pack, route: WorkflowRoute, workflow: Workflow, loader: BmadPersonaLoader) -> Workflow:
    if not route.agent_name:
        return workflow
    try:
        persona = loader.load_persona(pack.persona_path(route.agent_name, route.module))
    except InputError as error:
        problem = f"Its agent `{route.agent_name}` can't be read, so it runs without a persona."
        fault = Fault(workflow.path, problem, error.message, code=error.code)
        pack.files.report_workflow_fault(fault)
        return workflow.model_copy(update={"warnings": (*workflow.warnings, str(fault))})
    return workflow.model_copy(update={"persona": pack.files.without_root(persona.full_instruction)})
