"""The steps that a person means, by id or by an unambiguous part of one."""

from collections.abc import Sequence

from bmad_graph._errors import InputError, did_you_mean
from bmad_graph._workflow.model import Workflow

ALL = "all"


def reviewed_steps(choice: str, workflows: Sequence[Workflow]) -> list[str]:
    """`--review` as a list: nothing, ALL, or step ids."""
    names = [name.strip() for name in choice.split(",") if name.strip()]
    if [name.lower() for name in names] in ([ALL], ["none"]):
        return [ALL] if names[0].lower() == ALL else []
    if not names:
        raise InputError("bad_usage", "--review is empty. Give all, none, or step ids with commas.")
    ids = [step.id for workflow in workflows for step in workflow.steps if not step.continuation]
    return list(dict.fromkeys(step_named(name, ids) for name in names))


def step_named(name: str, ids: Sequence[str]) -> str:
    """`step-03-success` may also be `step-03`, `03` or `success`."""
    wanted, ids = name.strip().removesuffix(".md").lower(), list(dict.fromkeys(ids))
    found = [each for each in ids if each.lower() == wanted] or [e for e in ids if f"-{wanted}-" in f"-{e.lower()}-"]
    if len(found) == 1:
        return found[0]
    advice = did_you_mean(wanted, ids) if not found else f" It may be {' or '.join(found)}."
    raise InputError("unknown_step", f"{name!r} names no one step.{advice or ' The steps are ' + ', '.join(ids) + '.'}")
