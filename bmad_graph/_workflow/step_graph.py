"""Which files are a workflow's steps, and how they lead to one another."""

import re
from pathlib import Path

from bmad_graph._errors import InputError
from bmad_graph._pack.files import REINSTALL, PackFiles
from bmad_graph._workflow.flow import Node, default_path, order_successors, reachable
from bmad_graph._workflow.links import Link, find_links, is_step_file, links_by_number, step_number
from bmad_graph._workflow.model import END
from bmad_graph._workflow.source import Source

MAX_STEPS = 200

_CONTINUATION = re.compile(r"\d[a-z][-_].*\b(continue|continuation|resume)\b|[-_](continue|resume)$|\d[a-z]-return$")


def step_id(path: Path) -> str:
    name = re.sub(r"[^\w.-]+", "-", path.stem)
    return f"step-{name}" if name == END else name


def starts(entry: Source) -> list[Link]:
    """The steps that an entry file can begin with, the default first. Empty for the other dialects."""
    links = find_links(entry) or [
        Link(mention.path, exists=True)
        for mention in (*entry.key_mentions(), *entry.mentions)
        if mention.exists and is_step_file(mention.path) and mention.path.is_relative_to(entry.root)
    ]
    return sorted(links, key=lambda link: (not link.declared_next, not link.exists, _order(link.path)[0]))


class StepGraph:
    def __init__(self, files: PackFiles, entry: Source) -> None:
        self._files = files
        self._entry = entry
        self._links: dict[Path, list[Link]] = {}
        start, *other_starts = starts(entry)
        if not start.exists:
            message = f"Its first step, {files.relative(start.path)}, is missing. {REINSTALL}"
            raise InputError("not_runnable", message)
        other_modes = {link.path.parent for link in other_starts if link.exists} - {start.path.parent}
        if other_modes:
            problem = f"It offers several modes, and only the one that begins at {start.path.name} is compiled."
            entry.report(problem, "Give each of the others an entry file.")
        self._foreign = (other_modes | self._folders_of_siblings()) - {start.path.parent}

        self.first = step_id(start.path)
        self.sources = self._read_steps(start.path)
        """By step id, in the order of their numbers."""
        self.continuations = {name for name in self.sources if name != self.first and self._is_continuation(name)}
        self.successors = order_successors(self.first, self._nodes())
        self.default_path = default_path(self.first, self.successors)
        self.reachable = reachable(self.first, self.successors)
        for name, source in self.sources.items():
            if name not in self.reachable:
                source.report("No usable link leads to this step, so it never runs.", "Link to it or remove it.")

    def _folders_of_siblings(self) -> set[Path]:
        """Several workflows can share a folder. A link into another's steps hands over to it and is no edge."""
        folders = set()
        for path in self._entry.root.glob("workflow*.md"):
            if path != self._entry.path:
                try:
                    folders |= {link.path.parent for link in starts(Source(self._files, path))}
                except InputError:  # Its own listing reports the damage.
                    continue
        return folders

    def _read_steps(self, start: Path) -> dict[str, Source]:
        sources: dict[str, Source] = {}
        pending = [start]
        for path in pending:
            if len(pending) > MAX_STEPS:
                raise InputError("not_runnable", f"It has more than {MAX_STEPS} step files. Split it.")
            if step_id(path) in sources:
                self._entry.report(f"Two steps are called {path.name}, and only the first is used.", "Rename one.")
                continue
            try:
                source = sources[step_id(path)] = Source(self._files, path, self._entry)
            except InputError as error:
                if path == start:
                    raise
                self._entry.report(f"The step {path.name} is skipped.", error.message)
                continue
            self._links[path] = [link for link in find_links(source) if not link.exists or self._is_own(link.path)]
            pending += dict.fromkeys(
                link.path for link in self._links[path] if link.exists and link.path not in pending
            )
            if not any(other.parent == path.parent for other in self._links if other != path):
                beside = filter(is_step_file, sorted(path.parent.glob("*.md")))
                pending += [other for other in beside if other not in pending and self._files.has(other)]
        return dict(sorted(sources.items(), key=lambda item: _order(item[1].path)))

    def _is_own(self, path: Path) -> bool:
        own_folders = {step.parent for step in self._links}
        return path.parent in own_folders or (
            path.is_relative_to(self._entry.root) and path.parent not in self._foreign
        )

    def _is_continuation(self, name: str) -> bool:
        path = self.sources[name].path
        keys = (link.key.lower() for links in self._links.values() for link in links if link.path == path)
        return bool(_CONTINUATION.search(name.lower())) or any(key.startswith(("continue", "resume")) for key in keys)

    def _nodes(self) -> dict[str, Node]:
        names = {source.path: name for name, source in self.sources.items()}
        nodes = {}
        for name, source in self.sources.items():
            beside = [path for path in names if path.parent == source.path.parent]
            links = self._links[source.path] + links_by_number(source, beside)
            continuation = name in self.continuations
            if continuation:  # Its lists of steps are tables and examples: it picks its target at run time.
                links = [link for link in links if link.firm]
            working = [link for link in links if link.path in names]
            dangling = {link.path: link for link in reversed(links) if link.path not in names}
            for path in dangling:
                source.report(f"It links to {path.name}, which is missing.", "Add that file or correct the link.")
            nodes[name] = Node(
                number=step_number(source.path),
                targets=tuple(dict.fromkeys(names[link.path] for link in working)),
                declared_next=next((names[link.path] for link in working if link.declared_next), None),
                firm=frozenset(names[link.path] for link in working if link.firm),
                broken=not continuation and any(_was_the_way_on(source.path, link) for link in dangling.values()),
                continuation=continuation,
            )
        return nodes


def _was_the_way_on(step: Path, missing: Link) -> bool:
    """As opposed to an offer to go back, or to start another workflow."""
    is_later = missing.path.parent.name == step.parent.name and _order(missing.path) > _order(step)
    return missing.declared_next or is_later


def _order(path: Path) -> tuple[tuple[float, str], str]:
    return step_number(path) or (float("inf"), ""), path.name
