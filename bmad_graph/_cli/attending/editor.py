"""Opening a run's document in the person's own editor."""

import os
import shlex
import signal
import subprocess
import sys
from difflib import unified_diff
from pathlib import Path

from bmad_graph._errors import InputError
from bmad_graph._text.files import is_there, read_text


def read_document(path: Path) -> str:
    if not is_there(path):
        raise InputError(
            "missing_input", f"{path} is not on this disk. One that was deleted comes back when you answer."
        )
    return read_text(path)


def edit(path: Path) -> tuple[str, int]:
    """Gives the person's edits as a diff, and the editor's exit code."""
    command, before = _command(path), read_document(path)
    # Ctrl-C is the editor's own business. A handler, unlike ignoring the signal, is not inherited.
    earlier = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        code = subprocess.run([*command, str(path.absolute())], stdout=sys.stderr, check=False).returncode
    except OSError as error:
        raise InputError("bad_editor", f"Cannot start {command[0]}: {error.strerror}. {_by_hand(path)}") from None
    finally:
        signal.signal(signal.SIGINT, earlier)
    lines = unified_diff(before.splitlines(), read_document(path).splitlines(), lineterm="", n=1)
    return "\n".join(list(lines)[2:]), code


def _command(path: Path) -> list[str]:
    name = next((name for name in ("VISUAL", "EDITOR") if os.environ.get(name, "").strip()), None)
    if name is None:
        raise InputError("bad_editor", f"Neither VISUAL nor EDITOR is set. {_by_hand(path)}")
    value = os.environ[name]
    if os.path.isfile(value):  # noqa: PTH113 - Path.is_file raises on a long text.
        return [value]  # A path with spaces, unquoted.
    try:
        return shlex.split(value.replace("\\", "\\\\") if sys.platform == "win32" else value)
    except ValueError:
        raise InputError("bad_editor", f"{name} has a quote that is not closed. {_by_hand(path)}") from None


def _by_hand(path: Path) -> str:
    return f"You can edit {path} in another window, then answer here."
