"""Where `langgraph dev` keeps its threads: with the project's runs, so that it can open those too."""

from functools import partial
from pathlib import Path

from bmad_graph import studio_checkpointer

checkpointer = partial(studio_checkpointer, Path(__file__).resolve().parents[1])
