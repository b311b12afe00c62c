"""Reading a person's line. Nothing that was typed before its question was shown can be part of it."""

import sys

from prompt_toolkit import PromptSession
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output

from bmad_graph._cli.typeahead import discard_typeahead


class Keyboard:
    def __init__(self) -> None:
        output = create_output(sys.stderr)
        if isinstance(output, Vt100_Output):
            # Only menus below the prompt need the cursor's position, and not every terminal tells it.
            output.enable_cpr = False
        self._session: PromptSession[str] = PromptSession(output=output, enable_suspend=True)

    def forget(self) -> None:
        discard_typeahead()
        clear_typeahead(self._session.input)

    def read(self, prompt: str = "> ") -> str:
        """A pasted paragraph is one line. Raises EOFError on Ctrl-D, and KeyboardInterrupt on Ctrl-C."""
        return self._session.prompt([("bold", prompt)])
