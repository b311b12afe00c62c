"""Puts a waiting run's question to the person, until they have answered it or quit. No lock is held meanwhile."""

import re
from typing import Any

from bmad_graph._cli.attending import limits
from bmad_graph._cli.attending.editor import edit, read_document
from bmad_graph._cli.attending.keyboard import Keyboard
from bmad_graph._cli.attending.menus import (
    ENTER,
    UNATTENDED,
    Action,
    Choice,
    Menu,
    Question,
    Slip,
    document_of,
    interpret,
    menu_for,
)
from bmad_graph._cli.attending.screen import Screen
from bmad_graph._cli.summary import describe_usage
from bmad_graph._cli.typeahead import unechoed
from bmad_graph._errors import InputError
from bmad_graph._store.run_store import RunStore
from bmad_graph._text.frontmatter import parse_page

_ADVICE_FOR_SCRIPTS = re.compile(r" Resume with a higher \S+$")


class Dialogue:
    def __init__(self, store: RunStore) -> None:
        self._store = store
        self._screen, self._keyboard = Screen(), Keyboard()
        self._as_diff = False

    def show(self, question: Question, place: str, work: list[str]) -> None:
        if question["kind"] == "limit":
            question = question | {"text": _ADVICE_FOR_SCRIPTS.sub("", question["text"])}
        with unechoed():
            self._screen.heading(question, place, describe_usage(self._store.usage()), work)
            self._screen.voices(question)
            self._screen.changes(question, as_diff=self._as_diff)
            self._screen.remarks(question)
        self._offer(question)

    def say(self, message: str) -> None:
        self._keyboard.forget()
        self._screen.say(message)

    def hear(self, question: Question) -> dict[str, Any] | None:
        """The fields of the request that resumes the run, or None to quit."""
        while True:
            line = self._keyboard.read()
            meant: Any = interpret(question, line)
            if meant is Action.QUIT:
                return None
            if isinstance(meant, Action):
                self._act(meant, question)
                continue
            if question["kind"] == "limit":
                meant = self._lifting(question, line)
            elif meant == UNATTENDED and not self._confirms("Finish every remaining step without a review?"):
                meant = Slip("The run still waits for you.")
            if isinstance(meant, Slip):
                self.say(meant.hint)
            else:
                self._screen.blank_line()
                return {"answer": meant, "question_id": question["id"]} if isinstance(meant, str) else meant

    def _lifting(self, question: Question, line: str) -> dict[str, Any] | Slip:
        setting = limits.SETTINGS.get(question["id"])
        if setting is None:
            return Slip("Press Enter to try again, or q to save and quit.") if line.strip() else {}
        amount = limits.higher_limit(line, setting, getattr(self._store.load(), setting) or 0)
        return amount if isinstance(amount, Slip) else {"flags": {setting: amount}}

    def _confirms(self, question: str) -> bool:
        self._keyboard.forget()
        return self._keyboard.read(f"{question} [y/N] ").strip().lower() in ("y", "yes")

    def _act(self, action: Action, question: Question) -> None:
        name = document_of(question) or ""
        try:
            if action is Action.SWITCH:
                self._as_diff = not self._as_diff
                self._screen.blank_line()
                self._screen.changes(question, as_diff=self._as_diff)
            elif action is Action.VIEW:
                text = read_document(self._store.project / name)
                self._screen.document(name, parse_page(text).body if name.endswith(".md") else text)
            elif action is Action.EDIT:
                self._edit(name)
        except InputError as error:
            self.say(error.message)
        else:
            self._offer(question)

    def _edit(self, name: str) -> None:
        diff, code = edit(self._store.project / name)
        if diff:
            self._screen.edits(diff)
        if code:
            self.say(f"The editor ended with exit code {code}.")
        elif not diff:
            self.say("No edits so far. Whatever you save before you answer is taken up.")

    def _offer(self, question: Question) -> None:
        menu = menu_for(question, as_diff=self._as_diff)
        if question["kind"] == "limit":
            setting = limits.SETTINGS.get(question["id"])
            retry = [] if setting else [Choice(ENTER, "Try again", "")]
            menu = Menu(retry, menu.brief, f"Or type a higher limit in {limits.EXAMPLES[setting]}." if setting else "")
        self._keyboard.forget()
        self._screen.menu(menu)
