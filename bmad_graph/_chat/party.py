"""Party mode: the pack's agents answer in turn, each in a call and a persona of its own."""

import re

from bmad_graph._chat.conversation import MAX_TRANSCRIPT_CHARACTERS, Conversation
from bmad_graph._chat.prompting import render
from bmad_graph._chat.setting import Setting
from bmad_graph._engine.people.suggestions import by_fit
from bmad_graph._workflow.company import party_guests
from bmad_graph._workflow.model import Guest

SPEAKERS = 3


class Party:
    def __init__(self, setting: Setting, conversation: Conversation) -> None:
        self.guests = party_guests(setting.pack)
        self._conversation = conversation
        self._heard: list[tuple[str, str]] = []

    def hear(self, line: str) -> list[Guest]:
        """Gives who is to answer: those whom the line names, or else those whose fields fit it best."""
        self._heard.append(("The user", line))
        named = [guest for guest in self.guests if re.search(rf"\b{re.escape(guest.name)}\b", line, re.IGNORECASE)]
        return named or by_fit(line, self.guests, lambda guest: guest.persona)[:SPEAKERS]

    def answer(self, guest: Guest, line: str) -> str:
        while len(self._heard) > 1 and sum(len(text) for _, text in self._heard) > MAX_TRANSCRIPT_CHARACTERS:
            del self._heard[0]
        said = self._conversation.answer_as(guest.persona, render("party", heard=self._heard))
        self._heard.append((guest.name, said))
        self._conversation.remember(line, f"{guest.name}: {said}")
        return said
