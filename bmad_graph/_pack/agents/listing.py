"""Agents as JSON, for the `agents` command and the HTTP routes."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bmad_graph._errors import InputError
from bmad_graph._pack.agents.menu import module_of, path_of, target_of
from bmad_graph._pack.agents.model import Agent, MenuItem
from bmad_graph._pack.files import Fault
from bmad_graph._pack.pack import Pack


def agents_body(
    project: Path, agent_id: str | None = None, warn: Callable[[str], None] = lambda _: None
) -> dict[str, Any]:
    """`{"agents": [...]}` by module and name, or the one agent with `agent_id`. `warn` hears of the pack's faults.

    Raises InputError with `config_not_loaded`, `agents_not_found`, `agent_not_found`, `ambiguous_agent` or
    `invalid_agent_file`.
    """
    try:
        pack = Pack.open(project)
    except InputError as error:
        raise InputError("config_not_loaded", error.message) from error
    for warning in pack.warnings:
        warn(warning)
    if agent_id is not None:
        return _describe(pack, find_agent(pack, agent_id))
    if not pack.agents:
        message = f"The pack in {pack.folder} has no usable agent. Write one with: bmad-graph agents new"
        raise InputError("agents_not_found", message)
    return {"agents": [_describe(pack, pack.agents[key]) for key in sorted(pack.agents)]}


def find_agent(pack: Pack, wanted: str) -> Agent:
    """By id or frontmatter name, with or without `module/`; else by its file's name or the name that it goes by."""
    name = wanted.strip().lower()
    if not name:
        raise InputError("agent_not_found", "The agent's id is empty. `bmad-graph agents` lists them.")
    named = {
        f"{module}/{short}": agent
        for (module, short), agent in pack.agents.items()
        for own in (agent.id, agent.frontmatter_name, agent.frontmatter_name.replace(" ", "-"))
        if name in (own.lower(), f"{module}/{own}".lower())
    }
    if len(named) == 1:
        return next(iter(named.values()))
    try:
        path = pack.persona_path(name)
    except InputError as error:
        if named:
            raise InputError(
                "ambiguous_agent", f"`{wanted}` names several agents. Choose {' or '.join(named)}."
            ) from error
        if fault := _why_skipped(pack, name):
            raise InputError("invalid_agent_file", f"{fault.problem} {fault.remedy}") from error
        raise
    return next(agent for agent in pack.agents.values() if agent.path == path)


def _why_skipped(pack: Pack, name: str) -> Fault | None:
    stem = re.escape(name.rpartition("/")[2].removesuffix(".agent.yaml").replace(" ", "-"))
    place = re.compile(rf"/agents/(?:[^/]+/)?{stem}\.md$|/(?:bmad-)?(?:agent-)?{stem}/skill\.md$")
    return next((f for f in pack.files.faults if f.severity == "error" and place.search(f.path.lower())), None)


def _describe(pack: Pack, agent: Agent) -> dict[str, Any]:
    try:
        items = [_describe_item(pack, agent, item) for item in agent.menu]
    except InputError as error:
        raise InputError("config_not_loaded", error.message) from error
    return {
        "id": agent.id,
        "name": agent.display_name,
        "title": agent.title,
        "icon": agent.icon,
        "frontmatter_name": agent.frontmatter_name,
        "description": agent.description,
        "module": module_of(pack, agent),
        "file": str(agent.path),
        "capabilities": list(agent.capabilities),
        "persona": {
            "role": agent.role,
            "identity": agent.identity,
            "communication_style": agent.communication_style,
            "principles": list(agent.principles),
        },
        "activation": list(agent.activation),
        "handlers": dict(agent.handlers),
        "rules": list(agent.rules),
        "menu_items": items,
        "workflows": sorted({item[key] for item in items for key in ("workflow", "exec") if item[key]}),
    }


def _describe_item(pack: Pack, agent: Agent, item: MenuItem) -> dict[str, Any]:
    target = target_of(pack, agent, item)
    path = str(target.path) if target.path else None
    return {
        "code": item.code,
        "cmd": item.cmd,
        "label": item.label,
        "workflow": path if item.handler == "workflow" else None,
        "exec": None if item.handler == "workflow" else path,
        "skill": item.target if item.handler == "skill" else None,
        "action": item.action or None,
        "data": str(path_of(pack, agent, item.data)) if item.data else None,
        "available": not target.lacking,
    }
