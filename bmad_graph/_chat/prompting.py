"""Loads the chat's wording from `prompts/`."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bmad_graph._text.safe_yaml import load_yaml

_FOLDER = Path(__file__).with_name("prompts")
_ENVIRONMENT = Environment(
    loader=FileSystemLoader(_FOLDER), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, auto_reload=False
)
# Data must not be able to close the tag that marks it as data.
_ENVIRONMENT.filters["data"] = lambda text: re.sub(r"(?i)<(?=/?file\b)", "&lt;", str(text)).strip()


def render(template: str, /, **values: Any) -> str:
    return _ENVIRONMENT.get_template(f"{template}.md.jinja").render(values).strip()


@cache
def wording(name: str) -> Any:
    return load_yaml((_FOLDER / f"{name}.yaml").read_text(encoding="utf-8"))
