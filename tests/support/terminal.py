"""The command line on a real pseudo-terminal.

with Terminal("chat", "pm", cwd=project) as terminal:
    terminal.expect("Dismiss")
    terminal.send("DA")
    assert terminal.wait() == 0
"""

import codecs
import os
import re
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

CTRL_C, CTRL_D = "\x03", "\x04"
TIMEOUT = 60

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[()=>][0-9A-Z]?|\r")
# The child takes the terminal as its own, so that Ctrl-C becomes a signal. A background job inherits SIGINT ignored.
_LAUNCHER = """
import os, runpy, signal
os.login_tty(os.dup(0))
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("bmad_graph", run_name="__main__")
"""


class Terminal:
    def __init__(self, *arguments, cwd, env=None, columns=100, rows=40):
        termios = pytest.importorskip("termios")
        self.raw = ""
        """Everything that the program has written, with its control codes."""
        self._position = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (rows, columns))
        inherited = {name: value for name, value in os.environ.items() if name not in ("CI", "COLUMNS", "LINES")}
        own = {"TERM": "xterm-256color", "PYTHONUTF8": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
        self.process = subprocess.Popen(
            [sys.executable, "-c", _LAUNCHER, *map(str, arguments)],
            cwd=cwd,
            env=inherited | own | (env or {}),
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def text(self):
        """`raw` without colours and cursor movements. What was redrawn appears each time."""
        return _ESCAPES.sub("", self.raw)

    def expect(self, wanted, timeout=TIMEOUT):
        """Wait for a text or a compiled pattern. Gives all that came since the last match, with this one."""
        pattern = re.compile(re.escape(wanted)) if isinstance(wanted, str) else wanted
        deadline = time.monotonic() + timeout
        while not (match := pattern.search(self.text, self._position)):
            assert self._read(deadline), f"{wanted!r} never came. Since the last match:\n{self.text[self._position :]}"
        start, self._position = self._position, match.end()
        return match.string[start : match.end()]

    def send(self, line=""):
        """Type a line and press Enter."""
        self.press(f"{line}\r")

    def press(self, keys):
        if keys == CTRL_C:
            self._let_it_settle()
        os.write(self._master, keys.encode())

    def _let_it_settle(self):
        """Python misses a signal that comes between printing a prompt and reading, which no person can manage."""
        status, deadline = Path(f"/proc/{self.process.pid}/stat"), time.monotonic() + 2
        time.sleep(0.05)
        while status.exists() and status.read_text().rpartition(") ")[2][0] == "R" and time.monotonic() < deadline:
            time.sleep(0.02)

    def wait(self, timeout=TIMEOUT):
        """Read to the program's end, and give its exit code."""
        deadline = time.monotonic() + timeout
        while self._read(deadline):
            pass
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(max(deadline - time.monotonic(), 0.1))
        raise AssertionError(f"It is still running. Since the last match:\n{self.text[self._position :]}")

    def _read(self, deadline):
        """False at the deadline, or once the program has closed the terminal."""
        remaining = deadline - time.monotonic()
        if remaining <= 0 or not select.select([self._master], [], [], remaining)[0]:
            return False
        try:
            data = os.read(self._master, 65_536)
        except OSError:  # Linux reports the end as an error.
            return False
        self.raw += self._decoder.decode(data)
        return bool(data)
