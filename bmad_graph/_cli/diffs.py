"""A unified diff, coloured on a terminal."""

import re

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")
_STYLES = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}


def coloured_diff(diff: str) -> Text:
    lines = _CONTROL.sub(" ", diff).replace("##[", "## [").split("\n")
    styled = (Text(line, next((s for start, s in _STYLES.items() if line.startswith(start)), "")) for line in lines)
    return Text("\n").join(styled)


def print_diff(diff: str) -> None:
    Console(highlight=False).print(coloured_diff(diff), soft_wrap=True)
