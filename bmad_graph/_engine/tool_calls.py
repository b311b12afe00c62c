"""Running one tool call. Whatever a model sends, it gets one result that it can act on."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from pydantic import ConfigDict, ValidationError, validate_call

from bmad_graph._engine.run import Run
from bmad_graph._engine.state import Hash
from bmad_graph._errors import InputError


def run_tool(declarations: Sequence[dict[str, Any]], tools: object, call: ToolCall) -> ToolMessage | None:
    """Call the method of `tools` that `call` names. None means that its result will come later."""
    names = [declaration["function"]["name"] for declaration in declarations]
    try:
        if call["name"] not in names:
            raise InputError("unknown_tool", f"There is no tool {call['name']!r}. The tools are {', '.join(names)}.")
        arguments = {name: value for name, value in call["args"].items() if value is not None and name != "self"}
        text = _validated(getattr(type(tools), call["name"]))(tools, **arguments)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        return tool_result(call, f"Error: {faults}. The arguments are {_argument_names(tools, call)}.", failed=True)
    except InputError as error:
        return tool_result(call, f"Error: {error.message}", failed=True)
    return None if text is None else tool_result(call, text)


def unanswered_calls(run: Run, conversation: list[Hash], count: int) -> list[ToolCall]:
    """The last `count` calls of the conversation's last reply."""
    messages = (run.messages([key])[0] for key in reversed(conversation))
    return next(message for message in messages if isinstance(message, AIMessage)).tool_calls[-count:]


def tool_result(call: ToolCall, text: str, *, failed: bool = False) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error" if failed else "success")


@cache
def _validated(method: Callable[..., Any]) -> Callable[..., str | None]:
    return validate_call(config=ConfigDict(coerce_numbers_to_str=True))(method)


def _argument_names(tools: object, call: ToolCall) -> str:
    return ", ".join(inspect.signature(getattr(tools, call["name"])).parameters) or "none"
