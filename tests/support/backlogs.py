"""A PRD and epics of any size, and the small workflow changed to write epics."""

from support.project import MINI_PACK

EPICS_PACK = {
    name: text.replace("/plan.md", "/epics.md").replace("*brief*", "*prd*") for name, text in MINI_PACK.items()
}


def prd(count, text="A clerk can do task"):
    return "# PRD\n\n## Functional Requirements\n\n" + "".join(f"- FR{n}: {text} {n}.\n" for n in range(1, count + 1))


def epics(citations, title="Task"):
    """One story for each text of requirement ids."""
    criteria = "**Given** a clerk **When** they act **Then** it is done"
    stories = (f"### Story 1.{n}: {title}\n\nCovers {ids}.\n\n{criteria}\n\n" for n, ids in enumerate(citations, 1))
    return f"## Epic 1: {title}\n\n" + "".join(stories)
