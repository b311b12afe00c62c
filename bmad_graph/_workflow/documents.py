"""The documents that a step-file workflow writes and reads, as its text names them."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch

from bmad_graph._workflow.model import OUTPUT_FOLDERS, InputPattern, Output
from bmad_graph._workflow.source import Source

# Packs state this only in prose. It is the one thing that goes by a workflow's name.
_NEEDS_A_PRD = frozenset(
    {"create-architecture", "create-epics-and-stories", "check-implementation-readiness", "edit-prd", "validate-prd"}
)
_PRD = "*prd*.md"
_LONGEST_LINE = 2_000

_DOCUMENT = re.compile(r"(?<!\{)\{\{?(\w+)\}\}?/([\w{}./-]{1,200}\.md)\b")
_OUTPUT_KEY = re.compile(r"\w*(output|wip)_?(file|path|doc\w*)?", re.IGNORECASE)
_WRITING = re.compile(r"\b(create|copy|initiali[sz]e|write|save|append|populate)\b", re.IGNORECASE)
_SEARCHING = re.compile(r"\b(look for|search|find|load|read)\b", re.IGNORECASE)
_GLOB = re.compile(r"(?:`|\}/)([\w{}*./-]{1,200}\.md)\b")
_PROGRESS_KEY = re.compile(r"\b\w{0,30}[sS]teps_?[cC]ompleted\b")
_STATUS = re.compile(
    r"""(?:^\W{0,12}status:|\b[Ss]et\W{1,3}status\W{0,3}?(?:to|:|=)) *['"`]?([a-z][a-z-]*)(?:['"`]|$)""", re.MULTILINE
)


def find_output(
    sources: Sequence[Source], last: Source, variables: Mapping[str, str], files: Mapping[str, str]
) -> Output | None:
    """`sources` are the entry and the steps, in the order run; `files` are the data files that they use."""
    keys = (source.keys[key] for source in sources for key in source.own_keys if _OUTPUT_KEY.fullmatch(key))
    lines = _lines(sources)
    written = (line[verb.end() :] for line in lines if (verb := _WRITING.search(line)))
    places = (place for text in (*keys, *written) for place in _documents_in(text, variables))
    if not (place := next(places, None)):
        return None
    folder, name = place
    final_name = _renamed(last, place, variables)
    text = "\n".join(lines)
    template = _template(lines, name, files)
    progress = _PROGRESS_KEY.search(files.get(template or "", "") + "\n" + text)
    progress_key = progress[0] if progress else "stepsCompleted"
    examples = re.findall(rf"{progress_key}\W{{1,6}}\[ *(\S)", text)
    numbers = sum(example.isdigit() for example in examples)
    statuses = _STATUS.findall(last.text)
    return Output(
        folder=folder,
        name=final_name or name,
        template=template,
        working_name=name if final_name else None,
        progress_key=progress_key,
        numbered_progress=numbers > len(re.findall(r"\bstep name\b", text)) + examples.count("'") + examples.count('"'),
        final_status=statuses[-1] if statuses else None,
    )


def find_inputs(name: str, sources: Sequence[Source], output: Output | None) -> tuple[InputPattern, ...]:
    """`sources` are the entry and the first step. A search for the workflow's own document is not an input."""
    globs = []
    for line in _lines(sources):
        if not re.search(r"\bexample\b", line, re.IGNORECASE):
            globs += [glob for written in _GLOB.findall(line) if (glob := _file_glob(written, line))]
    own = [posixpath.basename(own) for own in (output.name, output.working_name) if own] if output else []
    globs = [glob for glob in globs if not any(fnmatch(own_name, glob) for own_name in own)]
    required = [_PRD] if name.removeprefix("bmad-") in _NEEDS_A_PRD else []
    return tuple(InputPattern(glob=glob, required=glob in required) for glob in dict.fromkeys([*required, *globs]))


def _lines(sources: Sequence[Source]) -> list[str]:
    return [line[:_LONGEST_LINE] for source in sources for line in source.text.split("\n")]


def _documents_in(text: str, variables: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each Markdown file under an output folder, as that folder's variable and the name within it."""
    places = []
    for variable, name in _DOCUMENT.findall(text):
        if ".." in name.split("/"):
            continue
        if variable in OUTPUT_FOLDERS:
            places.append((variable, name.lstrip("/")))
        elif variable in variables:  # A module's own folder, which usually lies in a standard one.
            path = posixpath.normpath(f"{variables[variable]}/{name}")
            holders = [folder for folder in OUTPUT_FOLDERS if path.startswith(f"{variables[folder]}/")]
            places += [(folder, posixpath.relpath(path, variables[folder])) for folder in holders[:1]]
    return places


def _renamed(last: Source, place: tuple[str, str], variables: Mapping[str, str]) -> str | None:
    for line in _lines([last]):
        named = _documents_in(line, variables) if "rename" in line.lower() else []
        if len(named) == 2 and named[0] == place and named[1][0] == place[0]:
            return named[1][1]
    return None


def _template(lines: Sequence[str], document: str, files: Mapping[str, str]) -> str | None:
    """The file that a line copies to the document, or else the first that is called a template."""
    texts = [path for path in files if path.endswith(".md")]
    copying = (line for line in lines if document in line and re.search(r"(?i)\b(copy|template|from)\b", line))
    copied = (path for line in copying for path in texts if path in line)
    return next(copied, None) or next((path for path in texts if "template" in "/".join(path.split("/")[-2:])), None)


def _file_glob(written: str, line: str) -> str | None:
    """The pattern for a file's name. A sharded document's is that of its folder."""
    *folders, name = written.split("/")
    if name in ("index.md", "*.md") and folders and folders[-1].strip("*"):
        name = f"{folders[-1]}.md" if "*" in folders[-1] else ""
    in_output = any(f"{{{folder}}}" in folders or f"{{{folder}}}/{written}" in line for folder in OUTPUT_FOLDERS)
    searched = "*" in written or (in_output and _SEARCHING.search(line))
    return name if searched and "{" not in name and name.removesuffix(".md").strip("*") not in ("", "index") else None
