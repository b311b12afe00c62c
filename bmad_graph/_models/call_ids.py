"""Gives every tool call an id of its own. Some servers send none, or number each reply's calls from zero."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, InvalidToolCall, ToolCall

_ID_LENGTH = 9  # Mistral's templates accept nine letters or digits and nothing else.


def with_unique_call_ids(reply: AIMessage, history: Sequence[BaseMessage]) -> AIMessage:
    """`reply` itself if its ids are sound, or else a copy that differs only in them."""
    taken = {call["id"] for message in history if isinstance(message, AIMessage) for call in _calls(message)}
    ids = [call.get("id") for call in _calls(reply)]
    if all(ids) and len(set(ids) - taken) == len(ids):
        return reply

    reply = reply.model_copy(deep=True)
    successors: dict[str | None, list[str]] = defaultdict(list)
    for call in _calls(reply):
        old = call.get("id")
        call["id"] = new = old if old and old not in taken else uuid4().hex[:_ID_LENGTH]
        taken.add(new)
        successors[old].append(new)
    for value in (reply.content, *reply.additional_kwargs.values()):
        _follow_renaming(value, successors)
    return reply


def _calls(message: AIMessage) -> list[ToolCall | InvalidToolCall]:
    return [*message.tool_calls, *message.invalid_tool_calls]


def _follow_renaming(value: Any, successors: dict[str | None, list[str]]) -> None:
    """Providers repeat ids in lists of blocks, and Gemini files its signatures under them."""
    if isinstance(value, dict):
        for old in successors.keys() & value.keys():
            value[successors[old][0]] = value.pop(old)
    elif isinstance(value, list):
        remaining = {old: iter(new) for old, new in successors.items()}
        for block in value:
            if isinstance(block, dict) and ("name" in block or "function" in block):
                field = "call_id" if "call_id" in block else "id"
                if new := next(remaining.get(block.get(field), iter(())), None):
                    block[field] = new
