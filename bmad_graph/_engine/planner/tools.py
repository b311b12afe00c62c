"""The planner's tools, and the node that answers its calls. A model may ask for anything, so the limits are here."""

import json
from typing import Any

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from bmad_graph._documents.marks import OWNED_KEYS
from bmad_graph._documents.writing import WriteMode
from bmad_graph._engine.discovery.evidence import describe_evidence
from bmad_graph._engine.planner import reading
from bmad_graph._engine.planner.drafting import document_name, write_draft
from bmad_graph._engine.prompting import remark
from bmad_graph._engine.run import Run
from bmad_graph._engine.state import Ending, Turn, Update
from bmad_graph._engine.storable import storable
from bmad_graph._engine.tool_calls import run_tool, tool_result
from bmad_graph._errors import InputError
from bmad_graph._store.run_store import content_hash
from bmad_graph._text.frontmatter import parse_page

MAX_NOTE_CHARACTERS = 8_000


class PlannerTools:
    """Each public method is a tool declared in `prompts/tools.yaml`. They change `turn` in place."""

    def __init__(self, run: Run, turn: Turn) -> None:
        self._run = run
        self._turn = run.state["turn"] = turn
        self.discovery_query: str | None = None

    def write_planning_artifact(self, filename: str, content: str, mode: WriteMode = "merge", passage: str = "") -> str:
        name = document_name(self._run, filename)
        before = self._run.draft(name)
        text = write_draft(self._run, name, content, mode, passage)
        if text == before:
            return f"{name} already says this."
        self._turn["drafts"] = {**self._turn["drafts"], name: self._run.store.put(text)}
        return f"Written to {name}."

    def finish_step(
        self,
        summary: str,
        next_step: str = "",
        notes: str = "",
        frontmatter: str | dict[str, Any] = "",
        assumptions: list[str] | str = "",
        open_questions: list[str] | str = "",
        settled: list[str] | str = "",
    ) -> str:
        if self._turn["faulted"]:
            raise InputError("not_finished", remark("finish_after_fault"))
        allowed = self._run.next_steps
        chosen = next_step.strip().rpartition("/")[2].removesuffix(".md") or allowed[0]
        if chosen not in allowed:
            raise InputError("not_finished", remark("bad_next_step", chosen=chosen, allowed=", ".join(allowed)))
        ending = Ending(
            summary=_one_line(summary),
            next_step=chosen,
            notes=notes.strip(),
            frontmatter=self._frontmatter(frontmatter),
            assumptions=_lines(assumptions),
            open_questions=_lines(open_questions),
            settled=_lines(settled),
        )
        if len(json.dumps(ending, ensure_ascii=False)) > MAX_NOTE_CHARACTERS:
            raise InputError("not_finished", remark("long_notes", limit=MAX_NOTE_CHARACTERS))
        self._turn["ending"] = ending
        return "Received."

    def discover_context(self, request: str) -> str | None:
        if not request.strip():
            raise InputError("bad_request", "The request is empty. Ask one specific question.")
        if len(self._run.state["evidence"]) >= self._run.host.settings.max_discovery_rounds:
            raise InputError("no_rounds", remark("no_rounds_left"))
        self.discovery_query = request.strip()
        return None

    def ask_user(self, question: str, options: list[str] | str = "") -> str:
        return remark("nobody_attends")

    def load_workflow_file(self, path: str, section: str = "", start_line: int = 1) -> str:
        return reading.load_file(self._run, path, section, start_line)

    def list_workflow_steps(self, workflow_path: str = "") -> str:
        return reading.list_steps(self._run, workflow_path)

    def load_bmad_input(self) -> str:
        return self._run.brief.model_dump_json(exclude_defaults=True)

    def list_planning_artifacts(self) -> str:
        return reading.list_documents(self._run)

    def _frontmatter(self, sent: str | dict[str, Any]) -> dict[str, Any]:
        values = storable(sent if isinstance(sent, dict) else _parse_keys(sent))
        output = self._run.workflow.output
        owned = (*OWNED_KEYS, output.progress_key) if output else OWNED_KEYS
        return {key: value for key, value in json.loads(json.dumps(values, default=str)).items() if key not in owned}


def answer_calls(run: Run) -> Update:
    """Answers the last reply's calls in order, pausing at one that discovery must answer."""
    turn = run.turn.copy()
    tools, results = PlannerTools(run, turn), run.state["discovery_results"]
    for call in _unanswered(run, turn):
        result: ToolMessage | None
        if results is not None:
            result, results = tool_result(call, describe_evidence(results)), None
        elif (result := run_tool("planner", tools, call)) is None:
            break
        _record(run, turn, call, result)
    return {"turn": turn, "discovery_query": tools.discovery_query, "discovery_results": None}


def _unanswered(run: Run, turn: Turn) -> list[ToolCall]:
    for key in reversed(turn["messages"]):
        if isinstance(message := run.messages([key])[0], AIMessage):
            return message.tool_calls[-turn["unanswered"] :]
    return []


def _record(run: Run, turn: Turn, call: ToolCall, result: ToolMessage) -> None:
    turn["messages"] = [*turn["messages"], run.put_message(result)]
    turn["unanswered"] -= 1
    attempt = content_hash(json.dumps([call["name"], call["args"]], sort_keys=True))[:8]
    if result.status == "error" or call["name"] == "discover_context":
        # The planner has yet to see this result, so the same reply may not end the step.
        turn["faulted"] = True
    if result.status != "error" and call["name"] != "finish_step" and attempt not in turn["tried"]:
        turn["tried"], turn["setbacks"] = [*turn["tried"], attempt], []
    if turn["faulted"] and turn["ending"]:
        turn["ending"] = None


def _parse_keys(text: str) -> dict[str, Any]:
    try:
        values = json.loads(text) if text.strip().startswith("{") else None
    except (ValueError, RecursionError):
        values = None
    values = values or parse_page(f"---\n{text.strip().strip('-').strip()}\n---\n").values
    if text.strip(" \n{}") and not values:
        raise InputError("not_finished", "frontmatter must be YAML lines of the form `key: value`.")
    return dict(values)


def _lines(items: list[str] | str) -> list[str]:
    return [_one_line(item) for item in ([items] if isinstance(items, str) else items) if item.strip()]


def _one_line(text: str) -> str:
    return " ".join(text.split())
