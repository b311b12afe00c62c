import os
import re
import shlex
import shutil
import subprocess
from itertools import takewhile
from pathlib import Path

import pytest
from typer.main import get_command

from bmad_graph._cli.main import app, invoke
from bmad_graph._settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", path.read_text(encoding="utf-8")):
        target = path.parent / link if link else path
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"


def anchors(path):
    titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def shell_commands(path):
    blocks = re.findall(r"```sh\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bmad-graph ")]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_commands_shown_are_understood(path):
    for arguments in shell_commands(path):
        command = get_command(app)
        while hasattr(command, "commands") and arguments and arguments[0] in command.commands:
            command = command.commands[arguments.pop(0)]
        assert command.name != get_command(app).name, arguments
        command.make_context(command.name, list(takewhile(lambda word: word not in ("|", ">"), arguments)))


def test_every_command_flag_and_setting_is_documented():
    commands = get_command(app).commands
    flags = {flag for parameter in commands["run"].params for flag in parameter.opts if flag.startswith("--")}
    assert [name for name in (*commands, *flags) if f"`{name}" not in page("using.md")] == []
    assert [name for name in Settings.model_fields if f"`{name}`" not in page("settings.md")] == []


@pytest.mark.parametrize(
    "example", re.findall(r"```python\n(.*?)```", page("python.md"), re.DOTALL), ids=["run", "embed"]
)
def test_python_examples_run(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert invoke(["init", "--json"]) == 0
    capsys.readouterr()
    exec(example, {"__name__": "__main__"})
    assert capsys.readouterr().out.startswith("outline")


def test_the_github_actions_example_is_actionlint_clean():
    if not shutil.which("actionlint"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("actionlint is not on the PATH.")
    checked = subprocess.run(
        ["actionlint", "examples/github-actions/plan.yml"], cwd=ROOT, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout
