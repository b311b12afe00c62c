"""The workflow's node that hands a question to a discovery graph, ours or the user's, and keeps the answer."""

import json
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from bmad_graph._engine.host import Host
from bmad_graph._engine.run import Node, Run, guarded
from bmad_graph._engine.state import RunState, Update
from bmad_graph._store.events import DiscoveryFinished, DiscoveryStarted

# Not in discovery's input, which stays a bare question that anyone can ask.
asking_run: ContextVar[Run | None] = ContextVar("asking_run", default=None)


def discovery_node(host: Host, discovery: CompiledStateGraph[Any, Any, Any, Any]) -> Node:
    # LangGraph finds the subgraph, for drawing and for checkpoints, in this function's closure.
    def node(state: RunState, *, runtime: Runtime[Any]) -> Update:
        return guarded(Run(host, state, runtime), lambda run: _hand_over(run, discovery))

    return node


def as_results(question: str, results: Any) -> dict[str, Any]:
    """Another discovery graph may answer in plain text."""
    if isinstance(results, Mapping) and "answer" in results:
        return {"question": question, "tables": [], "files": [], **results}
    answer = results if isinstance(results, str) else json.dumps(results, default=str, ensure_ascii=False)
    return {"question": question, "answer": answer, "tables": [], "files": []}


def _hand_over(run: Run, discovery: CompiledStateGraph[Any, Any, Any, Any]) -> Update:
    question, number = run.state["discovery_query"] or "", len(run.state["evidence"]) + 1
    run.emit(DiscoveryStarted(round=number, question=question))
    token = asking_run.set(run)
    try:
        results = as_results(question, discovery.invoke({"discovery_query": question}).get("discovery_results"))
    finally:
        asking_run.reset(token)
    tables = [table["full_name"] for table in results["tables"]]
    run.emit(DiscoveryFinished(round=number, tables=tables, files=results["files"]))
    evidence = [*run.state["evidence"], run.store.put(json.dumps(results))]
    return {"discovery_query": None, "discovery_results": results, "evidence": evidence}
