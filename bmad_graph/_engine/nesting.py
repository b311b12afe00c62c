"""Running a subgraph from inside a sync node."""

import asyncio
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.graph.state import CompiledStateGraph


def invoke_nested(graph: CompiledStateGraph[Any, Any, Any, Any], values: Any) -> Any:
    """Studio's server wraps a checkpointer in one that has only async methods. A sync node's thread has no loop."""
    saver = get_config().get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER)
    if saver is not None and type(saver).get_tuple is BaseCheckpointSaver.get_tuple:
        return asyncio.run(graph.ainvoke(values))
    return graph.invoke(values)
