"""One agent, from any of its three forms: XML in a fence, a Markdown skill, or a skill with TOML."""

import html
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.parsers import expat

from bmad_graph._errors import InputError
from bmad_graph._pack.config import merge, table
from bmad_graph._pack.files import REINSTALL, PackFiles
from bmad_graph._text.frontmatter import Page, parse_page

MAX_AGENT_BYTES = 200_000

# Many real agents are not well-formed XML, so tags are scanned, never parsed.
_AGENT_TAG = re.compile(r'<agent\s((?:"[^"\n]*"|[^<>"]){0,500})>')
_ITEM_TAG = re.compile(r'<item\s((?:"[^"]{0,5000}"|[^<>"]){0,500})>')
_ATTRIBUTE = re.compile(r'(?<![\w-])([\w-]+)\s*=\s*"([^"]*)"')
_TABLE_ROW = re.compile(r"^\| *([A-Z]{1,5}) *\|.*\|([^|\n]*)\| *$", re.MULTILINE)
_BULLET = re.compile(r"^[ \t]*[-*] +(.*(?:\n[ \t]+[^-*\s].*)*)", re.MULTILINE)


@dataclass(frozen=True)
class MenuItem:
    code: str
    target: str
    """A path or a skill's name, as written. Empty where the item launches nothing."""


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


def read_agent(files: PackFiles, path: Path) -> Agent:
    page = parse_page(files.read(path, MAX_AGENT_BYTES))
    if tag := _AGENT_TAG.search(page.body):
        return _xml_agent(files, path, page.body[tag.start() :], _attributes(tag[1]))
    if path.name == "SKILL.md" or _section(page.body, "Identity"):
        return _skill_agent(files, path, page)
    raise InputError("invalid_agent_file", f"{files.relative(path)} describes no agent. {REINSTALL}")


def is_agent_skill(files: PackFiles, skill_file: Path) -> bool:
    folder = skill_file.parent
    settings = files.read_optional(folder / "customize.toml") + files.read_optional(folder / "bmad-skill-manifest.yaml")
    return bool(re.search(r"""^(\[agent\]|type: *["']?agent\b)""", settings, re.MULTILINE))


def _xml_agent(files: PackFiles, path: Path, markup: str, attributes: dict[str, str]) -> Agent:
    try:
        expat.ParserCreate().Parse(markup.rpartition("</agent>")[0] + "</agent>", True)
    except expat.ExpatError as error:
        problem = f"Its XML is not well-formed ({expat.ErrorString(error.code)}), so it is read loosely."
        files.report(path, problem, "Check its quotes, and escape `&` and `<`.")
    persona = _inside(markup, "persona")
    items = [_attributes(item) for item in _ITEM_TAG.findall(_inside(markup, "menu"))]
    return Agent(
        path=path,
        name=path.stem,
        display_name=attributes.get("name", path.stem),
        title=attributes.get("title", ""),
        role=_one_line(html.unescape(_inside(persona, "role"))),
        identity=_one_line(html.unescape(_inside(persona, "identity"))),
        communication_style=_one_line(html.unescape(_inside(persona, "communication_style"))),
        principles=_principles(html.unescape(_inside(persona, "principles"))),
        menu=tuple(
            MenuItem(item.get("cmd", "").partition(" ")[0].lstrip("*"), item.get("exec") or item.get("workflow", ""))
            for item in items
        ),
    )


def _skill_agent(files: PackFiles, path: Path, page: Page) -> Agent:
    name = path.parent.name if path.name == "SKILL.md" else path.stem
    custom = files.folder / "custom"
    layers = (path.with_name("customize.toml"), custom / f"{name}.toml", custom / f"{name}.user.toml")
    toml = table(merge(*map(files.read_toml, layers)), "agent")
    manifest = files.read_yaml(path.with_name("bmad-skill-manifest.yaml"))
    heading = re.search(r"^# +(.+)", page.body, re.MULTILINE)
    heading_name, _, heading_title = (heading[1] if heading else name).partition(" — ")

    def first(*choices: Any) -> str:
        return _one_line(str(next((choice for choice in choices if choice), "")))

    items = toml.get("menu")
    if isinstance(items, list):
        menu = [MenuItem(first(item.get("code")), first(item.get("skill"))) for item in map(table, items)]
    else:
        menu = [MenuItem(code, target.strip(" `")) for code, target in _TABLE_ROW.findall(page.body)]
    return Agent(
        path=path,
        name=name,
        display_name=first(toml.get("name"), manifest.get("displayName"), heading_name),
        title=first(toml.get("title"), manifest.get("title"), heading_title),
        role=first(toml.get("role"), manifest.get("role"), _section(page.body, "Role")),
        identity=first(toml.get("identity"), _section(page.body, "Identity"), manifest.get("identity")),
        communication_style=first(
            toml.get("communication_style"),
            _section(page.body, "Communication Style"),
            manifest.get("communicationStyle"),
        ),
        principles=_principles(
            toml.get("principles") or _section(page.body, "Principles") or manifest.get("principles") or ""
        ),
        menu=tuple(menu),
    )


def _attributes(text: str) -> dict[str, str]:
    return {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(text)}


def _inside(markup: str, tag: str) -> str:
    return markup.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def _section(markdown: str, heading: str) -> str:
    match = re.search(rf"^#+ {heading} *\n(.*?)(?=^#|\Z)", markdown, re.MULTILINE | re.DOTALL | re.IGNORECASE)
    return match[1].strip() if match else ""


def _principles(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list):
        text = str(value).strip()
        if text.startswith("- ") and "\n" not in text:
            # The installer joins a list onto one line. A dash before a small letter is punctuation.
            value = re.split(r" - (?![a-z])", text[2:])
        else:
            value = _BULLET.findall(text) or text.splitlines()
    return tuple(line for item in value if (line := _one_line(str(item))))


def _one_line(text: str) -> str:
    return " ".join(text.split())
