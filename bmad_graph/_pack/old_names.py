"""Names that lead to another workflow: the pack's own forwarding skills, and names that a release has dropped."""

import re
from collections.abc import Callable
from dataclasses import dataclass

_LONGEST_SHIM = 5_000
_INVOKES = re.compile(r"\binvoke (?:the )?\W{0,2}`([\w-]+)`", re.IGNORECASE)
_HANDS_OVER = re.compile(
    r"\btakes (?:the workflow|it|over) from here|\b(?:execute no|not execute any) further steps|\bforwards to\b"
    r"|^(?:merged|consolidated) into\b",
    re.IGNORECASE | re.MULTILINE,
)
_INTENT = re.compile(r"\bintent:?\**:? *`([\w -]+)`|\bwith \W{0,2}([\w-]+)\W{0,2} intent\b", re.IGNORECASE)
_CHOICE = re.compile(r"\*\*([a-z]+(?: [a-z]+)?)\*\* `([\w-]+)`")
_WORK_OF_ITS_OWN = re.compile(r"<step\s|\bstep-[\w-]+\.md")
_WITH_A_MODE = re.compile(r"(create|edit|update|validate)-(.+)")


@dataclass(frozen=True)
class Forwarding:
    target: str
    intent: str | None = None
    choices: tuple[tuple[str, str], ...] = ()
    """What the old name settles, such as `("research_type", "market")`."""
    note: str = ""
    """What a shim asks of its target in prose."""


_RENAMED = {
    "create-ux-design": Forwarding("ux"),
    "market-research": Forwarding("deep-recon", choices=(("research_type", "market"),)),
    "domain-research": Forwarding("deep-recon", choices=(("research_type", "domain"),)),
    "technical-research": Forwarding("deep-recon", choices=(("research_type", "technical"),)),
    "check-implementation-readiness": Forwarding("sprint-planning", "readiness"),
    "sprint-status": Forwarding("sprint-planning", "status"),
    "generate-project-context": Forwarding("project-context", "setup"),
    "document-project": Forwarding("project-context", "setup"),
    "product-brief-preview": Forwarding("product-brief"),
    "editorial-review": Forwarding("review", choices=(("lenses", "structure, prose"),)),
    "editorial-review-prose": Forwarding("review", choices=(("lenses", "prose"),)),
    "editorial-review-structure": Forwarding("review", choices=(("lenses", "structure"),)),
    "review-adversarial-general": Forwarding("review", choices=(("lenses", "adversarial"),)),
    "review-edge-case-hunter": Forwarding("review", choices=(("lenses", "edge-case-hunter"),)),
    "review-verification-gap": Forwarding("review", choices=(("lenses", "verification-gap"),)),
    "quick-dev": Forwarding("build"),
    "dev-auto": Forwarding("build-auto"),
    "checkpoint-preview": Forwarding("walkthrough"),
}


def hand_over(body: str) -> Forwarding | None:
    """Where a skill forwards to, if forwarding is all that it does. Its metadata is no guide."""
    if len(body) > _LONGEST_SHIM or not (calls := list(_INVOKES.finditer(body))):
        return None
    if not _HANDS_OVER.search(body) or _WORK_OF_ITS_OWN.search(body):
        return None
    order = body[calls[-1].start() :].strip()
    intent = _INTENT.search(order)
    choices = tuple((name.replace(" ", "_"), value) for name, value in _CHOICE.findall(order))
    # A shim with neither has only its words, such as which part of the target to use.
    note = "" if intent or choices else order[len(calls[-1][0]) :].removeprefix(" skill").strip()
    return Forwarding(
        target=calls[-1][1],
        intent=(intent[1] or intent[2]).split()[0].lower() if intent else None,
        choices=choices,
        note=f"You were invoked {note}" if note else "",
    )


def successor(name: str, text_of: Callable[[str], str | None]) -> Forwarding | None:
    """What a name that the pack lacks has become. `text_of` gives an installed workflow's entry text."""
    if (renamed := _RENAMED.get(name)) and text_of(renamed.target) is not None:
        return renamed
    if not (match := _WITH_A_MODE.fullmatch(name)):
        return None
    verb, subject = match.groups()
    if verb == "create":
        return Forwarding(subject) if text_of(subject) is not None else None
    word = "validate" if verb == "validate" else "(?:edit|update)"
    # A skill names its modes in bold; an entry of step files has a line that leads to each mode's first step.
    offered = re.compile(rf"\*\*{word}\.?\*\*|\b{word}(?:\w*:|.{{0,200}}\bsteps?-)", re.IGNORECASE)
    targets = (target for target in (subject, f"create-{subject}") if offered.search(text_of(target) or ""))
    return next((Forwarding(target, verb) for target in targets), None)
