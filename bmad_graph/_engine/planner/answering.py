"""The node that answers a reply's tool calls, in order. It pauses at those for discovery, a task or a person."""

import json
from itertools import takewhile

from langchain_core.messages import ToolCall, ToolMessage

from bmad_graph._engine.abilities import answered_tools
from bmad_graph._engine.discovery.evidence import describe_evidence
from bmad_graph._engine.planner.tools import PlannerTools
from bmad_graph._engine.run import Run
from bmad_graph._engine.state import Outcome, Turn, Update
from bmad_graph._engine.tool_calls import run_tool, tool_result, unanswered_calls
from bmad_graph._store.run_store import content_hash

_SIDE_BY_SIDE = ("run_subagent", "web_research")
_ANSWERED_LATER = ("discover_context", "run_pack_script", *_SIDE_BY_SIDE)


def answer_calls(run: Run) -> Update:
    turn = run.turn.copy()
    tools, results = PlannerTools(run, turn), run.state["discovery_results"]
    calls = unanswered_calls(run, turn["messages"], turn["unanswered"])
    for position, call in enumerate(calls):
        result: ToolMessage | None
        if results is not None:
            result, results = tool_result(call, describe_evidence(results)), None
        elif outcome := turn["outcomes"].get(call["id"] or ""):
            result = tool_result(call, run.store.get(outcome["text"]), failed=outcome["failed"])
        elif (result := run_tool(answered_tools(run), tools, call)) is None:
            if tools.question and turn["attendance"]:
                turn["attendance"] = turn["attendance"] | {"pending": tools.question | {"call": call["id"] or ""}}
            _hand_out(run, turn, tools, calls[position:])
            break
        _record(run, turn, call, result)
    return {"turn": turn, "discovery_query": tools.discovery_query, "discovery_results": None}


def _hand_out(run: Run, turn: Turn, tools: PlannerTools, calls: list[ToolCall]) -> None:
    """The task that the first call asked for, and those of the calls right after it that can run beside it."""
    accepted = [calls[0]["id"] or ""]
    for call in takewhile(_is_side_by_side, calls[1:]) if _is_side_by_side(calls[0]) else ():
        if refusal := run_tool(answered_tools(run), tools, call):
            outcome = Outcome(text=run.store.put(refusal.text), failed=True, sources=[])
            turn["outcomes"] = {**turn["outcomes"], call["id"] or "": outcome}
        else:
            accepted.append(call["id"] or "")
    turn["tasks"] = [{**task, "id": call_id} for task, call_id in zip(tools.tasks, accepted, strict=False)]


def _is_side_by_side(call: ToolCall) -> bool:
    return call["name"] in _SIDE_BY_SIDE


def _record(run: Run, turn: Turn, call: ToolCall, result: ToolMessage) -> None:
    turn["messages"] = [*turn["messages"], run.put_message(result)]
    turn["unanswered"] -= 1
    attempt = content_hash(json.dumps([call["name"], call["args"]], sort_keys=True))[:8]
    if result.status == "error" or call["name"] in _ANSWERED_LATER or call["id"] in turn["outcomes"]:
        # The planner has yet to see this result, so the same reply may not end the step.
        turn["faulted"] = True
    if result.status != "error" and call["name"] != "finish_step" and attempt not in turn["tried"]:
        turn["tried"], turn["setbacks"] = [*turn["tried"], attempt], []
    if turn["faulted"] and turn["ending"]:
        turn["ending"] = None
