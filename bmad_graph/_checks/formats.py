"""Whether a document that is not Markdown is what its name says."""

import json
import re
from collections.abc import Iterator
from typing import Any

from bmad_graph._text.safe_yaml import load_yaml

MAX_NAMED = 12

_JSON = (".json", ".excalidraw")


def format_fault(name: str, text: str, earlier: str = "") -> str | None:
    """What is wrong with `text`, as a clause. An update may not drop keys that its `earlier` version had."""
    if name.endswith(".html"):
        return None if re.search(r"<(body|h1|div|main|p|section|table)\b", text, re.IGNORECASE) else "it is not HTML"
    if not name.endswith((".yaml", ".yml", *_JSON)):
        return None
    kind, load = ("JSON", json.loads) if name.endswith(_JSON) else ("YAML", load_yaml)
    try:
        value = load(text)
    except (ValueError, RecursionError) as error:
        return f"it is not valid {kind} ({error})"
    if not isinstance(value, dict | list):
        return f"it is plain text, with no {kind} keys"
    try:
        kept = set(_keys(value))
        dropped = [key for key in _keys(load(earlier) if earlier.strip() else None) if key not in kept]
    except (ValueError, RecursionError):
        return None
    return f"it has lost the keys {', '.join(dropped[:MAX_NAMED])}" if dropped else None


def _keys(value: Any, prefix: str = "") -> Iterator[str]:
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield f"{prefix}{key}"
        yield from _keys(inner, f"{prefix}{key}.")
