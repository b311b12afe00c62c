"""Requirement ids, such as FR1, NFR-002 and FR-Q1."""

import re

_ID = re.compile(r"(?<![A-Za-z\d])(?<![A-Za-z]-)N?FR(?:-[A-Z]{1,6})?-?\d+(?:\.\d+)*[a-z]?(?![A-Za-z\d])")


def requirement_ids(text: str) -> dict[str, str]:
    """Each id as first spelled, by its normal form, in which FR-001 is FR1."""
    ids: dict[str, str] = {}
    for spelled in _ID.findall(text):
        ids.setdefault(re.sub(r"(?<![\d.])0+(?=\d)", "", spelled.replace("-", "")), spelled)
    return ids
