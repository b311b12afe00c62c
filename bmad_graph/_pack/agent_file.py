"""One agent, from any of its three forms: XML in a fence, a Markdown skill, or a skill with TOML."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.parsers import expat

from bmad_graph._errors import InputError
from bmad_graph._pack.config import Config, table
from bmad_graph._pack.files import REINSTALL, PackFiles
from bmad_graph._pack.manifest import unescape
from bmad_graph._pack.overrides import COMMON_KEYS, layered, override_files
from bmad_graph._text.frontmatter import Page, parse_page

MAX_AGENT_BYTES = 200_000

_REFERENCES = ("file:", "skill:")
# Many real agents are not well-formed XML, so tags are scanned, never parsed.
_AGENT_TAG = re.compile(r'<agent\s((?:"[^"\n]*"|[^<>"]){0,500})>')
_ITEM_TAG = re.compile(r'<item\s((?:"[^"]{0,5000}"|[^<>"]){0,500})>')
_STEP_TAG = re.compile(r"<step\b[^<>]{0,200}>")
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_TABLE_ROW = re.compile(r"^\| *([A-Z]{1,5}) *\|.*\|([^|\n]*)\| *$", re.MULTILINE)
_BULLET = re.compile(r"^[ \t]*[-*] +(.*(?:\n[ \t]+[^-*\s].*)*)", re.MULTILINE)


@dataclass(frozen=True)
class MenuItem:
    code: str
    target: str
    """A path or a skill's name, as written. Empty where the item launches nothing."""
    defined_in: Path
    line: int | None = None


@dataclass(frozen=True)
class Agent:
    path: Path
    name: str
    display_name: str
    title: str
    role: str
    identity: str
    communication_style: str
    principles: tuple[str, ...]
    menu: tuple[MenuItem, ...]
    activation: tuple[str, ...] = ()
    """What an XML agent does when an IDE starts it."""
    notes: tuple[str, ...] = ()
    """The memories and standing actions that a team has given it."""
    references: tuple[str, ...] = ()
    """Its standing facts that name a `file:` or a `skill:`."""


def read_agent(files: PackFiles, path: Path) -> Agent:
    text = files.read(path, MAX_AGENT_BYTES)
    if "<!ENTITY" in text:
        message = f"{files.relative(path)} declares XML entities, which are never expanded. Write their text out."
        raise InputError("invalid_agent_file", message)
    page = parse_page(text)
    if tag := _AGENT_TAG.search(text, len(text) - len(page.body)):
        return _customised(files, _xml_agent(files, path, text, tag))
    if path.name == "SKILL.md" or _section(page.body, "Identity"):
        return _skill_agent(files, path, page)
    raise InputError("invalid_agent_file", f"{files.relative(path)} describes no agent. {REINSTALL}")


def is_agent_skill(files: PackFiles, skill_file: Path) -> bool:
    folder = skill_file.parent
    settings = files.read_optional(folder / "customize.toml") + files.read_optional(folder / "bmad-skill-manifest.yaml")
    return bool(re.search(r"""^(\[agent\]|type: *["']?agent\b)""", settings, re.MULTILINE))


def _xml_agent(files: PackFiles, path: Path, text: str, tag: re.Match[str]) -> Agent:
    markup, attributes = text[tag.start() :], _attributes(tag[1])
    try:
        expat.ParserCreate().Parse(markup.rpartition("</agent>")[0] + "</agent>", True)
    except expat.ExpatError as error:
        problem = f"Its XML is not well-formed ({expat.ErrorString(error.code)}), so it is read loosely."
        line = _line_at(text, tag.start()) + error.lineno - 1
        files.report(path, problem, "Check its quotes, and escape `&` and `<`.", line, code="malformed_agent")
    persona, menu = _inside(markup, "persona"), []
    for match in _ITEM_TAG.finditer(text, max(text.find("<menu>"), tag.start())):
        item = _attributes(match[1])
        code = item.get("cmd", "").partition(" ")[0].lstrip("*")
        menu.append(MenuItem(code, _target(item), path, _line_at(text, match.start())))
    activation = _STEP_TAG.split(markup.partition("<activation")[2].partition("</activation>")[0])[1:]
    return Agent(
        path=path,
        name=path.stem,
        display_name=attributes.get("name", path.stem),
        title=attributes.get("title", ""),
        role=_one_line(unescape(_inside(persona, "role"))),
        identity=_one_line(unescape(_inside(persona, "identity"))),
        communication_style=_one_line(unescape(_inside(persona, "communication_style"))),
        principles=_principles(unescape(_inside(persona, "principles"))),
        menu=tuple(menu),
        activation=tuple(_one_line(step.partition("</step>")[0]) for step in activation),
    )


