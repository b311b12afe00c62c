"""The planner's wiring. It leaves to ask discovery, and comes back in at `tools` with the answer."""

from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from bmad_graph._engine.host import Host
from bmad_graph._engine.planner.check import check
from bmad_graph._engine.planner.commit import commit
from bmad_graph._engine.planner.think import think
from bmad_graph._engine.planner.tools import answer_calls
from bmad_graph._engine.run import as_node
from bmad_graph._engine.state import RunState


def build_planner(host: Host) -> CompiledStateGraph[Any, Any, Any, Any]:
    builder = StateGraph(RunState)
    builder.add_node("think", as_node(host, think))
    builder.add_node("tools", as_node(host, answer_calls))
    builder.add_node("check", as_node(host, check))
    builder.add_node("commit", as_node(host, commit))

    builder.add_conditional_edges(START, _onward, ["think", "tools"])
    builder.add_conditional_edges("think", _onward, ["think", "tools", "check"])
    builder.add_conditional_edges("tools", _onward, ["think", "check", END])
    builder.add_conditional_edges("check", _after_check, ["think", "commit"])
    builder.add_edge("commit", END)
    return builder.compile(name="planner")


def _onward(state: RunState) -> str:
    turn = state["turn"]
    assert turn
    if state["discovery_query"]:
        return END
    if turn["unanswered"]:
        return "tools"
    return "check" if turn["ending"] else "think"


def _after_check(state: RunState) -> str:
    return "commit" if state["turn"] and state["turn"]["ending"] else "think"
