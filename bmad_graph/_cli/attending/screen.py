"""A question on the screen: the step's change, what was said of it, and the menu."""

from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.table import Column, Table
from rich.text import Text
from rich.theme import Theme

from bmad_graph._cli.attending.markdown import PlainMarkdown
from bmad_graph._cli.attending.menus import Choice, Menu, Question
from bmad_graph._cli.diffs import without_controls, wrapped_diff
from bmad_graph._cli.output import one_line

MAX_WIDTH = 120
_SHORT_DETAIL = 50

_KINDS = {
    "review": "Review",
    "proposal": "Proposal",
    "question": "Question",
    "method": "Advanced elicitation",
    "party": "Party mode",
    "limit": "Paused",
}
_THEME = Theme({"markdown.code": "cyan", "markdown.h2": "bold magenta", "markdown.h3": "bold"})


class Screen:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False, theme=_THEME)

    def heading(self, question: Question, place: str, usage: str, work: list[str]) -> None:
        title = ": ".join(filter(None, (_KINDS[question["kind"]], one_line(question.get("title", "")))))
        self._print(Rule(Text.assemble((title, "bold"), (place and f"  {place}", "dim")), align="left", style="dim"))
        self._print(Text(usage, "dim"))
        # A party's tasks are its voices.
        for line in [] if question.get("voices") else work:
            self._print(Text(line, "cyan"))
        self._print(Text())

    def voices(self, question: Question) -> None:
        for voice in question.get("voices", []):
            self._block(Text(one_line(voice["name"]), "bold yellow"), PlainMarkdown(voice["text"]))

    def changes(self, question: Question, *, as_diff: bool) -> None:
        for change in question.get("changes", []):
            is_text = change["added"] and not as_diff
            self._block(
                Text(one_line(change["path"]), "dim"),
                PlainMarkdown(change["added"]) if is_text else wrapped_diff(change["diff"]),
            )
        if question["kind"] in ("review", "proposal") and not question["changes"]:
            self._print(Text("No change to any document.\n", "dim"))

    def remarks(self, question: Question) -> None:
        if question.get("summary"):
            self._print(Text(without_controls(question["summary"]), "bold"), Text())
        if question.get("notes"):
            self._block(Text("Planner's notes", "dim"), PlainMarkdown(question["notes"]))
        # The menus of a review and a proposal say all that their questions do.
        if question["kind"] not in ("review", "proposal"):
            self._print(PlainMarkdown(question["text"]), Text())

    def document(self, path: str, text: str) -> None:
        body = PlainMarkdown(text) if path.endswith(".md") else Text(without_controls(text), overflow="fold")
        self._block(Text(f"\n{one_line(path)}", "dim"), body)

    def edits(self, diff: str) -> None:
        self._block(Text("\nYour edits, which the run will take up", "dim"), wrapped_diff(diff))

    def menu(self, menu: Menu) -> None:
        listed = Table.grid(Column(style="bold cyan", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
        for choice in menu.listed:
            gap = "\n" if len(choice.detail) > _SHORT_DETAIL else "  "
            detail = gap + one_line(choice.detail) if choice.detail else ""
            listed.add_row(choice.key or "Enter", Text.assemble(one_line(choice.label), (detail, "dim")))
        brief = Columns(map(_brief, menu.brief), padding=(0, 3))
        self._print(listed, brief, *([Text(menu.invitation)] if menu.invitation else []))

    def say(self, message: str) -> None:
        self._print(Text(one_line(message), "yellow"))

    def blank_line(self) -> None:
        self._print(Text())

    def _block(self, label: Text, body: RenderableType) -> None:
        self._print(label, Padding(body, (0, 0, 1, 2)))

    def _print(self, *parts: RenderableType) -> None:
        self._console.print(Group(*parts), width=min(self._console.width, MAX_WIDTH))


def _brief(choice: Choice) -> Text:
    return Text.assemble((choice.key, "bold cyan"), " ", one_line(choice.label))
