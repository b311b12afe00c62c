"""The results as Markdown. Every figure is the median of the repeats."""

from collections import Counter
from collections.abc import Callable, Iterable
from statistics import mean, median

from side_by_side.contenders import Trial

Columns = dict[str, tuple[Callable[[Trial], float], str]]
TOKENS: Columns = {
    "Model calls": (lambda trial: trial.tokens.calls, "{:.0f}"),
    "Input tokens": (lambda trial: trial.tokens.total, "{:,.0f}"),
    "After an ideal cache": (lambda trial: trial.tokens.after_cache, "{:,.0f}"),
    "Largest prompt": (lambda trial: trial.tokens.largest, "{:,.0f}"),
    "Documents": (lambda trial: trial.document_bytes / 1e3, "{:.0f} kB"),
    "State": (lambda trial: trial.state_bytes / 1e6, "{:.2f} MB"),
}
TIMES: Columns = {
    "Engine time a call, mean": (lambda trial: 1e3 * mean(trial.waits), "{:.1f} ms"),
    "Median": (lambda trial: 1e3 * median(trial.waits), "{:.1f} ms"),
    "Start to first request": (lambda trial: trial.first_request_seconds, "{:.2f} s"),
    "Start to exit": (lambda trial: trial.process.seconds, "{:.2f} s"),
    "Processor time": (lambda trial: trial.process.processor_seconds, "{:.2f} s"),
    "Peak memory": (lambda trial: trial.process.peak_bytes / 1e6, "{:.0f} MB"),
}


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    first, *others = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([first, "|---|" + "--:|" * (len(header) - 1), *others])


def runs_table(trials: dict[str, list[Trial]], columns: Columns) -> str:
    rows = (
        [title, *(form.format(median(map(figure, repeats))) for figure, form in columns.values())]
        for title, repeats in trials.items()
    )
    return markdown(["Run", *columns], rows)


def profile_table(trials: dict[str, list[Trial]]) -> str:
    """Each cell gives input tokens, and in brackets those after the cache."""
    counts = [repeats[0].tokens for repeats in trials.values()]
    parts = sum((tokens.total_by_part for tokens in counts), Counter())
    rows = (
        [part, *(f"{each.total_by_part[part]:,.0f} ({each.after_cache_by_part[part]:,.0f})" for each in counts)]
        for part, _ in parts.most_common()
    )
    return markdown(["Input tokens (after the cache)", *trials], rows)


def commands_table(seconds: dict[str, list[float]]) -> str:
    """The first command is the yardstick."""
    medians = {name: median(repeats) for name, repeats in seconds.items()}
    yardstick = next(iter(medians.values()))
    rows = ([f"`{name}`", f"{1e3 * time:.0f} ms", f"{time / yardstick:.2f}"] for name, time in medians.items())
    return markdown(["Command", "Start to exit", "Share of the import"], rows)
