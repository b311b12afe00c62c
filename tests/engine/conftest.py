import pytest
from support.almanac import Orchard, with_subagents


@pytest.fixture
def orchard(tmp_path, gemini):
    """A project with the skill `almanac`, and a model whose subagents report at once."""
    gemini.otherwise = with_subagents()
    return Orchard(tmp_path / "project")
