"""The agents' part of `doctor`: whether each has all its parts, and whether its menu leads anywhere."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from bmad_graph._errors import InputError
from bmad_graph._pack.agent_file import MOVE_PERSONA, persona_keys
from bmad_graph._pack.agents.activation import agent_config, config_file
from bmad_graph._pack.agents.menu import path_of, target_of
from bmad_graph._pack.agents.model import Agent, MenuItem
from bmad_graph._pack.agents.xml_form import AGENT_TAG
from bmad_graph._pack.pack import Pack
from bmad_graph._text.frontmatter import Page, parse_page

_NOT_INSTALLED = "Install what it names, or remove the item."
_ADD_PARTS = "Add what it lacks. `bmad-graph agents new` writes an agent with every part."
_FENCE = re.compile(r"^(?:```|~~~)", re.MULTILINE)


@dataclass(frozen=True)
class AgentSummary:
    id: str
    name: str
    title: str
    activation_steps: int
    menu: list[str]
    unavailable: list[str]
    """The menu's codes whose target is not installed."""


def examine_agent(pack: Pack, module: str, agent: Agent) -> AgentSummary:
    files, page = pack.files, parse_page(pack.files.read(agent.path))
    if agent.form == "xml":
        _report_frontmatter(pack, agent, page)
    # One finding an agent, so that a sketch of one does not bury the pack's other faults.
    if lacking := [*_lacking_structure(agent, page), *_lacking_content(agent)]:
        files.report(agent.path, f"It lacks {'; '.join(lacking)}.", _ADD_PARTS, code="incomplete_agent")
    _report_config(pack, agent)
    for code, uses in Counter(item.code.upper() for item in agent.menu if item.code).items():
        if uses > 1:
            problem = f"{uses} menu items have the code `{code}`."
            files.report(agent.path, problem, "Give each its own.", code="duplicate_menu_code")
    dead = [item.code for item in agent.menu if _report_dead(pack, agent, item)]
    codes = [item.code for item in agent.menu]
    return AgentSummary(f"{module}/{agent.name}", agent.display_name, agent.title, len(agent.activation), codes, dead)


def _report_config(pack: Pack, agent: Agent) -> None:
    """A broken config is one fault, of that file, however many agents load it."""
    broken = {fault.path for fault in pack.files.faults if fault.severity == "error" or fault.code == "invalid_yaml"}
    try:
        if pack.files.relative(config_file(pack, agent)) not in broken:
            agent_config(pack, agent)
    except InputError as error:
        problem, _, remedy = error.message.rpartition(". ")
        pack.files.report(agent.path, f"{problem}.", remedy, code="config_not_loaded")


def _report_frontmatter(pack: Pack, agent: Agent, page: Page) -> None:
    files, misplaced = pack.files, persona_keys(page)
    if misplaced:
        problem = f"Part of its persona is in frontmatter ({', '.join(misplaced)}), where BMAD never looks."
        line = files.line_of_key(agent.path, misplaced[0])
        files.report(agent.path, problem, MOVE_PERSONA, line, code="persona_in_frontmatter")
    elif extra := [key for key in page.values if key not in ("name", "description")]:
        problem = f"Its frontmatter has more than name and description ({', '.join(extra)}), which is not read."
        files.report(
            agent.path,
            problem,
            "Remove the rest.",
            files.line_of_key(agent.path, extra[0]),
            "info",
            "agent_frontmatter",
        )


def _lacking_structure(agent: Agent, page: Page) -> Iterator[str]:
    if agent.form != "xml":
        return
    if keys := [key for key in ("name", "description") if not page.values.get(key)]:
        yield f"{' and '.join(keys)} in its frontmatter"
    opening, *fences = _FENCE.split(AGENT_TAG.split(page.body, maxsplit=1)[0])
    if not any(line.strip() and not line.startswith(("#", "<")) for line in opening.splitlines()):
        yield "an opening line that tells the assistant to embody the agent"
    if len(fences) % 2 == 0:
        yield "an xml fence around `<agent>`"
    if not agent.activation:
        yield "`<activation>` steps"
    elif not agent.config:
        yield "an activation step that loads its module's config.yaml"
    used = {
        item.handler for item in agent.menu if item.handler not in (None, "skill") and item.defined_in == agent.path
    }
    # Installers add an `exec` item to every agent, and leave its handler out where there are others.
    handled = {kind for kind, _ in agent.handlers} | ({"exec"} if agent.handlers else set())
    if unhandled := sorted(map(str, used - handled)):
        yield f"a `<handler>` for its {' and '.join(unhandled)} items"
    if not agent.rules:
        yield "`<rules>`"


def _lacking_content(agent: Agent) -> Iterator[str]:
    persona = {
        "role": agent.role,
        "identity": agent.identity,
        "communication_style": agent.communication_style,
        "principles": agent.principles,
    }
    if empty := [name for name, value in persona.items() if not value]:
        yield f"{', '.join(empty)} in its persona"
    if not agent.menu:
        yield "a menu"


def _report_dead(pack: Pack, agent: Agent, item: MenuItem) -> bool:
    files = pack.files
    try:
        lacking = target_of(pack, agent, item).lacking
        data = path_of(pack, agent, item.data) if item.data else None
    except InputError:
        return True  # Its path needs a config that is broken, which is reported.
    if lacking:
        problem = f"Menu item `{item.code}` launches `{lacking}`, which is not installed."
        files.report(item.defined_in, problem, _NOT_INSTALLED, item.line, code="dead_menu_item")
    elif data and not data.is_file():
        problem = f"Menu item `{item.code}` passes on {files.relative(data)}, which is missing."
        files.report(item.defined_in, problem, "Add that file or correct the path.", item.line, code="missing_file")
    return bool(lacking)
