"""What a caller asks of a run, and the brief that it comes to."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bmad_graph._errors import InputError
from bmad_graph._settings import Settings
from bmad_graph._store.brief import Brief, parse_brief, read_brief
from bmad_graph._store.events import Listener

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

DEFAULT_BRIEF = "bmad_input.json"


@dataclass(frozen=True)
class RunRequest:
    project: Path
    workflow: str | None = None
    session_id: str | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)
    """Explicit settings, by name."""
    brief: Mapping[str, Any] | None = None
    prompt: str | None = None
    model: "str | BaseChatModel | None" = None
    intent: str | None = None
    overwrite: bool = False
    strict: bool = False
    listeners: Sequence[Listener] = ()
    cancelled: threading.Event = field(default_factory=threading.Event)


def find_brief(request: RunRequest, settings: Settings) -> Brief | None:
    if request.brief is not None:
        return parse_brief(request.brief)
    if request.prompt is not None:
        if os.path.isfile(request.prompt):  # noqa: PTH113 - Path.is_file raises on a long text.
            raise InputError("bad_usage", f"--prompt takes the text itself. Pass --input {request.prompt} to read it.")
        # A default brief is about other work, so only a file named beside the prompt lends its other fields.
        named = read_brief(settings.input).model_dump() if settings.input and request.flags.get("input") else {}
        return parse_brief(named | {"problem_statement": request.prompt.strip()}, "--prompt")
    if settings.input:
        return read_brief(settings.input)
    defaults = [Path.cwd() / DEFAULT_BRIEF] if Path.cwd().is_relative_to(request.project) else []
    return next((read_brief(path) for path in (*defaults, request.project / DEFAULT_BRIEF) if path.exists()), None)
