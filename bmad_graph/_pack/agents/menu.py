"""What a menu item leads to in this install."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from bmad_graph._errors import InputError
from bmad_graph._pack.agents.model import Agent, MenuItem
from bmad_graph._pack.inventory import short_name
from bmad_graph._pack.pack import Pack
from bmad_graph._pack.routes import WorkflowRoute
from bmad_graph._text.variables import fill

_INVOKES = re.compile(r"(?:invoke|run|use) (?:the )?`([\w-]+)` skill\b", re.IGNORECASE)
_MISSING_PROMPT = re.compile(r"#[\w-]+")


@dataclass(frozen=True)
class Target:
    """All empty for an item that the agent answers by itself."""

    path: Path | None = None
    """The file that it names, or its skill's. It need not exist."""
    workflow: str = ""
    """The name under which `run` knows that file."""
    lacking: str = ""
    """What it names that is not there, as written."""


def target_of(pack: Pack, agent: Agent, item: MenuItem) -> Target:
    if item.target.lower() == "todo":
        return Target(lacking="todo")
    if item.target:
        is_name = item.handler == "skill" and not re.search(r"[/\\]|\.md$", item.target)
        return _skill(pack, agent, item.target) if is_name else _file(pack, agent, item.target)
    if invoked := _INVOKES.match(item.action):
        return _with_preset(pack, _skill(pack, agent, invoked[1]), item.action)
    return Target(lacking=item.action if _MISSING_PROMPT.fullmatch(item.action) else "")


def path_of(pack: Pack, agent: Agent, written: str) -> Path:
    """Absolute and normalised. A bare path starts beside the agent if the file is there, else at the project."""
    files = pack.files
    text = files.without_root(fill(written, {"skill-root": files.relative(agent.path.parent)})).replace("\\", "/")
    if "{" in text:
        text = fill(text, pack.config.variables(module_of(pack, agent), agent.path))
    beside = files.join(agent.path.parent, text)
    return beside if not written.startswith("{") and files.has(beside) else files.locate(text)


def module_of(pack: Pack, agent: Agent) -> str:
    return next(module.partition("/")[0] for (module, _), other in pack.agents.items() if other is agent)


def _file(pack: Pack, agent: Agent, written: str) -> Target:
    path = path_of(pack, agent, written)
    # A workflow that was rewritten in the other format is still the one meant.
    namesakes = [path.with_suffix(suffix) for suffix in (".md", ".yaml")] if path.stem == "workflow" else []
    for file in (path, *namesakes, path.with_name("workflow.md") if path.name == "SKILL.md" else path):
        if route := next((route for route in pack.routes if route.workflow_file == file), None):
            return Target(path if pack.files.has(path) else file, _full_name(route))
    if pack.files.has(path):
        return Target(path)
    if "/" not in written and not path.suffix:
        return _skill(pack, agent, written)
    return Target(path, lacking=pack.files.without_root(written))


def _skill(pack: Pack, agent: Agent, name: str) -> Target:
    own = module_of(pack, agent)
    routes = [route for route in pack.routes if short_name(route.name) == short_name(name)]
    if route := min(routes, key=lambda route: route.module != own, default=None):
        return Target(route.workflow_file, _full_name(route))
    file = pack.files.skill_file(name)
    return Target(file) if file else Target(lacking=name)


def _with_preset(pack: Pack, target: Target, prompt: str) -> Target:
    """A prompt that asks a skill for "market research" means `market-research`, if that name leads to the skill."""
    for name in map("-".join, pairwise(re.findall(r"[\w-]+", prompt.lower())[:40])):
        try:
            route = pack.route(name)
        except InputError:
            continue
        if route.workflow_file == target.path and route.choices:
            return Target(target.path, name)
    return target


def _full_name(route: WorkflowRoute) -> str:
    return f"{route.module}/{route.name}"
