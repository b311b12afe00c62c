import json
from dataclasses import dataclass

import pytest
from support.project import PROBLEM

from bmad_graph._cli.main import invoke


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def mini(mini, monkeypatch):
    """The project, with a default brief, as the working folder."""
    monkeypatch.chdir(mini.root)
    return mini.add({"bmad_input.json": json.dumps({"goal": "plan", "problem_statement": PROBLEM})})


@pytest.fixture
def cli(mini, capsys):
    def run(*arguments):
        code = invoke([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return run