def _customised(files: PackFiles, agent: Agent) -> Agent:
    """An installer compiles this file into the agent. Applying it here too spares the team that step."""
    path = files.manifest_path(f"agents/{files.module_of(agent.path)}-{agent.name}.customize.yaml")
    custom = files.read_yaml(path)
    persona = table(custom, "persona")
    added = [
        MenuItem(_first(item.get("trigger")).partition(" ")[0], _target(item), path)
        for item in map(table, _listed(custom.get("menu")))
    ]
    notes = (*_listed(custom.get("critical_actions")), *_listed(custom.get("memories")))
    return replace(
        agent,
        display_name=_first(table(custom, "agent", "metadata").get("name"), agent.display_name),
        role=_first(persona.get("role"), agent.role),
        identity=_first(persona.get("identity"), agent.identity),
        communication_style=_first(persona.get("communication_style"), agent.communication_style),
        principles=_principles(persona.get("principles") or "") or agent.principles,
        menu=(*agent.menu, *(item for item in added if all(item.code != own.code for own in agent.menu))),
        notes=tuple(map(_first, filter(None, notes))),
    )


def _skill_agent(files: PackFiles, path: Path, page: Page) -> Agent:
    name = path.parent.name if path.name == "SKILL.md" else path.stem
    layers = (path.with_name("customize.toml"), *override_files(files, name))
    toml = layered(files, layers[0], name, "agent")
    standing = [_first(item) for key in COMMON_KEYS for item in _listed(toml.get(key))]
    manifest = files.read_yaml(path.with_name("bmad-skill-manifest.yaml"))
    heading = re.search(r"^# +(.+)", page.body, re.MULTILINE)
    heading_name, _, heading_title = (heading[1] if heading else name).partition(" — ")

    central = {} if toml else table(Config(files).agents, name)

    if isinstance(items := toml.get("menu"), list):
        menu = [_toml_item(files, layers, item) for item in map(table, items)]
    else:
        text = files.read(path)
        rows = _TABLE_ROW.finditer(text)
        menu = [MenuItem(row[1], row[2].strip(" `"), path, _line_at(text, row.start())) for row in rows]
    return Agent(
        path=path,
        name=name,
        display_name=_first(toml.get("name"), manifest.get("displayName"), central.get("name"), heading_name),
        title=_first(toml.get("title"), manifest.get("title"), central.get("title"), heading_title),
        role=_first(toml.get("role"), manifest.get("role"), _section(page.body, "Role")),
        identity=_first(toml.get("identity"), _section(page.body, "Identity"), manifest.get("identity")),
        communication_style=_first(
            toml.get("communication_style"),
            _section(page.body, "Communication Style"),
            manifest.get("communicationStyle"),
        ),
        principles=_principles(
            toml.get("principles") or _section(page.body, "Principles") or manifest.get("principles") or ""
        ),
        menu=tuple(menu),
        notes=tuple(item for item in standing if item and not item.startswith(_REFERENCES)),
        references=tuple(item for item in standing if item.startswith(_REFERENCES)),
    )


def _toml_item(files: PackFiles, layers: tuple[Path, ...], item: dict[str, Any]) -> MenuItem:
    code, skill = _first(item.get("code")), _first(item.get("skill"))
    for path in reversed(layers):
        text = files.read_optional(path)
        if (start := text.find(f'"{skill}"')) >= 0:
            return MenuItem(code, skill, path, _line_at(text, start))
    return MenuItem(code, skill, layers[0])


def _attributes(text: str) -> dict[str, str]:
    return {name: unescape(double or single) for name, double, single in _ATTRIBUTE.findall(text)}


def _target(item: dict[str, Any]) -> str:
    return _first(item.get("exec"), item.get("workflow"))


def _first(*choices: Any) -> str:
    return _one_line(str(next(filter(None, choices), "")))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _inside(markup: str, tag: str) -> str:
    return markup.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def _section(markdown: str, heading: str) -> str:
    match = re.search(rf"^#+ {heading} *\n(.*?)(?=^#|\Z)", markdown, re.MULTILINE | re.DOTALL | re.IGNORECASE)
    return match[1].strip() if match else ""


def _principles(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list):
        text = str(value).strip()
        if text.startswith(("- ", "– ", "— ")) and "\n" not in text:  # Word processors lengthen the dash.
            # The installer joins a list onto one line. A dash before a small letter is punctuation.
            value = re.split(r" [-–—] (?![a-z])", text[2:])
        else:
            value = _BULLET.findall(text) or text.splitlines()
    return tuple(line for item in value if (line := _one_line(str(item))))


def _one_line(text: str) -> str:
    return " ".join(text.split())
