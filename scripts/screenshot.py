"""Makes docs/review.svg: an attended create-prd on the example, run by the real command line in tmux.

The model is the tests' scripted server, which says what is in screenshot_replies.yaml.
Usage: .venv/bin/python scripts/screenshot.py
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.model_server import Answer, ModelServer  # noqa: E402
from support.scripted_model import ANALYST, discover, finish, search, speaker, write  # noqa: E402

PICTURE = ROOT / "docs" / "review.svg"
REPLIES = yaml.safe_load(Path(__file__).with_name("screenshot_replies.yaml").read_text(encoding="utf-8"))
COMMAND = ["run", "create-prd", "--review", "sources", "--session-id", "DATA-482"]
TYPED = "Add how long the first full match takes under the license."
COLUMNS, ROWS = 104, 60
WAIT_SECONDS = 120

BLACK, WHITE = (24, 27, 33), (222, 226, 232)
HUES = [(240, 113, 120), (140, 208, 130), (235, 200, 120), (115, 170, 245), (205, 150, 240), (100, 205, 220)]
# Rich's own page loads a web font.
PAGE = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
text {{ font-family: Menlo, Consolas, "DejaVu Sans Mono", monospace; font-size: {char_height}px; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}{matrix}</g>
</svg>
"""


def reply(request):
    if speaker(request) == ANALYST:
        said = REPLIES[ANALYST]
        is_done = request.results("metadata_keyword_search")
        return Answer(said["answer"]) if is_done else Answer(*map(search, said["searches"]))
    said = REPLIES[request.step]
    if "discover" in said and not request.results("discover_context"):
        return Answer(discover(said["discover"]))
    return Answer(write(said["content"], request.document), finish(said["summary"], notes=said.get("notes", "")))


def attended_screen(folder, env):
    """The screen at the review, with a change typed and not yet sent."""

    def tmux(*arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", str(folder / "tmux"), *arguments]
        return subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True, encoding="utf-8").stdout

    def wait_for(text):
        deadline = time.monotonic() + WAIT_SECONDS
        while text not in (screen := tmux("capture-pane", "-p")):
            if time.monotonic() > deadline:
                sys.exit(f"{text!r} never came:\n{screen}")
            time.sleep(0.1)

    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), sys.executable, "-m", "bmad_graph", *COMMAND)
    try:
        wait_for("\n>")
        tmux("send-keys", "-l", TYPED)
        wait_for(f"> {TYPED}")
        return tmux("capture-pane", "-p", "-e")
    finally:
        tmux("kill-server")


def as_svg(screen):
    console = Console(record=True, width=COLUMNS, file=io.StringIO(), color_system="truecolor")
    text = Text.from_ansi(screen, no_wrap=True)
    text.rstrip()
    console.print(text)
    theme = TerminalTheme(BLACK, WHITE, [BLACK, *HUES, WHITE])
    return console.export_svg(title=" ".join(["bmad-graph", *COMMAND]), theme=theme, code_format=PAGE, unique_id="t")


def main():
    if not shutil.which("tmux"):
        sys.exit("The picture is taken in tmux, which is not on the PATH.")
    with tempfile.TemporaryDirectory() as name, ModelServer(reply) as model:
        folder = Path(name)
        for part in ("_bmad", "examples"):
            shutil.copytree(ROOT / part, folder / part)
        shutil.copy(ROOT / "bmad-graph.toml", folder)
        env = {"PATH": os.environ["PATH"], "HOME": name, "PYTHONUTF8": "1", "LANGSMITH_TRACING": "false", **model.env}
        PICTURE.write_text(as_svg(attended_screen(folder, env)), encoding="utf-8")
    print(f"Wrote {PICTURE.relative_to(ROOT)}, {PICTURE.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
