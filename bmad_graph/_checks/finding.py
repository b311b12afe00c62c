"""A fault of a document or of a run."""

from dataclasses import dataclass
from typing import Literal

from typing_extensions import TypedDict


class Finding(TypedDict):
    code: str
    severity: Literal["warning", "error"]
    message: str


@dataclass(frozen=True)
class PlacedFinding:
    code: str
    severity: Literal["warning", "error"]
    message: str
    file: str | None
    line: int | None


def warning(code: str, message: str) -> Finding:
    return Finding(code=code, severity="warning", message=message)


def error(code: str, message: str) -> Finding:
    return Finding(code=code, severity="error", message=message)
