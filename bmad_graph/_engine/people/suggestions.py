"""Which elicitation methods and which agents suit a step: those whose descriptions share most words with it."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import ceil, sqrt
from typing import TypeVar

from bmad_graph._discovery.search.query import split_words
from bmad_graph._engine.run import Run
from bmad_graph._workflow.model import Guest, Method

METHODS_A_PAGE = 5

_Candidate = TypeVar("_Candidate")


def suggested_methods(run: Run, page: int) -> list[Method]:
    """Each page mixes the categories, and the last leads back to the first."""
    ranked = by_fit(_about(run), run.workflow.methods, lambda method: f"{method.name} {method.description}")
    taken: Counter[str] = Counter()
    turns = {}
    for method in ranked:
        turns[method.name] = taken[method.category]
        taken[method.category] += 1
    start = page % ceil(len(ranked) / METHODS_A_PAGE) * METHODS_A_PAGE
    return sorted(ranked, key=lambda method: turns[method.name])[start : start + METHODS_A_PAGE]


def suggested_guests(run: Run) -> list[Guest]:
    """The step's own author comes last, since a second opinion is the point."""
    ranked = by_fit(_about(run), run.workflow.guests, lambda guest: guest.persona)
    return sorted(ranked, key=lambda guest: guest.persona == run.workflow.persona)


def _about(run: Run) -> str:
    return f"{run.step.title} {run.step.text}"


def by_fit(text: str, candidates: Sequence[_Candidate], describe: Callable[[_Candidate], str]) -> list[_Candidate]:
    wanted = _words(text)
    described = [_words(describe(candidate)) for candidate in candidates]
    commonness = Counter(word for words in described for word in words)
    scores = [
        sum(1 / commonness[word] for word in sorted(words & wanted)) / sqrt(len(words) + 1) for words in described
    ]
    return [candidates[index] for index in sorted(range(len(scores)), key=lambda index: -scores[index])]


def _words(text: str) -> set[str]:
    return {word for word in split_words(text) if len(word) > 3}
