"""Compiles the step-file dialect: an entry file, and one Markdown file a step."""

import re
from collections.abc import Iterable
from pathlib import Path

from bmad_graph._errors import InputError
from bmad_graph._pack.files import PackFiles
from bmad_graph._pack.pack import Pack
from bmad_graph._pack.routes import WorkflowRoute
from bmad_graph._workflow.documents import find_inputs, find_output
from bmad_graph._workflow.links import is_entry_file, is_step_file
from bmad_graph._workflow.model import END, Step, Workflow
from bmad_graph._workflow.source import Source
from bmad_graph._workflow.step_graph import StepGraph

MAX_ATTACHMENT_BYTES = 100_000

_OPTIONAL_TITLE = re.compile(r"\(optional( step)?\)", re.IGNORECASE)
_OPTIONAL_BODY = re.compile(r"^\W{0,12}(optional step\b|this step is optional\b)", re.IGNORECASE | re.MULTILINE)
_LINE_START = r"^[ \t]*+(?:[-*]|\d+\.)?[ \t*]*+"
_OUT_OF_SCOPE = {
    "edits source code": re.compile(
        _LINE_START + r"(?:implement (?:the|each|all|this) (?:tasks?|changes?|fix\w*|story|intent|spec)\b"
        r"|(?:write|edit|modify|change) (?:the )?(?:source )?code\b(?! of))",
        re.IGNORECASE | re.MULTILINE,
    ),
    "needs a shell": re.compile(
        rf"(?:`|^[ \t]*)git (?:diff|add|commit|rev-parse|checkout|push|stash)\b|{_LINE_START}run (?:the |all )*tests\b",
        re.IGNORECASE | re.MULTILINE,
    ),
}


def compile_step_files(pack: Pack, route: WorkflowRoute, entry: Source, intent: str | None = None) -> Workflow:
    graph = StepGraph(pack.files, entry)
    variables = pack.config.variables(route.module)
    sources = graph.sources
    step_paths = {source.path for source in sources.values()}
    used = {name: _data_files(pack.files, source, step_paths) for name, source in sources.items()}
    used[graph.first] = _data_files(pack.files, entry, step_paths) | used[graph.first]

    main = [name for name in graph.default_path if name != END]
    in_order = [*main, *(name for name in graph.reachable if name not in {*main, *graph.continuations})]
    files = {path: text for name in (*in_order, *sources) for path, text in used[name].items()}
    output = find_output([entry, *(sources[name] for name in in_order)], sources[main[-1]], variables, files)
    return Workflow(
        name=route.name,
        module=route.module,
        dialect="step-files",
        description=route.description,
        path=pack.files.relative(entry.path),
        entry_text=entry.text,
        first=graph.first,
        steps=tuple(_step(pack.files, graph, name, used[name]) for name in sources),
        output=output,
        inputs=find_inputs(route.name, [entry, sources[graph.first]], output),
        variables=variables,
        files=files,
        warnings=tuple(dict.fromkeys(str(fault) for source in (entry, *sources.values()) for fault in source.faults)),
        obstacle=_obstacle(graph),
    )


def _step(files: PackFiles, graph: StepGraph, name: str, attachments: Iterable[str]) -> Step:
    source = graph.sources[name]
    heading = next((line[2:].strip() for line in source.text.split("\n") if line.startswith("# ")), name)
    description = str(source.values.get("description") or "").strip()
    marked_optional = _OPTIONAL_TITLE.search(f"{heading}\n{description}") or _OPTIONAL_BODY.search(source.text)
    return Step(
        id=name,
        title=re.sub(r"(?i)^step [\w.-]{1,8}(?: of \d+)? ?[:—–-] +", "", heading),
        text=source.text,
        description=description,
        path=files.relative(source.path),
        successors=graph.successors[name],
        attachments=tuple(attachments),
        optional=bool(marked_optional) or source.values.get("optional") is True,
        continuation=name in graph.continuations,
    )


def _data_files(files: PackFiles, source: Source, steps: set[Path]) -> dict[str, str]:
    """The templates, tables and reference pages that the body uses."""
    texts = {}
    for path in dict.fromkeys(
        mention.path for mention in source.mentions if mention.exists and not source.defines(mention)
    ):
        is_instruction = path in steps or is_step_file(path) or is_entry_file(path) or path.suffix == ".xml"
        if is_instruction or path.name.startswith("config.") or {"tasks", "agents"} & set(path.parts[-3:-1]):
            continue
        try:
            texts[files.relative(path)] = files.read(path, MAX_ATTACHMENT_BYTES)
        except InputError as error:
            source.report(f"{path.name} is not attached.", error.message)
    return texts


def _obstacle(graph: StepGraph) -> str | None:
    if graph.default_path[-1] != END:
        stuck = graph.sources[graph.default_path[-1]]
        cause = next((str(fault) for fault in stuck.faults if "links to" in fault.problem), None)
        return f"No ending can be reached. {cause or f'{stuck.path.name} only leads back. Give it a way out.'}"
    for what, wording in _OUT_OF_SCOPE.items():
        for name in graph.reachable:
            if wording.search(graph.sources[name].text):
                return f"It {what} ({name}), and bmad-graph only writes documents. Run it in your IDE."
    return None
