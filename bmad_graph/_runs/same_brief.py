"""The flags that give a new run the brief which the work so far has had."""

import os
from collections.abc import Sequence
from pathlib import Path

from bmad_graph._engine.host import Host
from bmad_graph._errors import InputError
from bmad_graph._runs.request import DEFAULT_BRIEF
from bmad_graph._store.brief import Brief, read_brief
from bmad_graph._store.record import RunRecord

MAX_REPEATED_PROMPT = 200


class SameBrief:
    def __init__(self, host: Host, ticket: str | None, records: Sequence[RunRecord]) -> None:
        """`records` are the ticket's runs, newest first."""
        self._ticket = ticket
        # The brief of an update or a story says only what to work on.
        briefs = [each.brief for each in records if each.result.intent not in ("update", "edit", "validate")]
        latest = next((each for each in briefs if not each.problem_statement.startswith("story ")), None)
        self._file = default_brief(host)
        if self._file and not _is_for(self._file[1], ticket, latest):
            self._file = None
        brief = self._file[1] if self._file else latest
        statement = brief.problem_statement if brief else ""
        can_be_typed = len(statement) <= MAX_REPEATED_PROMPT and statement.isprintable()
        self.statement = statement if self._file or can_be_typed else ""
        """Empty where no flag can give it."""

    def flags(self, otherwise: str) -> list[str]:
        if self._file:
            return []
        return ["--jira", self._ticket] if self._ticket else ["--prompt", self.statement or otherwise]

    def saying(self, prompt: str) -> list[str]:
        """For another statement about the same ticket."""
        if not self._ticket:
            return ["--prompt", prompt]
        source = ["--input", os.path.relpath(self._file[0])] if self._file else ["--jira", self._ticket]
        return [*source, "--prompt", prompt]


def default_brief(host: Host) -> tuple[Path, Brief] | None:
    here = [Path.cwd() / DEFAULT_BRIEF] if Path.cwd().is_relative_to(host.project) else []
    paths = [host.settings.input] if host.settings.input else [*here, host.project / DEFAULT_BRIEF]
    try:
        return next(((path, read_brief(path)) for path in paths if path.exists()), None)
    except InputError:
        return None  # A run reports it.


def _is_for(brief: Brief, ticket: str | None, latest: Brief | None) -> bool:
    is_same = not latest or brief.problem_statement == latest.problem_statement
    return brief.jira_ticket == ticket and (bool(ticket) or is_same)
