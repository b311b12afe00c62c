"""The live display: a list of steps with their discovery rounds, above the tokens and cost so far."""

from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from bmad_graph._cli.output import one_line
from bmad_graph._cli.progress import describe_sources
from bmad_graph._cli.summary import describe_usage
from bmad_graph._store import events
from bmad_graph._store.events import Event, Usage

STEPS_AHEAD = 4


class LiveDisplay:
    """What has finished is printed for good; only the current step and those ahead are redrawn."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._live = Live(console=self._console, transient=True, refresh_per_second=8, redirect_stdout=False)
        self._spinner = Spinner("dots" if self._console.encoding.startswith("utf") else "line", style="cyan")
        self._tick = "✓" if self._console.encoding.startswith("utf") else "+"
        self._titles: dict[str, str] = {}
        self._ahead: list[str] = []
        self._rounds: list[str] = []
        self._usage = Usage()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live.is_started:
            self._live.stop()
            self._console.print()

    def show(self, event: Event) -> None:
        match event:
            case events.RunStarted():
                self._start(event)
            case events.StepStarted():
                self._titles[event.step] = event.title
                position = self._ahead.index(event.step) + 1 if event.step in self._ahead else 0
                self._ahead = [event.step, *self._ahead[position:]]
            case events.StepFinished():
                self._finish(event.step, event.summary)
            case events.StepSkipped():
                self._finish(event.step, "done before this run")
            case events.ModelCalled():
                self._usage += event.usage
            case events.DiscoveryStarted():
                self._rounds.append(f"discovery {event.round}: {one_line(event.question, 70)}")
            case events.DiscoveryFinished() if self._rounds:
                self._rounds[-1] += f" ({describe_sources(event)})"
            case events.TaskStarted():
                self._rounds.append(f"{event.kind}: {one_line(event.label, 90)}")
            case events.Notice():
                self._console.print(Text(f"note: {one_line(event.message)}", "yellow"))
        self._live.update(self._moving_part())

    def _start(self, event: events.RunStarted) -> None:
        self._titles, self._usage = dict(event.steps), event.usage
        self._ahead = list(event.steps)
        self._console.print(_line((event.workflow, "bold"), (f"  {event.model}  run {event.session_id}", "dim")))
        for step in event.completed:
            self._finish(step, "")
        self._live.start()

    def _finish(self, step: str, summary: str) -> None:
        self._ahead = [other for other in self._ahead if other != step]
        title = one_line(self._titles.get(step, step))
        done = _line((f"{self._tick} ", "green"), (title, ""), (f"  {one_line(summary)}", "dim"))
        finished, self._rounds = Group(done, *self._round_lines()), []
        self._live.update(self._moving_part())
        self._console.print(finished)

    def _moving_part(self) -> RenderableType:
        titles = [one_line(self._titles[step]) for step in self._ahead] or ["Finishing"]
        self._spinner.update(text=Text(titles[0], "bold"))
        later = titles[1 : STEPS_AHEAD + 1]
        if len(titles) > STEPS_AHEAD + 1:
            later.append(f"and {len(titles) - STEPS_AHEAD - 1} more")
        ahead = [_line((f"  {title}", "dim")) for title in later]
        return Group(self._spinner, *self._round_lines(), *ahead, Text(), Text(describe_usage(self._usage)))

    def _round_lines(self) -> list[Text]:
        return [_line((f"    {text}", "cyan")) for text in self._rounds]


def _line(*parts: tuple[str, str]) -> Text:
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")
