"""A figure counts only if the run really did the work."""

from collections.abc import Sequence
from pathlib import Path

import yaml


class Failure(Exception):
    pass


def verify_document(path: Path, sections: dict[str, str], steps: Sequence[str]) -> None:
    """`sections` is what the model wrote, by step. Each must stand in the file whole, once and in order."""
    if not path.is_file():
        raise Failure(f"{path.name} was not written.")
    if not steps or list(sections) != list(steps):
        raise Failure(f"The model was asked to write {path.name} in {list(sections)}, and not in {list(steps)}.")
    text, place = path.read_text(encoding="utf-8"), 0
    for step, section in sections.items():
        if (copies := text.count(section.strip())) != 1:
            raise Failure(f"{path.name} holds {copies} whole copies of the section of {step}.")
        if (place := text.find(section.strip(), place)) < 0:
            raise Failure(f"In {path.name}, the section of {step} is out of order.")
    frontmatter = (yaml.safe_load(text.split("---\n")[1]) if text.startswith("---\n") else None) or {}
    # Packs record progress by a step's name or number; skills by a status.
    if len(frontmatter.get("stepsCompleted") or []) != len(steps) and frontmatter.get("status") != "final":
        raise Failure(f"The frontmatter of {path.name} does not say that it is finished.")


def verify_discovery(answers: dict[str, str], tables: dict[str, str]) -> None:
    """Both are by question: what came back to the planner, and the table that it must name."""
    for question, table in tables.items():
        if table not in answers.get(question, ""):
            raise Failure(f"Discovery did not bring {table} to the planner for “{question}”.")
