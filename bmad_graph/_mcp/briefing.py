"""A model call as text for an assistant, which unlike a provider remembers the calls before it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING

from bmad_graph._engine.outside import Handout
from bmad_graph._mcp.folding import fold
from bmad_graph._mcp.wording import render

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_OPENING_MESSAGES = {"planner": 3, "analyst": 2, "subagent": 2}


def lookups_left(handout: Handout, messages: Sequence["BaseMessage"]) -> int:
    """For an analyst or a subagent, whose last call must be its answer."""
    from bmad_graph._engine.discovery.graph import MAX_ANALYST_CALLS
    from bmad_graph._engine.tasks.subagent import MAX_CALLS

    limit = MAX_ANALYST_CALLS if handout.role == "analyst" else MAX_CALLS
    return limit - 1 - sum(message.type == "ai" for message in messages)


@dataclass
class Briefing:
    """What one run's assistant has been sent. A new one sends everything."""

    run: str
    replies: set[str | None] = field(default_factory=set)
    """The ids of the replies that it has made or been shown."""
    _openings: dict[str, list[str]] = field(default_factory=dict)
    _role: str = ""

    def tell(self, handout: Handout, messages: Sequence["BaseMessage"], step: str | None) -> str:
        role, count = handout.role, _OPENING_MESSAGES[handout.role]
        opening, history = [str(message.text) for message in messages[:count]], messages[count:]
        unseen = [*takewhile(lambda each: each.type != "ai" or each.id not in self.replies, reversed(history))][::-1]
        before = self._openings.get(role, [""] * count)
        is_known = len(unseen) < len(history) and role in self._openings
        shown = [fold(text, old) for text, old in zip(opening, before, strict=True) if not is_known or text != old]
        has_new_rules = opening[0] != before[0]
        text = render(
            "turn",
            run=self.run,
            preface=not self._openings,
            role=role,
            step=step,
            rules=opening[0] if has_new_rules else "",
            opening=shown[1:] if has_new_rules or not is_known else shown,
            is_back=not shown and role != self._role,
            has_calls=bool(shown and unseen),
            has_earlier_calls=len(unseen) < len(history),
            news=[_as_text(message) for message in unseen if not _is_receipt(message)],
            tools=handout.tools,
            lookups_left=0 if role == "planner" else lookups_left(handout, messages),
            turn=f"{self.run}:{handout.turn}",
        )
        self._openings[role], self._role = opening, role
        self.replies |= {message.id for message in history if message.type == "ai" and message.id}
        return text


def _is_receipt(message: "BaseMessage") -> bool:
    """`finish_step` says "Received." before the checks run, which next to their objection reads as approval."""
    return message.name == "finish_step" and getattr(message, "status", "") == "success"


def _as_text(message: "BaseMessage") -> str:
    if message.type != "ai":
        return message.text
    calls = getattr(message, "tool_calls", [])
    made = [f"Called: {call['name']} {json.dumps(call['args'], ensure_ascii=False)}" for call in calls]
    return "\n".join(made) or f"Answered: {message.text}"
